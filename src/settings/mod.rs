//! Defaults and validation, once for both front ends.

mod addon_tables;
mod inventory;
mod manifests;
mod options;
mod schedule;
mod stated;
#[cfg(test)]
mod tests;
pub(crate) mod values;
mod waivers;

use std::{path::PathBuf, time::Duration};

use kube::core::Selector;
use serde_json::{Map, Value};
use strum::VariantArray;

pub use self::options::{Fallback, OPTIONS, OptionSpec};
use self::values::Parsed;
pub(crate) use self::{
    addon_tables::{AddonTable, Break, Support},
    inventory::{Cordon, Inventory},
    manifests::Manifest,
    schedule::{Patience, Schedule},
};
pub use crate::findings::Check;
use crate::{
    cluster::{ApiServers, kubeconfig::Source},
    findings::{Code, Departure, Grounds, Waived, Waiver},
    input, limits,
    model::{NodePatches, selector, serial::Size, version::Version},
};

/// Enough for a round whose requests meet the slowest webhook that a server allows.
const ROUND_ALLOWANCE: Duration = Duration::from_secs(60);

pub(crate) const TIMEOUT: Duration = Duration::from_mins(2);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("Unknown option \"{name}\"; the nearest valid one is \"{nearest}\".")]
    UnknownOption { name: String, nearest: &'static str },
    #[error("Bad value for \"{option}\": {reason}.")]
    BadValue {
        option: &'static str,
        reason: String,
    },
    #[error("There is nothing to check: \"checks\" is empty and no \"probes\" are given.")]
    NothingToCheck,
    #[error(
        "The upgraded check needs \"target_version\": the version that the cluster should have by now."
    )]
    NoTarget,
}

/// What becomes of the waivers that cover nothing in this run.
pub(crate) enum IdleWaivers {
    /// Unless they covered one of these, in another part of the same survey.
    Reported(Vec<Waived>),
    Unreported,
}

/// Who asks, and so in whose words to say how to ask for more.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Front {
    Command,
    Module,
    Role,
}

/// Codes that the way in which this upgrade is done lets through.
pub(crate) struct Tolerance {
    pub codes: &'static [Code],
    pub grounds: Grounds,
    pub reason: &'static str,
}

pub(crate) struct Settings {
    /// As a report may quote them.
    given: Map<String, Value>,
    pub kubeconfig: Source,
    pub context: Option<String>,
    pub api_servers: ApiServers,
    pub checks: Vec<Check>,
    /// The checks that were chosen by name, and not only as part of `all`.
    named_checks: Vec<Check>,
    /// The checks before an upgrade that the user has left out.
    pub unasked: Vec<Check>,
    pub probes: Vec<Manifest>,
    pub namespace: String,
    pub kubeadm_version: Option<Version>,
    pub image: Option<String>,
    pub ignored_preflight_errors: Vec<String>,
    /// Empty for every node.
    pub nodes: Vec<String>,
    pub drain_timeout: Option<Duration>,
    pub drain_grace_period: Option<Duration>,
    pub drain_pod_selector: Selector,
    pub ask_eviction_webhooks: Vec<String>,
    pub schedule: Schedule,
    pub ignore: Vec<Code>,
    pub tolerances: Vec<&'static Tolerance>,
    pub strict: bool,
    pub target_version: Option<Version>,
    /// As it was given, with any suffix.
    pub target_text: Option<String>,
    pub kubeadm_force: bool,
    pub host_root: PathBuf,
    pub kubeadm_patches_dir: Option<PathBuf>,
    pub cordoned_first: Vec<String>,
    /// Empty for one by one.
    pub serial: Vec<Size>,
    pub undrained: Vec<String>,
    pub node_selector: Option<Selector>,
    pub read_only: bool,
    /// Only the stored objects are asked about, so a dry run that is withheld leaves no gap.
    pub asks_no_dry_runs: bool,
    /// The user's own.
    pub addon_tables: Vec<AddonTable>,
    pub waivers: Vec<Waiver>,
    pub idle_waivers: IdleWaivers,
    pub front: Front,
    /// kubespray will upgrade the control plane with no gate of ours but the one before the uncordon.
    pub is_ungated: bool,
    /// Empty unless kubespray does the upgrade.
    pub inventories: Vec<Inventory>,
    /// This host's variables, if it is in an inventory of k3s-ansible.
    pub k3s_inventory: Option<Inventory>,
    /// What the `host` check has found on the nodes, in an earlier part of the same survey.
    pub node_patches: Vec<NodePatches>,
    /// For a run on a node, once the cluster's has found a route.
    pub departure: Option<Departure>,
    /// Those that are yet to be held against the Nodes.
    pub cordons: Vec<Cordon>,
}

struct Given<'a>(&'a Map<String, Value>);

