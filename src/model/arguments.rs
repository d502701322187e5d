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

/// Takes `--name=value`, `--name value` in one word or two, `-v 2`, and `--name` alone for true.
pub fn parse<'a>(words: impl IntoIterator<Item = &'a str>) -> Vec<Argument> {
    let mut words = words.into_iter().peekable();
    let mut arguments = vec![];
    while let Some(word) = words.next() {
        let flag = match (word.strip_prefix("--"), word.strip_prefix("-v")) {
            (Some(flag), _) => flag,
            (None, Some("")) => "v",
            (None, Some(level)) => {
                arguments.push(Argument::new("v", level.trim_start_matches(['=', ' '])));
                continue;
            }
            (None, None) => continue,
        };
        let parts = flag.split_once(|it: char| it == '=' || it.is_whitespace());
        let (name, value) = parts.unwrap_or_else(|| {
            let value = words.next_if(|next| !next.starts_with('-'));
            (flag, value.unwrap_or("true"))
        });
        arguments.extend((!name.is_empty()).then(|| Argument::new(name, value)));
    }
    arguments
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
