//! Which container of a Pod runs a program, and with which flags. The shared Pod type leaves that
//! out, to stay small.

use std::{
    ops::Deref,
    path::{Path, PathBuf},
};

use k8s_openapi::api::core::v1::EnvVarSource;
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error, IgnoredAny},
};
use serde_json::value::RawValue;

use super::{Amounts, Image, arguments, arguments::Argument};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    image: String,
    command: Vec<String>,
    args: Vec<String>,
    pub env: Vec<Variable>,
    pub volume_mounts: Vec<VolumeMount>,
    pub resources: Resources,
    pub liveness_probe: Option<Probe>,
    pub readiness_probe: Option<Probe>,
    pub startup_probe: Option<Probe>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Variable {
    pub name: String,
    /// May be a secret.
    pub value: String,
    #[serde(rename = "valueFrom")]
    pub source: Option<EnvVarSource>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeMount {
    pub name: String,
    pub mount_path: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub requests: Amounts,
    pub limits: Amounts,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Probe {
    pub http_get: Option<IgnoredAny>,
    pub initial_delay_seconds: u32,
    pub period_seconds: u32,
    pub timeout_seconds: u32,
    pub failure_threshold: u32,
}

/// How a container starts its program.
#[derive(Debug)]
pub struct Start {
    pub arguments: Vec<Argument>,
    /// A shell or another program starts it.
    pub is_wrapped: bool,
    /// False if a script or a variable may give it more flags.
    pub is_whole: bool,
}

/// A sidecar may be listed first, so that one counts only if no other has a sign of the program.
pub fn running<'a>(program: &str, containers: &'a [Container]) -> Option<&'a Container> {
    let has_image = |it: &&Container| it.image().name == program;
    let starts_it =
        |it: &&Container| given_to(program, &[&it.command[..], &it.args].concat()).is_some();
    let named = containers.iter().find(|it| it.name == program);
    named
        .or_else(|| containers.iter().find(has_image))
        .or_else(|| containers.iter().find(starts_it))
        .or(containers.first())
}

impl Container {
    pub fn start(&self, program: &str) -> Start {
        let words = [&self.command[..], &self.args].concat();
        // Without a command, the image starts the program.
        let is_wrapped = words
            .first()
            .is_some_and(|first| !first.starts_with('-') && file_name(first) != program);
        let given = match is_wrapped {
            true => given_to(program, &words),
            false => Some(words.clone()),
        };
        // A wrapper that does not name the program most likely hands its own flags on.
        let shown = given.as_ref().unwrap_or(&words);
        Start {
            arguments: arguments::parse(shown.iter().map(String::as_str)),
            is_wrapped,
            is_whole: given.is_some_and(|words| !may_hide_flags(&words)),
        }
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        Some(&self.env.iter().rfind(|it| it.name == name)?.value)
    }

