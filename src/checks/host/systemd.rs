//! Units and environment files, as systemd reads them.

use std::{collections::BTreeMap, mem, path::Path, str::Chars};

use super::place::Place;
use crate::limits::{HOST_FILE_BYTES, HOST_ITEMS};

/// Stands for bytes that are not UTF-8. systemd refuses this character as it does those.
const NOT_TEXT: char = '\u{FFFF}';
/// Stands for a specifier whose value only the running systemd knows.
pub const UNKNOWN: char = char::REPLACEMENT_CHARACTER;

/// A file need not be UTF-8 as a whole: what matters is where the other bytes are.
pub fn text(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().first().map(|_| NOT_TEXT));
    }
    text
}

/// What a unit's specifiers stand for.
pub struct Machine {
    /// Without `.service`.
    pub unit: String,
    pub host: Option<String>,
}

impl Machine {
    /// None if systemd knows no such specifier, and so passes over the setting.
    fn resolve(&self, text: &str) -> Option<String> {
        let unknown = UNKNOWN.to_string();
        let host = self.host.as_deref().unwrap_or(&unknown);
        let (mut resolved, mut characters) = (String::new(), text.chars().peekable());
        while let Some(character) = characters.next() {
            let is_specifier =
                |next: &char| character == '%' && (*next == '%' || next.is_ascii_alphanumeric());
            let Some(letter) = characters.next_if(is_specifier) else {
                resolved.push(character);
                continue;
            };
            resolved += match letter {
                '%' => "%",
                'H' => host,
                'l' => host.split('.').next()?,
                'n' | 'N' | 'p' => &self.unit,
                'i' | 'I' => "",
                'u' | 'g' => "root",
                'h' => "/root",
                't' => "/run",
                'C' => "/var/cache",
                'E' => "/etc",
                'L' => "/var/log",
                'S' => "/var/lib",
                _ if "aAbBcdDfGjJmMoPqrRsTUvVwWyY".contains(letter) => &unknown,
                _ => return None,
            };
            resolved.extend((letter == 'n').then_some(".service"));
            if resolved.len() > HOST_FILE_BYTES {
                return None;
            }
        }
        Some(resolved)
    }
}

/// Where a word of the command line was written.
#[derive(Clone, Debug)]
pub struct Origin {
    pub place: Place,
    pub variable: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Word {
    pub text: String,
    pub origin: Origin,
}

impl AsRef<str> for Word {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

/// Values by their variables' names.
pub type Environment = BTreeMap<String, Word>;

#[derive(Default)]
pub struct Service {
    pub environment: Environment,
    /// As written: with a `-` in front, one may be missing.
    pub environment_files: Vec<String>,
    /// Each is a name, or a name with the one value that is unset.
    unset: Vec<String>,
    pub exec_start: Option<Word>,
}

impl Service {
    /// Adds a unit or a drop-in. Gives the number of its first line that makes no sense.
    pub fn add(&mut self, file: &Path, text: &str, machine: &Machine) -> Option<usize> {
        let (mut in_service, mut joined, mut malformed) = (false, String::new(), None);
        let text = with_line_feeds(text.trim_start_matches('\u{FEFF}'));
        let lines = text.lines().map(str::trim).chain([""]).zip(1..);
        for (line, number) in lines.filter(|(line, _)| !line.starts_with(['#', ';'])) {
            // systemd reads no further.
            if line.contains(NOT_TEXT) {
                return malformed.or(Some(number));
            }
            if let Some(start) = line.strip_suffix('\\') {
                joined.extend([start, " "]);
                continue;
            }
            let line = mem::take(&mut joined) + line;
            if line.starts_with('[') {
                in_service = line == "[Service]";
            } else if let Some((key, value)) = line.split_once('=') {
                if in_service {
                    self.set(file, key.trim(), value.trim(), machine);
                }
            } else if !line.trim().is_empty() {
                malformed.get_or_insert(number);
            }
        }
        malformed
    }

    pub fn unsets(&self, name: &str, value: &Word) -> bool {
        let pair = format!("{name}={}", value.text);
        self.unset.iter().any(|it| it == name || *it == pair)
    }

