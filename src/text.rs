//! Puts values, and other people's words, safely into our sentences.

use std::{borrow::Cow, fmt::Display, time::Duration};

use crate::secrets;

const LONGEST: usize = 4000;

/// Masks secrets, spells out what a terminal would obey, and bounds the length, in that order:
/// a secret cut in two would no longer be found.
pub fn printable(text: &str) -> String {
    let scrubbed = secrets::scrub(text);
    let mut characters = scrubbed.chars();
    let mut printable = String::new();
    for character in characters.by_ref().take(LONGEST) {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        // Ansible splits a result into lines at these too, before it parses it.
        let breaks_line = matches!(character, '\u{2028}' | '\u{2029}');
        let is_not_xml = matches!(character, '\u{fffe}' | '\u{ffff}');
        match character {
            '\n' => printable.push('\n'),
            '\t' => printable.push(' '),
            _ if character.is_control() || reorders || breaks_line || is_not_xml => {
                printable.extend(character.escape_default())
            }
            _ => printable.push(character),
        }
    }
    if characters.next().is_some() {
        printable.push_str(" [...]");
    }
    printable
}

pub fn printable_line(text: &str) -> String {
    printable(text).replace('\n', " ")
}

/// The start of someone's words, to end a sentence of ours with.
pub fn excerpt(words: &str) -> String {
    const MOST: usize = 200;
    let line = printable(words)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    match line.char_indices().nth(MOST) {
        Some((cut, _)) => format!("{} [...]", &line[..cut]),
        None => line.trim_end_matches('.').to_owned(),
    }
}

/// One word for a shell, on one line.
pub fn quote(word: &str) -> String {
    let word = word.replace(char::is_control, "?");
    shlex::try_quote(&word)
        .map(Cow::into_owned)
        .unwrap_or_default()
}

/// "a, b and 7 more".
pub fn some_of(items: impl IntoIterator<Item = impl Display>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items
        .by_ref()
        .take(most)
        .map(|item| item.to_string())
        .collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "4.5s", "2m 10s", "3days 4h".
pub fn span(duration: Duration) -> String {
    if duration < Duration::from_secs(60) {
        return format!("{:.1}s", duration.as_secs_f64()).replace(".0s", "s");
    }
    let exact = humantime::format_duration(Duration::from_secs(duration.as_secs())).to_string();
    exact.split(' ').take(2).collect::<Vec<_>>().join(" ")
}

/// A sentence, to go on from another.
pub fn uncapitalised(sentence: &str) -> String {
    let (initial, rest) = sentence.split_at_checked(1).unwrap_or(("", sentence));
    initial.to_lowercase() + rest
}
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_obeys_nothing_in_printable_text() {
        assert_eq!(
            printable("a\x1b[2J\u{9b}b\r\u{202e}\nc"),
            "a\\u{1b}[2J\\u{9b}b\\r\\u{202e}\nc"
        );
    }

    #[test]
    fn nothing_but_a_line_feed_ends_a_line_for_python() {
        let breaks = "\r\x0b\x0c\x1c\x1d\x1e\u{85}\u{2028}\u{2029}";
        assert!(!printable(breaks).contains(|character| breaks.contains(character)));
    }

    #[test]
    fn a_secret_on_the_cut_is_masked_whole() {
        secrets::register("hunter2-on-the-cut");
        let text = printable(&format!(
            "{}hunter2-on-the-cut and more",
            "x".repeat(LONGEST - 7)
        ));
        assert!(!text.contains("hunter2") && text.ends_with("[...]"));
    }

    #[test]
    fn names_stay_one_word_for_a_shell() {
        assert_eq!(quote("kube-system"), "kube-system");
        assert_eq!(
            shlex::split(&quote("a; rm $(b)'\nc")).unwrap(),
            ["a; rm $(b)'?c"]
        );
    }

    #[test]
    fn spans_and_lists_are_short() {
        let spans = [0.04, 4.52, 15.0, 130.7, 273_700.0]
            .map(|seconds| span(Duration::from_secs_f64(seconds)));
        assert_eq!(spans, ["0s", "4.5s", "15s", "2m 10s", "3days 4h"]);
        assert_eq!(some_of(1..=5, 2), "1, 2 and 3 more");
    }
}
