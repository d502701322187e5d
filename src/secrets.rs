//! The process's list of secrets. Our own messages hold none, but a server, a proxy or a webhook
//! may echo what it was sent, so every string is scrubbed on its way out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};

pub const MASK: &str = "[redacted]";

/// Masking anything shorter would eat ordinary words and numbers.
const SHORTEST: usize = 6;

/// A server may cut a secret off as it quotes it, so a beginning this long is masked too.
const SHORTEST_BEGINNING: usize = 16;

/// How far from the end of a masked stretch the next may begin. A bound keeps scrubbing linear.
const LONGEST_OVERLAP: usize = 256;

/// Every spelling of every secret, by its first bytes, so that a text is scanned only once.
type Spellings = BTreeMap<[u8; SHORTEST], BTreeSet<String>>;

fn spellings() -> MutexGuard<'static, Spellings> {
    static ALL: Mutex<Spellings> = Mutex::new(BTreeMap::new());
    // The report of a panic must be scrubbed too.
    ALL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From now on [`scrub`] masks `secret` and each of its lines, plain or quoted, and its base64.
pub fn register(secret: &str) {
    let mut all = spellings();
    let mut add = |spelling: String| {
        if let Some(&start) = spelling.as_bytes().first_chunk() {
            all.entry(start).or_default().insert(spelling);
        }
    };
    add(BASE64_STANDARD.encode(secret));
    for part in secret.lines().chain([secret]).map(str::trim) {
        let json = json_escaped(part);
        add(go_json_escaped(&json));
        add(json);
        add(go_escaped(part));
        add(part.to_owned());
    }
}

/// `text` with every registered secret masked.
pub fn scrub(text: &str) -> String {
    let all = spellings();
    let mut clean = String::with_capacity(text.len());
    let mut masked_until = 0;
    for (at, character) in text.char_indices() {
        if at + LONGEST_OVERLAP < masked_until {
            continue;
        }
        let rest = &text.as_bytes()[at..];
        let candidates = rest.first_chunk().and_then(|start| all.get(start));
        let lengths = candidates.into_iter().flatten();
        let length = lengths.filter_map(|secret| leading(secret, rest)).max();
        if at >= masked_until {
            match length {
                Some(_) => clean.push_str(MASK),
                None => clean.push(character),
            }
        }
        masked_until = masked_until.max(at + length.unwrap_or(0));
    }
    clean
}

/// How many bytes at the start of `text` are `secret`, whole or cut off.
fn leading(secret: &str, text: &[u8]) -> Option<usize> {
    let same = secret
        .bytes()
        .zip(text)
        .take_while(|(a, b)| a == *b)
        .count();
    (same >= secret.len().min(SHORTEST_BEGINNING)).then_some(same)
}

fn json_escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// Go's JSON encoder also escapes what HTML gives a meaning to.
fn go_json_escaped(json: &str) -> String {
    json.replace('<', r"\u003c")
        .replace('>', r"\u003e")
        .replace('&', r"\u0026")
}