    fn set(&mut self, file: &Path, key: &str, value: &str, machine: &Machine) {
        let words = || {
            split(value, true)
                .into_iter()
                .filter_map(|it| machine.resolve(&it))
        };
        match (key, value) {
            ("Environment", "") => self.environment.clear(),
            ("Environment", _) => self.environment.extend(words().filter_map(|word| {
                let (name, value) = word.split_once('=')?;
                Some(variable(file, name, value))
            })),
            ("UnsetEnvironment", "") => self.unset.clear(),
            ("UnsetEnvironment", _) => self.unset.extend(words()),
            ("EnvironmentFile", "") => self.environment_files.clear(),
            ("EnvironmentFile", _) => {
                let is_absolute = |path: &String| path.starts_with('/') || path.starts_with("-/");
                self.environment_files
                    .extend(machine.resolve(value).filter(is_absolute));
            }
            ("ExecStart", "") => self.exec_start = None,
            ("ExecStart", _) => {
                self.exec_start = machine.resolve(value).map(|it| word(file, None, &it))
            }
            _ => {}
        }
    }
}

/// To systemd a carriage return by itself ends a line too.
fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn word(file: &Path, variable: Option<&str>, text: &str) -> Word {
    let (place, variable) = (file.into(), variable.map(Into::into));
    Word {
        text: text.into(),
        origin: Origin { place, variable },
    }
}

fn variable(file: &Path, name: &str, value: &str) -> (String, Word) {
    (name.into(), word(file, Some(name), value))
}

/// A file's variables, and its first line that makes no sense, by number and with what is wrong.
pub fn environment_file(file: &Path, text: &str) -> (Environment, Option<(usize, &'static str)>) {
    let text = with_line_feeds(text);
    let line_at = |at: usize| 1 + text[..at].matches('\n').count();
    let ignored = |at| {
        let why = "is not UTF-8 text, so systemd loads nothing from the file";
        (Environment::new(), Some((line_at(at), why)))
    };
    if let Some(at) = text.find('\0') {
        return ignored(at);
    }
    let (mut environment, mut malformed_at) = (Environment::new(), None);
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let start = text.len() - rest.len();
        let (line, next_line) = rest.split_once('\n').unwrap_or((rest, ""));
        let is_sound = match line.split_once('=') {
            _ if line.starts_with(['#', ';']) => {
                rest = next_line;
                true
            }
            Some((name, _)) => {
                let (value, after) = value(&rest[name.len() + 1..]);
                if name.contains(NOT_TEXT) || value.contains(NOT_TEXT) {
                    return ignored(start);
                }
                let name = name.trim_end();
                let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
                environment.extend(is_name.then(|| variable(file, name, &value)));
                rest = after.unwrap_or_default();
                is_name && after.is_some()
            }
            None => {
                rest = next_line;
                false
            }
        };
        if !is_sound {
            malformed_at.get_or_insert(start);
        }
        rest = rest.trim_start();
    }
    let why = "is not NAME=value with its quotes closed";
    (environment, malformed_at.map(|at| (line_at(at), why)))
}

/// The value that `text` starts with, and what follows it: None if a quote is never closed.
/// Unlike a shell, systemd knows no comment after a value, and no quote within a bare one.
fn value(text: &str) -> (String, Option<&str>) {
    let (mut value, mut quote, mut is_bare) = (String::new(), None, false);
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (character, quote) {
            _ if Some(character) == quote => quote = None,
            ('\\', None | Some('"')) => match characters.next() {
                Some('\n') | None => is_bare |= quote.is_none(),
                Some(next) if quote.is_none() || "\"\\`$".contains(next) => value.push(next),
                Some(next) => value.extend(['\\', next]),
            },
            (_, Some(_)) => value.push(character),
            ('\n', None) => break,
            ('"' | '\'', None) if !is_bare => quote = Some(character),
            (' ' | '\t', None) if !is_bare => {}
            (_, None) => {
                is_bare = true;
                value.push(character);
            }
        }
    }
    let after = quote.is_none().then_some(characters.as_str());
    (value.trim_end().into(), after)
}

/// Splits at white space outside quotes. Unlike in a shell, `#` starts no comment.
/// `has_escapes` is true in a unit, where a backslash and a letter may stand for a space.
fn split(text: &str, has_escapes: bool) -> Vec<String> {
    let (mut words, mut word, mut quote) = (vec![], None::<String>, None);
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (character, quote) {
            _ if Some(character) == quote => quote = None,
            ('\\', _) if has_escapes => word
                .get_or_insert_default()
                .extend(unescape(&mut characters)),
            ('\\', _) => word.get_or_insert_default().extend(characters.next()),
            ('"' | '\'', None) => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            (' ' | '\t' | '\n', None) => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    words
}

fn unescape(characters: &mut Chars) -> Option<char> {
    match characters.next()? {
        's' => Some(' '),
        't' => Some('\t'),
        'n' => Some('\n'),
        'x' => {
            let digits: String = characters.take(2).collect();
            u8::from_str_radix(&digits, 16).ok().map(char::from)
        }
        other => Some(other),
    }
}

impl Word {
    pub fn split(&self) -> impl Iterator<Item = Self> {
        let is_a_command = self.origin.variable.is_none();
        split(&self.text, is_a_command)
            .into_iter()
            .map(|text| Self {
                text,
                origin: self.origin.clone(),
            })
    }

    /// Puts in the value of each `${NAME}`. None if that passes the limit.
    fn substitute(self, environment: &Environment) -> Option<Self> {
        let mut parts = self.text.split("${");
        let mut text = parts.next().unwrap_or_default().to_owned();
        let mut origin = &self.origin;
        for part in parts {
            let (name, after) = part.split_once('}').unwrap_or(("", part));
            if let Some(value) = environment.get(name) {
                origin = if text.is_empty() {
                    &value.origin
                } else {
                    origin
                };
                text += &value.text;
            }
            text += after;
            if text.len() > HOST_FILE_BYTES {
                return None;
            }
        }
        let origin = origin.clone();
        Some(Self { text, origin })
    }
}

/// The words that an `ExecStart` comes to. None if they pass the limits.
pub fn expand(command: &Word, environment: &Environment) -> Option<Vec<Word>> {
    let (mut words, mut bytes) = (vec![], 0);
    for (count, word) in command.split().enumerate() {
        let known = words.len();
        match word.text.strip_prefix('$') {
            Some(name) if !name.starts_with('{') => {
                words.extend(environment.get(name).into_iter().flat_map(Word::split));
            }
            _ => words.push(word.substitute(environment)?),
        }
        bytes += words[known..].iter().map(|it| it.text.len()).sum::<usize>();
        if words.len().max(count) > HOST_ITEMS || bytes > HOST_FILE_BYTES {
            return None;
        }
    }
    Some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_environment_file_is_read_as_systemd_reads_it() {
        for (text, words, malformed) in [
            ("A=--a --b", &["--a", "--b"][..], None),
            ("  A = \"--a --b\"  \r\n", &["--a", "--b"], None),
            ("A='--a \"--b=c d\"'", &["--a", "--b=c d"], None),
            ("A=--a=\"b c\"", &["--a=b c"], None),
            ("A=\"--a=\\\"b c\\\"\"", &["--a=b c"], None),
            ("A=\"--a \\\r\n--b \\\n \"\nB=c", &["--a", "--b"], None),
            ("A=--a \\\n  --b", &["--a", "--b"], None),
            ("A=\"--a\n--b\"", &["--a", "--b"], None),
            ("A=--a\n# A=--b\n  ; A='--c", &["--a"], None),
            ("A=--a\nA=--b", &["--b"], None),
            ("A=--a # b", &["--a", "#", "b"], None),
            ("# a\rA=--a\r", &["--a"], None),
            ("A=", &[], None),
            ("# caf\u{FFFF}\nA=--a", &["--a"], None),
            ("A=--a\nB=caf\u{FFFF}", &[], Some(2)),
            ("A=--a\n\0", &[], Some(2)),
            ("\u{FEFF}A=--a", &[], Some(1)),
            ("A=--a=%H", &["--a=%H"], None),
            ("\nexport A=--a", &[], Some(2)),
            ("A=--a\n--b\n", &["--a"], Some(2)),
            ("B=1\n\nA=\"--a\n", &["--a"], Some(3)),
        ] {
            let (environment, line) = environment_file(Path::new("/f"), text);
            let found = environment.get("A").map(|it| split(&it.text, false));
            assert_eq!(found.unwrap_or_default(), words, "{text}");
            assert_eq!(line.map(|it| it.0), malformed, "{text}");
        }
    }

    fn command(unit: &str) -> Option<String> {
        let mut service = Service::default();
        let machine = Machine {
            unit: "kubelet".into(),
            host: Some("a.lan".into()),
        };
        assert_eq!(service.add(Path::new("/u"), unit, &machine), None, "{unit}");
        let words = expand(&service.exec_start?, &service.environment)?;
        let words: Vec<_> = words.into_iter().map(|it| it.text).collect();
        Some(words.join("|"))
    }

    #[test]
    fn a_unit_comes_to_its_command_line() {
        for (lines, expected) in [
            ("ExecStart=k \\\r\n# --a \\\r\n\t--b", Some("k|--b")),
            ("ExecStart=k --a\nExecStart=\nExecStart=k", Some("k")),
            ("ExecStart=k\nExecStart=", None),
            ("[Unit]\nExecStart=k", None),
            ("# caf\u{FFFF}\nExecStart=k", Some("k")),
            (
                "ExecStart=k %H %l %n %E/%p 1%% 2%,3%",
                Some("k|a.lan|a|kubelet.service|/etc/kubelet|1%|2%,3%"),
            ),
            (
                "Environment=A=%H B=%z C=%%H\nExecStart=k $A $B $C",
                Some("k|a.lan|%H"),
            ),
            ("Environment=A=a\\x20b\\sc\nExecStart=k $A", Some("k|a|b|c")),
            (
                "Environment=\"A=--a b\" B=--c\nExecStart=k $A $B $C",
                Some("k|--a|b|--c"),
            ),
            (
                "Environment='A=a b'\nExecStart=k --x=${A}c",
                Some("k|--x=a bc"),
            ),
            ("Environment=A=--a\nEnvironment=\nExecStart=k $A", Some("k")),
        ] {
            let found = command(&format!("[Service]\n{lines}"));
            assert_eq!(found.as_deref(), expected, "{lines}");
        }
    }

    #[test]
    fn expansion_is_limited() {
        for uses in ["$A ", "${A}", "${A} "] {
            let (value, uses) = ("a".repeat(10_000), uses.repeat(1000));
            let unit = format!("[Service]\nEnvironment=A={value}\nExecStart={uses}");
            assert_eq!(command(&unit), None);
        }
    }
}
