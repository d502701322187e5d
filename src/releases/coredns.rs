//! What kubeadm's preflight can migrate, as its corefile-migration library decides it.

use serde::Deserialize;

use super::{Refusal, Release, Verdict};

/// Stands for the options of `hosts` that the library takes for an address.
const HOSTS_ADDRESS: &str = "hosts ADDRESS";

#[derive(Debug, Deserialize)]
pub(super) struct Migration {
    /// The newest versions, where the library's entry for them, if it has one, was not read.
    #[serde(default)]
    unread: Vec<String>,
    /// From the oldest CoreDNS to kubeadm's own.
    pub(super) steps: Vec<Step>,
}

/// How a version differs from the one before, in entries `plugin` and `plugin option`.
#[derive(Debug, Deserialize)]
pub(super) struct Step {
    pub(super) version: String,
    #[serde(default)]
    adds: Vec<String>,
    #[serde(default)]
    drops: Vec<String>,
}

impl Migration {
    fn position(&self, tag: &str) -> Option<usize> {
        let version = tag.trim_start_matches('v');
        self.steps.iter().position(|step| step.version == version)
    }

    /// The first version after the one at `start` that does not know the entry.
    fn first_without(&self, start: usize, entry: &str) -> Option<&str> {
        let lists = |entries: &[String]| entries.iter().any(|each| each == entry);
        let mut known = false;
        self.steps.iter().enumerate().find_map(|(index, step)| {
            known = lists(&step.adds) || known && !lists(&step.drops);
            (!known && index > start).then_some(step.version.as_str())
        })
    }

    /// A refusal is in doubt if only an unread `version` speaks for it.
    fn refusal(&self, version: &str) -> Verdict {
        if self.unread.iter().any(|unread| unread == version) {
            Verdict::NotKnown
        } else {
            Verdict::Refused(Refusal::Unrecognized)
        }
    }
}

impl Release {
    /// Whether kubeadm can start from the running CoreDNS image's tag. It never goes back.
    pub fn coredns_tag(&self, tag: &str) -> Verdict {
        let migration = &self.corefile_migration;
        match migration.position(tag) {
            Some(_) => Verdict::Accepted,
            None => migration.refusal(tag.trim_start_matches('v')),
        }
    }

    /// Whether kubeadm can migrate a plugin, or an option in its block, from the CoreDNS at `tag`.
    /// From kubeadm's own version there is nothing to migrate, and all is accepted.
    pub fn corefile_entry(&self, tag: &str, plugin: &str, option: Option<&str>) -> Verdict {
        let migration = &self.corefile_migration;
        let Some(start) = migration.position(tag) else {
            return Verdict::NotKnown;
        };
        let entry = match option {
            None => plugin.to_owned(),
            Some(word) if plugin == "hosts" && holds_address(word) => HOSTS_ADDRESS.to_owned(),
            // The stand-in's own name is no option.
            Some("ADDRESS") => String::new(),
            Some(option) => format!("{plugin} {option}"),
        };
        let lacking = migration.first_without(start, &entry);
        lacking.map_or(Verdict::Accepted, |version| migration.refusal(version))
    }
}

/// The library's loose test, which misses `::1` and `fd00::1`.
fn holds_address(word: &str) -> bool {
    let digit = |letter: char| letter.is_ascii_digit();
    let octet = |part: &&str| (1..=3).contains(&part.len()) && part.chars().all(digit);
    let parts: Vec<&str> = word.split('.').collect();
    let ipv4 = parts.windows(4).any(|four| {
        four[0].ends_with(digit) && four[1..3].iter().all(octet) && four[3].starts_with(digit)
    });
    let ipv6 = word
        .split(|letter: char| letter != ':' && !letter.is_ascii_hexdigit())
        .filter_map(|run| run.trim_matches(':').split_once(':')?.1.rsplit_once(':'))
        .any(|(middle, _)| !middle.is_empty());
    ipv4 || ipv6
}
