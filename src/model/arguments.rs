//! A program's flags, from a command line or from `extraArgs`.

/// The flags that list admission plugins.
pub const PLUGIN_FLAGS: [&str; 3] = [
    "enable-admission-plugins",
    "disable-admission-plugins",
    "admission-control",
];
pub const GATES_FLAG: &str = "feature-gates";
pub const APIS_FLAG: &str = "runtime-config";
/// Stands for what was cut from a name or a list, since it may be a value.
const CUT: &str = " [...]";

#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    /// Without its two dashes.
    pub name: String,
    /// May be a secret, unless it [is a list](Self::is_list).
    pub value: String,
}

impl Argument {
    /// As the program takes `--NAME=VALUE`.
    pub fn new(name: &str, value: &str) -> Self {
        let word = format!("{name}={value}");
        let (name, value) = word.split_once('=').unwrap_or_default();
        let mut argument = Self {
            name: name_alone(name).replace('_', "-"),
            value: value.into(),
        };
        if argument.is_list() {
            argument.value = list_alone(value);
        }
        argument
    }

    /// No program takes it. kubeadm puts two dashes in front of whatever is stored.
    pub fn is_malformed(&self) -> bool {
        self.name.is_empty() || self.name.starts_with('-') || self.name.ends_with(CUT)
    }

    /// Whether it lists gates, plugins or APIs.
    pub fn is_list(&self) -> bool {
        let name = self.name.as_str();
        [GATES_FLAG, APIS_FLAG].contains(&name) || PLUGIN_FLAGS.contains(&name)
    }

    pub fn entries(&self) -> impl Iterator<Item = &str> {
        // Plugins are read as a line of CSV.
        let is_csv = PLUGIN_FLAGS.contains(&self.name.as_str());
        let line = self
            .value
            .trim_end_matches(|it| is_csv && ['\r', '\n'].contains(&it));
        let entries = line.split(',').filter(|_| !line.is_empty());
        entries.map(move |entry| entry.trim_matches(|it| is_csv && it == '"'))
    }
}

/// Without the value that someone wrote into a name, as in `oidc-client-id VALUE`.
pub fn name_alone(name: &str) -> String {
    let is_part = |it: char| it.is_ascii_alphanumeric() || "-_.".contains(it);
    match name.split_once(|it| !is_part(it)) {
        Some((name, _)) => format!("{name}{CUT}"),
        None => name.into(),
    }
}

/// Without the next flag, which a forgotten `-` in YAML joins to it. A list has spaces only beside
/// a comma or an equals sign.
fn list_alone(list: &str) -> String {
    let is_end = |(index, _): &(usize, &str)| {
        let (before, after) = (list[..*index].trim(), list[*index..].trim());
        let is_within =
            before.is_empty() || before.ends_with([',', '=']) || after.starts_with([',', '=']);
        after.starts_with('-') || !(is_within || after.is_empty())
    };
    match list.match_indices(char::is_whitespace).find(is_end) {
        Some((end, _)) => format!("{}{CUT}", &list[..end]),
        None => list.into(),
    }
}

/// A word of a command line, and the value that goes with it.
pub struct Paired<W> {
    pub word: W,
    /// With its dashes. Of a word that is no flag, all before any `=`.
    pub name: String,
    pub value: Option<String>,
}

/// Gives each word what follows its `=`, or else the next word if it `takes` that. Programs differ
/// only in which words do.
pub fn pair<W: AsRef<str>>(
    words: impl IntoIterator<Item = W>,
    takes: impl Fn(&str, &str) -> bool,
) -> impl Iterator<Item = Paired<W>> {
    let mut words = words.into_iter().peekable();
    std::iter::from_fn(move || {
        let word = words.next()?;
        let (name, value) = match word.as_ref().split_once('=') {
            Some((name, value)) => (name.into(), Some(value.into())),
            None => {
                let next = words.next_if(|next| takes(word.as_ref(), next.as_ref()));
                (word.as_ref().into(), next.map(|it| it.as_ref().into()))
            }
        };
        Some(Paired { word, name, value })
    })
}

/// Takes `--name=value`, `--name value` in one word or two, `-v 2`, and `--name` alone for true.
pub fn parse<'a>(words: impl IntoIterator<Item = &'a str>) -> Vec<Argument> {
    let takes = |name: &str, next: &str| {
        let is_a_flag = name == "-v" || name.starts_with("--");
        is_a_flag && !name.contains(char::is_whitespace) && !next.starts_with('-')
    };
    let argument = |Paired { word, name, value }: Paired<&str>| {
        let (name, value) = match word.strip_prefix("-v") {
            Some("") => ("--v", value.as_deref()),
            Some(level) => ("--v", Some(level.trim_start_matches(['=', ' ']))),
            None if name.contains(char::is_whitespace) => word
                .split_once(char::is_whitespace)
                .map(|it| (it.0, Some(it.1)))?,
            None => (name.as_str(), value.as_deref()),
        };
        let name = name.strip_prefix("--").filter(|it| !it.is_empty())?;
        Some(Argument::new(name, value.unwrap_or("true")))
    };
    pair(words, takes).filter_map(argument).collect()
}

/// The entries of every `--name`, in order.
pub fn entries<'a>(arguments: &'a [Argument], name: &'a str) -> impl Iterator<Item = &'a str> {
    let named = arguments.iter().filter(move |it| it.name == name);
    named.flat_map(Argument::entries)
}

/// The value that counts, for a flag that takes one.
pub fn last<'a>(arguments: &'a [Argument], name: &str) -> Option<&'a str> {
    Some(&arguments.iter().rfind(|it| it.name == name)?.value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_flag_gives_its_name_and_value() {
        let line = "program --a=b=c --d e --f --g_h= -v 2 -v=3 -v4 -- stray";
        let parsed: Vec<_> = parse(line.split(' '))
            .iter()
            .map(|it| format!("{}:{}", it.name, it.value))
            .collect();
        assert_eq!(
            parsed,
            ["a:b=c", "d:e", "f:true", "g-h:", "v:2", "v:3", "v:4"]
        );
    }
}