    pub fn image(&self) -> Image<'_> {
        Image::parse(&self.image)
    }

    /// The value of a flag or, without it, of a variable that is spelled out.
    pub fn setting(&self, flag: &str, variable: &str) -> Option<String> {
        let given = arguments::parse(self.command.iter().chain(&self.args).map(String::as_str));
        let of_variable = self.variable(variable).filter(|it| !it.is_empty());
        arguments::last(&given, flag)
            .or(of_variable)
            .map(str::to_owned)
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The words after the program's name, in a wrapper's own or in a script among them.
fn given_to(program: &str, words: &[String]) -> Option<Vec<String>> {
    words.iter().enumerate().find_map(|(index, word)| {
        let rest = &words[index + 1..];
        if !word.contains(char::is_whitespace) {
            return (file_name(word) == program).then(|| rest.to_vec());
        }
        // The word after a script is its `$0`.
        let commands = commands(word, rest.get(1..).unwrap_or_default())?;
        let is_a_start = |words: &Vec<String>| {
            let first = words.first();
            first.is_some_and(|it| it.starts_with(['-', '$', '`']))
        };
        // A script may also print the program's name, or ask it for its version.
        let starts = commands.iter().filter_map(|it| given_to(program, it));
        starts.filter(is_a_start).max_by_key(Vec::len)
    })
}

/// The words of each command of a shell's script. None if it is not that simple.
fn commands(script: &str, parameters: &[String]) -> Option<Vec<Vec<String>>> {
    let mut commands = vec![];
    for line in folded(&script.replace("\\\n", ""))?.lines() {
        let words = shlex::split(line)?;
        // Text that is no shorter for being split is no script.
        let mut words = words
            .into_iter()
            .filter(|word| word.len() < script.len())
            .peekable();
        let mut command = vec![];
        while let Some(word) = words.next() {
            // No command starts with a flag, so what looks like an end was in quotes.
            let goes_on = words.peek().is_some_and(|next| next.starts_with('-'));
            match word.as_str() {
                "$@" | "$*" | "${@}" => command.extend_from_slice(parameters),
                _ if goes_on => command.push(word),
                "&&" | "||" | "|" | "&" | ";" => commands.push(std::mem::take(&mut command)),
                _ if word.ends_with(';') => {
                    command.push(word.trim_end_matches(';').into());
                    commands.push(std::mem::take(&mut command));
                }
                _ => command.push(word),
            }
        }
        commands.push(command);
    }
    for command in &mut commands {
        // A redirection may stand anywhere, with its file in the same word or the next.
        let mut is_its_file = false;
        command.retain(|word| {
            let rest = word.trim_start_matches(|it: char| it.is_ascii_digit() || it == '&');
            let redirects = rest.starts_with(['<', '>']);
            let stays = !redirects && !is_its_file;
            is_its_file = redirects && rest.chars().all(|it| "<>&|".contains(it));
            stays
        });
    }
    Some(commands)
}

/// Makes one plain word of each command whose output is filled in. None if one does not end.
fn folded(script: &str) -> Option<String> {
    let (mut text, mut depth, mut is_in_ticks) = (String::new(), 0_usize, false);
    for letter in script.chars() {
        let was_within = depth > 0 || is_in_ticks;
        match letter {
            '`' => is_in_ticks = !is_in_ticks,
            '(' if depth > 0 || text.ends_with(['$', '<', '>']) => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        let is_hidden = was_within && (depth > 0 || is_in_ticks) && !letter.is_alphanumeric();
        text.push(if is_hidden { '_' } else { letter });
    }
    (depth == 0 && !is_in_ticks).then_some(text)
}

/// Whether a word that is filled in later stands where a flag could.
fn may_hide_flags(words: &[String]) -> bool {
    words.iter().any(|word| word.starts_with(['$', '`']))
}

/// A Pod or a workload, with its containers.
#[derive(Clone)]
pub struct WithContainers<T> {
    object: T,
    containers: Vec<Container>,
}

impl<T> WithContainers<T> {
    pub fn running(&self, program: &str) -> Option<&Container> {
        running(program, &self.containers)
    }

    /// Empty if its image has none.
    pub fn tag_of(&self, program: &str) -> &str {
        self.running(program).map_or("", |it| it.image().tag())
    }

    /// The tag of the container that kubeadm takes for the program's, whatever it runs.
    pub fn first_tag(&self) -> &str {
        self.containers.first().map_or("", |it| it.image().tag())
    }
}

impl<T> Deref for WithContainers<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.object
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for WithContainers<T> {
    fn deserialize<D: Deserializer<'de>>(object: D) -> Result<Self, D::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Holder {
            spec: Spec,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Spec {
            containers: Vec<Container>,
            template: Option<Box<Holder>>,
        }
        let text = Box::<RawValue>::deserialize(object)?;
        let Holder { spec } = serde_json::from_str(text.get()).map_err(Error::custom)?;
        Ok(Self {
            object: serde_json::from_str(text.get()).map_err(Error::custom)?,
            containers: spec
                .template
                .map_or(spec.containers, |it| it.spec.containers),
        })
    }
}

/// A part of the host's files, and where a container sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct Mount {
    pub host: PathBuf,
    pub at: PathBuf,
}

