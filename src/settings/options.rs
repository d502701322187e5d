//! The table of options. The flags are built from it, and `make docs` writes it into the manual,
//! the module's documentation and the role.

use strum::VariantNames;

use crate::findings::Check;

/// What holds when an option is not given.
#[derive(Clone, Copy)]
pub enum Fallback {
    Nothing,
    /// In YAML.
    Value(&'static str),
    Words(&'static str),
}

/// One option: a key for Ansible, a flag for the command line, a variable of the role.
pub struct OptionSpec {
    pub name: &'static str,
    /// What the command line's help shows for the value.
    pub value: &'static str,
    /// Whether the flag may be given more than once.
    pub repeats: bool,
    /// A line of plain text.
    pub help: &'static str,
    pub default: Fallback,
    /// Further sentences for the manual, in Markdown.
    pub details: &'static str,
    /// The role's default, where it has one of its own, in Markdown.
    pub role_default: &'static str,
}

const fn one(name: &'static str, value: &'static str, help: &'static str) -> OptionSpec {
    OptionSpec {
        name,
        value,
        repeats: false,
        help,
        default: Fallback::Nothing,
        details: "",
        role_default: "",
    }
}

const fn many(name: &'static str, value: &'static str, help: &'static str) -> OptionSpec {
    OptionSpec {
        repeats: true,
        ..one(name, value, help)
    }
}

impl OptionSpec {
    const fn default(self, yaml: &'static str) -> Self {
        Self {
            default: Fallback::Value(yaml),
            ..self
        }
    }

    const fn otherwise(self, words: &'static str) -> Self {
        Self {
            default: Fallback::Words(words),
            ..self
        }
    }

    const fn details(self, details: &'static str) -> Self {
        Self { details, ..self }
    }

    const fn in_role(self, role_default: &'static str) -> Self {
        Self {
            role_default,
            ..self
        }
    }

    pub(crate) fn flag_help(&self) -> String {
        let more = match self.name {
            "checks" => format!(": all, {}", Check::VARIANTS.join(", ")),
            "probes" | "waive" | "addon_tables" => "; '-' is standard input".into(),
            _ => String::new(),
        };
        let default = match self.default {
            Fallback::Nothing => String::new(),
            Fallback::Value(text) | Fallback::Words(text) => {
                format!(" [default: {}]", text.replace(['[', ']', '`'], ""))
            }
        };
        format!("{}{more}{default}", self.help)
    }
}

pub const OPTIONS: &[OptionSpec] = &[
    one("kubeconfig", "PATH", "The kubeconfig file, or several joined by ':'")
        .otherwise("as kubectl finds it, then kubeadm's, K3s's and RKE2's")
        .details("The module also takes a list of paths, or the kubeconfig itself as a dict or as text. In a Pod, the command falls back on the ServiceAccount. The manual says [which credentials and proxies work](connecting.md).")
        .in_role("`admin.conf` in `kube_config_dir`, else in `/etc/kubernetes`; under k3s-ansible, K3s's own"),
    one("context", "NAME", "The context to use from the kubeconfig").otherwise("the current one"),
    many("api_servers", "LIST", "Which API servers to ask besides the kubeconfig's: 'all', 'kubeconfig' or URLs")
        .default("[all]")
        .details("`all` adds every server that the cluster lists, and can be combined with URLs. `kubeconfig` adds none. A server that cannot be reached is a blocker if you named it, and a risk if it was only discovered."),
    many("checks", "LIST", "The checks to run")
        .otherwise("`kubeadm`; with `target_version`, `all`")
        .details("`all` runs every check except `host` and `upgraded`, and skips those that do not apply to the cluster. The list may be empty if you give `probes`.")
        .in_role("the entry point's own checks"),
    many("probes", "FILE", "Manifests of your own that the cluster must also admit, sent as dry runs")
        .details("The module takes them as dicts or YAML text. They may be of any kind, and may exist already. See [probes](checks.md#probes)."),
    one("namespace", "NAME", "The namespace for kubeadm's health-check Job, and for probes that name none").default("kube-system"),
    one("kubeadm_version", "VERSION", "The version of kubeadm that will run the upgrade")
        .otherwise("`target_version`, else the API server's")
        .details("It must suit the target. It decides which health-check Job is tried, and which CoreDNS is accepted. Put it in quotes, because YAML reads `1.30` as `1.3`.")
        .in_role("`admission_ready_target_version`, else the version in `kube_version`, else the API server's"),
    one("image", "IMAGE", "The image of kubeadm's health-check Job").otherwise("pause, from `imageRepository` in `kubeadm-config`"),
    many("kubeadm_ignore_preflight_errors", "LIST", "The preflight errors that kubeadm is told to ignore; their findings become warnings")
        .details("`CreateJob` covers the health-check Job and its Pod, and `ControlPlaneNodesReady` the control-plane nodes. `CoreDNSUnsupportedPlugins` and `CoreDNSMigration` cover CoreDNS, `SystemVerification` covers kubeadm's refusal of cgroup v1, and `all` covers them all.")
        .in_role("`kubeadm_ignore_preflight_errors`"),
    many("nodes", "LIST", "The nodes that will be drained, in the order of the upgrade")
        .otherwise("every node, by name")
        .details("The `drain` check judges each node as if it alone were drained, and `rollout` judges them one after another. `upgraded` waits for their kubelets.")
        .in_role("`kube_override_hostname`, else the inventory name, in `before_drain`; those of the run in `before_upgrade` and `after_upgrade`"),
    one("drain_timeout", "DURATION", "How long each drain may take, as in kubectl drain --timeout").in_role("`drain_timeout`"),
    one("drain_grace_period", "SECONDS", "How long each Pod gets to stop, as in kubectl drain --grace-period")
        .otherwise("each Pod's own")
        .in_role("`drain_grace_period`"),
    one("drain_pod_selector", "SELECTOR", "Which Pods the drain evicts, as in kubectl drain --pod-selector").in_role("`drain_pod_selector`"),
    one("timeout", "DURATION", "How long the whole run may take, including all waiting")
        .otherwise("`2m`; with `retries`, their pauses and a minute for each round")
        .in_role("as long as the guarded step would wait, unless there are `retries`"),
    one("retries", "COUNT", "How many times to check again after a round that failed")
        .otherwise("no limit")
        .details("A round that passes does not count.")
        .in_role("`kubeadm_upgrade_preflight_check_retries`, else no limit"),
    one("delay", "DURATION", "The pause after a round that failed")
        .otherwise("`250ms`; with `retries`, `5s`")
        .in_role("`kubeadm_upgrade_preflight_check_delay`, else the module's"),
    one("successes", "COUNT", "How many rounds must pass in a row")
        .default("1")
        .details("Those rounds follow each other without a pause, each on new connections.")
        .in_role("`3`"),
    one("fail_fast", "BOOL", "Stop waiting as soon as a blocker that will not heal is confirmed")
        .default("true")
        .details("If an API server is restarting, the run first waits up to a minute for it, so that the report is complete."),
    many("ignore", "CODES", "Codes whose findings become plain warnings, whatever their object").details("Prefer `waive`, which is narrower and records a reason. See [the codes](../codes.md)."),
    many("ask_eviction_webhooks", "LIST", "The names of eviction webhooks that you know to change nothing on a dry run")
        .details("Some webhooks act on a dry run, so [an eviction is not tried](drains.md#eviction-webhooks) if an unknown webhook may match it."),
    one("strict", "BOOL", "Fail when the verdict is unsure")
        .default("true")
        .details("With `false`, only a blocker fails the run, and no risk is waited for. See [the verdict](../report.md#the-verdict).")
        .in_role("`false` in `main`, `before_drain` and `after_restart`; otherwise `true`"),
    one("target_version", "VERSION", "The version to upgrade to, such as 1.34, 1.34.3 or v1.34.3+k3s1")
        .details("The short flag is `--to`. Put it in quotes, because YAML reads `1.30` as `1.3`. Without it, the rules that need a target are skipped, and the `upgraded` check cannot run.")
        .in_role("`kube_version`, or under k3s-ansible `k3s_version`"),
    one("kubeadm_force", "BOOL", "Whether kubeadm will run with --force; what that flag skips becomes a warning")
        .default("false")
        .in_role("`true` under kubespray"),
    one("host_root", "FOLDER", "The folder in which the host check finds the node's etc and var").default("/"),
    one("kubeadm_patches_dir", "FOLDER", "The folder on each control-plane node that kubeadm gets as --patches")
        .otherwise("the one that a kubeadm configuration on the node names, else `/etc/kubernetes/patches`")
        .details("The `host` check reads it, so that `config` can [tell a patch from an edit by hand](checks.md#kubeadm-patches)."),
    many("cordoned_first", "LIST", "Nodes that will be cordoned before kubeadm runs")
        .details("The `kubeadm` check treats them as cordoned. The health-check Job then needs another node, unless every node is cordoned, in which case kubeadm skips it.")
        .in_role("the first control-plane node, where kubespray is yet to cordon it"),
    many("serial", "LIST", "How many workers are drained at once: a count, a percentage, or a list of them")
        .default("[1]")
        .details("It is read as Ansible reads `serial`, and gives the `rollout` check [its batches](drains.md#batches).")
        .in_role("under kubespray its `serial`, else `20%`; otherwise `1`"),
    many("undrained", "LIST", "Nodes that the upgrade neither cordons nor drains")
        .details("Each still takes its place in a batch, and `upgraded` does not report it if it stays cordoned.")
        .in_role("in `before_upgrade`, those that kubespray will leave alone"),
    one("node_selector", "SELECTOR", "A label selector; only the nodes that match it are taken to be upgraded")
        .details("It narrows `nodes`. A selector that matches no Node gives the finding `node_missing`."),
    one("read_only", "BOOL", "Only read from the cluster, and send no dry runs")
        .default("false")
        .details("Budgets and the rollout are then [judged from stored objects](safety.md#running-with-read-only-rights), and the report names each dry run that was not tried."),
    many("waive", "FILE", "Waivers, each of which accepts a finding by its code and object, and gives a reason")
        .details("The module takes a list of dicts, or YAML text. See [waivers](waivers.md)."),
    many("addon_tables", "FILE", "Your own tables of the Kubernetes versions that add-ons support")
        .details("The module takes them as dicts or YAML text. A table with the name of a built-in one replaces it. See [your own tables](addons.md#your-own-tables)."),
];