/// As Go's `%q`, which the API server's validation uses.
fn go_escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '"' | '\\' | '\n' | '\r' | '\t' => escaped.extend(character.escape_default()),
            '\x07' => escaped.push_str(r"\a"),
            '\x08' => escaped.push_str(r"\b"),
            '\x0B' => escaped.push_str(r"\v"),
            '\x0C' => escaped.push_str(r"\f"),
            _ if character.is_ascii_control() => {
                escaped.push_str(&format!(r"\x{:02x}", u32::from(character)));
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Whether `text` is made as people make names, of short words and numbers. What a machine makes
/// to be secret is not: it has a long run, or digits and capitals amid its letters.
fn reads_as_words(text: &str) -> bool {
    let is_word = |word: &str| {
        let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_spelt = letters.chars().skip(1).all(char::is_lowercase);
        let length = word.chars().count();
        word.chars().all(char::is_alphanumeric)
            && (length <= 3 || (length <= 15 && is_spelt && word.len() - letters.len() <= 4))
    };
    text.split(['/', '.', '-', '_', '@', '~']).all(is_word)
}

/// For a value that names nothing. A short word, or words joined as in `kube-system`, is no password.
pub fn could_be_a_password(value: &str) -> bool {
    let is_one_word = value.chars().all(char::is_alphanumeric);
    let is_short_word = value.len() < 8 && value.chars().all(char::is_lowercase);
    value.len() >= SHORTEST && !is_short_word && (is_one_word || !reads_as_words(value))
}

/// Whether `pattern` is made as `Kind/namespace/name` is, with or without wildcards.
pub fn reads_as_an_object(pattern: &str) -> bool {
    let (kind, rest) = pattern.split_once(['/', ' ']).unwrap_or(("", pattern));
    let is_of_a_name = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.' | ':');
    let is_name = |it: &str| it.chars().all(is_of_a_name) || reads_as_words(it);
    kind.chars()
        .all(|c| c.is_ascii_alphabetic() || "*?".contains(c))
        && rest.split(['/', '*', '?']).all(is_name)
}

/// Whether [`register`] can mask it.
pub fn can_be_masked(value: &str) -> bool {
    value.len() >= SHORTEST
}

/// Whether `given` is `known` but for its case or a slip of the finger. An error may quote such a
/// word. Any other that names nothing may be a secret in the wrong place.
pub fn is_slip(given: &str, known: &str) -> bool {
    let most = (known.len() / 3).min(2);
    given.len() <= known.len() + most
        && strsim::osa_distance(&given.to_lowercase(), &known.to_lowercase()) <= most
}

/// Whether `path`, of which nothing exists, is still plainly a path.
fn reads_as_a_path(path: &Path) -> bool {
    const ENDINGS: [&str; 13] = [
        "cert",
        "cfg",
        "conf",
        "config",
        "crt",
        "json",
        "key",
        "kubeconfig",
        "pem",
        "sh",
        "txt",
        "yaml",
        "yml",
    ];
    let text = path.to_string_lossy();
    let is_anchored = text.starts_with(['/', '.', '~']) && path.iter().count() > 2;
    let ending = text.rsplit(['/', '.']).next().unwrap_or_default();
    reads_as_words(&text) && (is_anchored || text.starts_with("./") || ENDINGS.contains(&ending))
}

/// What an error may show of `path`, which starts at `folder`: as much as is on the disk, and the
/// rest if it reads as a path. `None` if that leaves nothing.
pub fn shown_path(folder: &Path, path: &Path) -> Option<String> {
    let on_disk = path
        .ancestors()
        .find(|start| start.file_name().is_some() && folder.join(start).exists());
    let rest = on_disk.and_then(|start| path.strip_prefix(start).ok());
    let is_plain = match rest {
        Some(rest) => reads_as_words(&rest.to_string_lossy()),
        None => reads_as_a_path(path),
    };
    let shown = if is_plain {
        path
    } else {
        &on_disk?.join("...")
    };
    Some(folder.join(shown).display().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_shown_as_far_as_it_exists_or_is_plain() {
        let folder = tempfile::TempDir::new().unwrap();
        std::fs::create_dir(folder.path().join("x7Qp2 Lm")).unwrap();
        for (path, expected) in [
            ("config", Some("config")),
            (
                "rancher/k3s/Prod-2024.yaml",
                Some("rancher/k3s/Prod-2024.yaml"),
            ),
            ("x7Qp2 Lm", Some("x7Qp2 Lm")),
            (
                "x7Qp2 Lm/admin-kubeconfig",
                Some("x7Qp2 Lm/admin-kubeconfig"),
            ),
            ("x7Qp2 Lm/4f7a9c1e", Some("x7Qp2 Lm/...")),
            ("correct-horse-battery", None),
            ("abcdef.abcdefabcdefabcd", None),
            ("/aB3d/Xy9Qk/z+w=", None),
            ("123456789", None),
            ("hunter2", None),
            ("p@ss.word", None),
            ("open/sesame", None),
            ("hunter2.yaml", Some("hunter2.yaml")),
            ("/no/such/file", Some("/no/such/file")),
            ("token: abc", None),
        ] {
            let expected = expected.map(|it| folder.path().join(it).display().to_string());
            assert_eq!(shown_path(folder.path(), path.as_ref()), expected, "{path}");
        }
    }

    #[test]
    fn a_name_is_told_from_a_password() {
        for password in ["hunter2", "swordfish", "abcdef.0123456789abcdef"] {
            assert!(could_be_a_password(password) && !is_slip(password, "kubeadm"));
        }
        for name in ["cp1", "master", "kube-sytem", "node7.example.com"] {
            assert!(!could_be_a_password(name), "{name}");
        }
        assert!(is_slip("Kubadm", "kubeadm") && is_slip("tset", "test") && !is_slip("ab", "cd"));
    }

    #[test]
    fn every_spelling_is_masked() {
        register("first \"line\" <é>\x01\nsecond line\n");
        for spelling in [
            "first \"line\" <é>\x01\nsecond line",
            "second line",
            r#"first \"line\" <é>\x01\nsecond line"#,
            r#"first \"line\" <é>\u0001"#,
            r#"first \"line\" \u003cé\u003e\u0001\nsecond line"#,
            "Zmlyc3QgImxpbmUiIDzDqT4BCnNlY29uZCBsaW5lCg==",
        ] {
            assert_eq!(scrub(&format!("é {spelling}!")), "é [redacted]!");
        }
    }

    #[test]
    fn overlapping_secrets_leave_nothing_between_them() {
        register("alpha-bravo");
        register("bravo-charlie");
        assert_eq!(scrub("(alpha-bravo-charlie)"), "([redacted])");
    }

    #[test]
    fn a_secret_that_was_cut_off_is_masked() {
        register("0123456789abcdefghij");
        assert_eq!(scrub("got 0123456789abcdefg, cut"), "got [redacted], cut");
        assert_eq!(scrub("got 0123456789"), "got 0123456789");
    }

    #[test]
    fn a_long_secret_that_repeats_itself_is_masked_once() {
        register(&"z".repeat(100_000));
        assert_eq!(scrub(&format!("({})", "z".repeat(60_000))), "([redacted])");
    }

    #[test]
    fn short_values_leave_ordinary_text_alone() {
        for short in ["", " ", "true", "admin"] {
            register(short);
        }
        assert_eq!(scrub("admin.conf is true"), "admin.conf is true");
    }
}