/// The host's file that a container with these mounts sees at `path`.
pub fn on_host(path: &str, mounts: &[Mount]) -> Option<PathBuf> {
    let holding = mounts
        .iter()
        .filter_map(|it| Some((it, Path::new(path).strip_prefix(&it.at).ok()?)));
    let (mount, rest) = holding.max_by_key(|(it, _)| it.at.iter().count())?;
    Some(mount.host.iter().chain(rest).collect())
}
#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn a_sidecar_is_passed_over() {
        let sidecar = json!({"name": "etcd-backup", "image": "etcd-backup:1"});
        for (second, tag) in [
            (json!({"name": "etcd", "image": "hardened:2"}), "2"),
            (json!({"name": "db", "image": "mirror:5000/etcd:2"}), "2"),
            (json!({"name": "db", "image": "db:2"}), "1"),
        ] {
            let pod = json!({"spec": {"containers": [sidecar, second]}});
            for object in [json!({"spec": {"template": pod}}), pod] {
                assert_eq!(typed::<WithContainers<Value>>(object).tag_of("etcd"), tag);
            }
        }
    }

    /// A `?` stands for flags that cannot be seen.
    #[test]
    fn flags_are_found_behind_a_wrapper_or_said_to_be_hidden() {
        for (words, expected) in [
            (&["/bin/etcd", "--a=1", "--b", "x y"][..], "a=1 b=x y"),
            (&["--a=$(A)"], "a=$(A)"),
            (&["etcd", "--a=1", "$(MORE)"], "a=1 ?"),
            (&["/go-runner", "--log-file=/log", "etcd", "--a=1"], "a=1"),
            (&["tini", "--", "env", "A=b c", "etcd", "--a=1"], "a=1"),
            (&["sh", "-c", "exec etcd --a=1 --b='x y'"], "a=1 b=x y"),
            (
                &["sh", "-c", "etcd \\\n  --a=1 \\\n  --b >>/log 2>&1"],
                "a=1 b=true",
            ),
            (&["sh", "-c", "etcd --a=1 | tee --append /log"], "a=1"),
            (
                &["sh", "-c", "etcd --version; etcd --a 1; sleep --b"],
                "a=1",
            ),
            (
                &["sh", "-ec", "# it's etcd\nwait --b && exec /etcd --a=1\n"],
                "a=1",
            ),
            (
                &["sh", "-c", "exec etcd --a=1 \"$@\"", "sh", "--b=2"],
                "a=1 b=2",
            ),
            (&["sh", "-c", "exec \"$0\" \"$@\"", "etcd", "--a=1"], "a=1"),
            (&["sh", "-c", "su -c 'etcd --a=1'"], "a=1"),
            (&["sh", "-c", "etcd --a=1 $MORE"], "a=1 ?"),
            (&["sh", "-c", "etcd $(cat /flags)"], "?"),
            (&["sh", "-c", "echo starting etcd; /start.sh"], "?"),
            (&["sh", "-c", "etcd --a='1"], "?"),
            (&["sh", "-c", "a\u{a0}b"], "?"),
            (
                &["sh", "-c", "etcd --a=$(b -i | c \"$(d)\") --e=1"],
                "a=$(b__i___c____d__) e=1",
            ),
            (&["sh", "-c", "etcd --a=`b; c` --e=1"], "a=`b__c` e=1"),
            (
                &["sh", "-c", "etcd --a=1 2>&1 --b > /log --c=3"],
                "a=1 b=true c=3",
            ),
            (&["sh", "-c", "etcd --a=1 > >(tee --b) --c=3"], "a=1 c=3"),
            (&["sh", "-c", "etcd --a='1;' --b '|' --c=3"], "a=1; b=| c=3"),
            (&["sh", "-c", "etcd --a=$(b --c=1"], "?"),
            (&["/start.sh", "--a=1"], "a=1 ?"),
        ] {
            let start = typed::<Container>(json!({"command": words})).start("etcd");
            let flags = start
                .arguments
                .iter()
                .map(|it| format!("{}={}", it.name, it.value));
            let all = Vec::from_iter(flags.chain((!start.is_whole).then(|| "?".into())));
            assert_eq!(all.join(" "), expected, "{words:?}");
        }
    }
}