impl Given<'_> {
    fn read<T>(
        &self,
        option: &'static str,
        parse: impl FnOnce(&Value) -> Parsed<T>,
    ) -> Result<Option<T>, Error> {
        let value = self.0.get(option).filter(|value| !values::is_unset(value));
        value
            .map(parse)
            .transpose()
            .map_err(|reason| Error::BadValue { option, reason })
    }

    /// Empty text is unset: playbooks use it so.
    fn text<T>(
        &self,
        option: &'static str,
        parse: impl FnOnce(&str) -> Parsed<T>,
    ) -> Result<Option<T>, Error> {
        let text = self.read(option, values::text)?.filter(|it| !it.is_empty());
        let parsed = text.as_deref().map(parse).transpose();
        parsed.map_err(|reason| Error::BadValue { option, reason })
    }

    /// Empty if it is not given.
    fn list<T>(&self, option: &'static str, parse: fn(&str) -> Parsed<T>) -> Result<Vec<T>, Error> {
        let items = self.read(option, |value| values::list(value, parse))?;
        Ok(items.unwrap_or_default())
    }

    /// Off if it is not given.
    fn switch(&self, option: &'static str) -> Result<bool, Error> {
        Ok(self.read(option, values::boolean)?.unwrap_or_default())
    }

    fn schedule(&self) -> Result<Schedule, Error> {
        let retries = self.read("retries", |value| values::count(value, 0))?;
        let successes = self
            .read("successes", |value| values::count(value, 1))?
            .unwrap_or(1);
        let chosen_delay = self.read("delay", values::duration)?;
        let delay = chosen_delay.unwrap_or(Duration::from_millis(if retries.is_some() {
            5000
        } else {
            250
        }));
        let timeout = self.read("timeout", |value| {
            Some(values::duration(value)?)
                .filter(|timeout| !timeout.is_zero())
                .ok_or("it must be more than zero".into())
        })?;
        let needed =
            |retries: u32| (delay + ROUND_ALLOWANCE) * retries + ROUND_ALLOWANCE * successes;
        Ok(Schedule {
            timeout: timeout.or(retries.map(needed)).unwrap_or(TIMEOUT),
            patience: None,
            retries,
            delay,
            paced: chosen_delay.is_none(),
            successes,
            fail_fast: self.read("fail_fast", values::boolean)?.unwrap_or(true),
        })
    }
}

impl Settings {
    /// Quick, unlike the rest, so that the rest can run under it.
    pub fn timeout(options: &Map<String, Value>) -> Result<Duration, Error> {
        Ok(Given(options).schedule()?.timeout)
    }

    pub fn new(options: &Map<String, Value>) -> Result<Self, Error> {
        let settings = Self::perhaps_idle(options)?;
        if settings.checks.is_empty() && settings.probes.is_empty() {
            return Err(Error::NothingToCheck);
        }
        Ok(settings)
    }

