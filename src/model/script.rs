//! How long a hook's command sleeps each time that it runs.

/// Commands that are run only to learn something.
const TESTS: [&str; 7] = ["[", "[[", "test", "grep", "pgrep", "pidof", "!"];
const BEFORE_A_COMMAND: [&str; 10] = ["", ";", "AND", "OR", "|", "(", "{", "then", "else", "do"];
const SPACED: [(&str, &str); 8] = [
    ("&&", " AND "),
    ("||", " OR "),
    ("&", " "),
    ("|", " | "),
    ("\n", " ; "),
    (";", " ; "),
    ("(", " ( "),
    (")", " ) "),
];

/// Of commands that are joined by `&&` and `||`.
#[derive(Clone, Copy, Default)]
struct Chain {
    has_a_test: bool,
    is_guarded: bool,
}

fn seconds(time: &str) -> Option<f64> {
    let with_a_unit = || Some(humantime::parse_duration(time).ok()?.as_secs_f64());
    time.parse().ok().or_else(with_a_unit)
}

/// As in `sleep 15`, or `sh -c "sleep 15; nginx -s quit"`. A sleep that depends on a condition is
/// left out: the worst case has it, within the grace period. Ordinary commands are taken to succeed.
pub fn certain_sleep(command: &[String]) -> f64 {
    let script = (SPACED.iter()).fold(command.join(" "), |all, it| all.replace(it.0, it.1));
    let words = Vec::from_iter(
        [""].into_iter()
            .chain(script.split_whitespace())
            .chain([""]),
    );
    // Each open block's last word, and the chain that it is part of.
    let mut blocks = Vec::<(&str, Chain)>::new();
    let (mut chain, mut sum, mut is_a_comment) = (Chain::default(), 0.0, false);
    for three in words.windows(3) {
        let (before, word, next) = (three[0], three[1], three[2]);
        let is_the_script = before.starts_with('-') && before.ends_with('c');
        let is_a_command = is_the_script || BEFORE_A_COMMAND.contains(&before);
        let mut open = |end, is_guarded| {
            blocks.push((
                end,
                Chain {
                    is_guarded,
                    ..chain
                },
            ));
        };
        match word {
            ";" => (chain, is_a_comment) = (Chain::default(), false),
            _ if is_a_comment || word.starts_with('#') => is_a_comment = true,
            "AND" => chain.is_guarded = chain.has_a_test,
            "OR" => (chain.is_guarded, chain.has_a_test) = (true, false),
            "(" => open(")", chain.is_guarded),
            "{" if is_a_command => open("}", chain.is_guarded),
            "if" if is_a_command => open("fi", true),
            "case" if is_a_command => open("esac", true),
            "while" | "until" | "for" if is_a_command => open("done", true),
            // A status of failure is for what seldom happens.
            "exit" if is_a_command && !next.parse::<u8>().is_ok_and(|it| it > 0) => break,
            _ if is_a_command && TESTS.contains(&word) => chain.has_a_test = true,
            _ if word.rsplit('/').next() == Some("sleep") => {
                if !chain.is_guarded && !blocks.iter().any(|it| it.1.is_guarded) {
                    sum += seconds(next).unwrap_or(0.0);
                }
            }
            _ => {
                let ended = blocks.pop_if(|it| it.0 == word && (is_a_command || word == ")"));
                chain = ended.map_or(chain, |it| it.1);
            }
        }
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sleep_counts_only_if_no_condition_guards_it() {
        for (script, seconds) in [
            ("if [ -f /tmp/busy ]; then sleep 500; fi", 0),
            ("if [ -f /tmp/busy ]; then sleep 500; fi; sleep 5", 5),
            ("if a; then if b; then c; fi; sleep 500; fi && sleep 5", 5),
            ("if a\nthen\n  echo fi\n  sleep 500\nfi\nsleep 5", 5),
            ("sleep 5; while pgrep app; do sleep 60; done", 5),
            ("until drained; do sleep 60; done; sleep 5", 5),
            ("case $ROLE in main) sleep 500;; esac; sleep 5", 5),
            ("[ -f /tmp/busy ] && sleep 500; sleep 5", 5),
            ("[ -n $(cat busy) ] && echo busy && sleep 500", 0),
            ("ps | grep -q app && { echo busy; sleep 500; }; sleep 5", 5),
            ("test -f busy && (echo busy; sleep 500)", 0),
            ("quit || sleep 500", 0),
            ("sleep 5; [ -f busy ] || exit 0; sleep 500", 5),
            ("if idle; then exit; fi; sleep 500", 0),
            ("# if need be, sleep 500\nsleep 5", 5),
            ("touch /tmp/stop && sleep 20", 20),
            ("quit 2>&1 || true && sleep 20", 20),
            ("quit || exit 1; sleep 20", 20),
            ("echo waiting for a while if need be; sleep 20", 20),
            ("(quit; sleep 20)", 20),
            ("sleep 20 & wait", 20),
        ] {
            let found = certain_sleep(&["sh", "-ec", script].map(String::from));
            assert_eq!(found as u32, seconds, "{script}");
        }
    }
}