    /// Takes it that there may be nothing to check.
    pub fn perhaps_idle(options: &Map<String, Value>) -> Result<Self, Error> {
        let known = || OPTIONS.iter().map(|option| option.name);
        if let Some(name) = options
            .keys()
            .find(|name| !known().any(|known| known == *name))
        {
            return Err(Error::UnknownOption {
                name: name.clone(),
                nearest: values::nearest(name, known()),
            });
        }
        let given = Given(options);
        let owned = |text: &str| Ok(text.to_owned());
        let target_version = given.text("target_version", str::parse)?;
        let unless_all = |word: &str| (word != "all").then(|| values::choice(word)).transpose();
        let chosen = given.read("checks", |value| values::list(value, unless_all))?;
        let chosen = chosen.unwrap_or(vec![target_version.is_none().then_some(Check::Kubeadm)]);
        let named_checks: Vec<_> = chosen.iter().flatten().copied().collect();
        let is_chosen = |check: &Check| {
            named_checks.contains(check) || (chosen.contains(&None) && check.is_part_of_all())
        };
        let settings = Self {
            given: stated::given(options),
            kubeconfig: given.read("kubeconfig", kubeconfig)?.unwrap_or_default(),
            context: given.text("context", owned)?,
            api_servers: given
                .read("api_servers", api_servers)?
                .unwrap_or(ApiServers {
                    discover: true,
                    listed: vec![],
                }),
            checks: Check::VARIANTS.iter().copied().filter(is_chosen).collect(),
            unasked: (Check::VARIANTS.iter().copied())
                .filter(|it| !is_chosen(it) && *it != Check::Upgraded)
                .collect(),
            named_checks,
            probes: given.read("probes", manifests::parse)?.unwrap_or_default(),
            namespace: given
                .text("namespace", values::object_name)?
                .unwrap_or("kube-system".into()),
            kubeadm_version: given
                .text("kubeadm_version", Version::from_start_of)?
                .or(target_version),
            image: given.text("image", owned)?,
            ignored_preflight_errors: given.list("kubeadm_ignore_preflight_errors", owned)?,
            nodes: given.list("nodes", values::object_name)?,
            drain_timeout: given
                .read("drain_timeout", values::duration)?
                .filter(|timeout| !timeout.is_zero()),
            drain_grace_period: given
                .read("drain_grace_period", values::grace_period)?
                .flatten(),
            drain_pod_selector: given
                .text("drain_pod_selector", selector::parse)?
                .unwrap_or_default(),
            ask_eviction_webhooks: given.list("ask_eviction_webhooks", owned)?,
            schedule: given.schedule()?,
            ignore: given.list("ignore", values::choice)?,
            tolerances: vec![],
            strict: given.read("strict", values::boolean)?.unwrap_or(true),
            target_version,
            target_text: given.text("target_version", owned)?,
            kubeadm_force: given.switch("kubeadm_force")?,
            host_root: given.text("host_root", owned)?.unwrap_or("/".into()).into(),
            kubeadm_patches_dir: given.text("kubeadm_patches_dir", absolute)?,
            cordoned_first: given.list("cordoned_first", values::object_name)?,
            serial: given.list("serial", str::parse)?,
            undrained: given.list("undrained", values::object_name)?,
            node_selector: given.text("node_selector", selector::parse)?,
            read_only: given.switch("read_only")?,
            asks_no_dry_runs: false,
            addon_tables: given
                .read("addon_tables", addon_tables::parse)?
                .unwrap_or_default(),
            waivers: given.read("waive", waivers::parse)?.unwrap_or_default(),
            idle_waivers: IdleWaivers::Reported(vec![]),
            front: Front::Module,
            is_ungated: false,
            inventories: vec![],
            k3s_inventory: None,
            node_patches: vec![],
            departure: None,
            cordons: vec![],
        };
        if settings.checks.contains(&Check::Upgraded) && target_version.is_none() {
            return Err(Error::NoTarget);
        }
        Ok(settings)
    }

    pub fn names(&self, check: Check) -> bool {
        self.named_checks.contains(&check)
    }

    /// For one of `nodes`.
    pub fn drains(&self, node: &str) -> bool {
        !self.undrained.iter().any(|it| it == node)
    }

    /// Whether kubeadm is told to go on when its preflight check of this name fails.
    pub fn kubeadm_ignores(&self, check: &str) -> bool {
        let covers =
            |name: &String| name.eq_ignore_ascii_case(check) || name.eq_ignore_ascii_case("all");
        self.ignored_preflight_errors.iter().any(covers)
    }
}

fn absolute(path: &str) -> Parsed<PathBuf> {
    let absolute = path.starts_with('/').then(|| path.into());
    absolute.ok_or("expected a path that starts with /, as the node sees it".into())
}

fn kubeconfig(value: &Value) -> Parsed<Source> {
    if value.is_object() {
        return Ok(Source::Inline(value.clone()));
    }
    // The file's content, as lookup('file') gives it, must not be echoed back as a path.
    if let Some(text) = value
        .as_str()
        .map(str::trim)
        .filter(|text| text.contains('\n') || text.starts_with('{'))
    {
        if text.len() > limits::KUBECONFIG_BYTES {
            return Err(input::Error::TooLarge(limits::Size(limits::KUBECONFIG_BYTES)).to_string());
        }
        let documents = input::yaml_documents(text).map_err(|error| error.to_string())?;
        return Ok(Source::Inline(
            documents.into_iter().next().unwrap_or_default(),
        ));
    }
    let lists = values::items(value)
        .map(values::text)
        .collect::<Parsed<Vec<_>>>()?;
    if lists
        .iter()
        .any(|list| list.len() > 1024 || list.contains('\n'))
    {
        return Err("expected a path, a list of paths or a dict, not a long text".into());
    }
    let mut paths = Vec::from_iter(lists.iter().flat_map(std::env::split_paths));
    paths.retain(|path| !path.as_os_str().is_empty());
    Ok(if paths.is_empty() {
        Source::Default
    } else {
        Source::Paths(paths)
    })
}

fn api_servers(value: &Value) -> Parsed<ApiServers> {
    let mut servers = ApiServers {
        discover: false,
        listed: vec![],
    };
    for word in values::list(value, |word| Ok(word.to_owned()))? {
        match word.as_str() {
            "all" => servers.discover = true,
            "kubeconfig" => {}
            url if url.contains("://") => servers
                .listed
                .push(url.parse().map_err(|error| format!("{error}"))?),
            other => {
                let nearest = values::nearest(other, ["all", "kubeconfig"].into_iter());
                return Err(format!(
                    "expected URLs such as https://HOST:6443, or \"{nearest}\""
                ));
            }
        }
    }
    Ok(servers)
}
