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
    one("kubeconfig", "PATH", "A kubeconfig, or several joined by ':'")
        .otherwise("as kubectl finds it, then kubeadm's, K3s's and RKE2's")
        .details("The module also takes a list of paths, or the kubeconfig itself as a dict or as text. In a Pod, the command falls back on the ServiceAccount. See [kubeconfigs](kubeconfig.md).")
        .in_role("`admin.conf` in `kube_config_dir`, else in `/etc/kubernetes`; under k3s-ansible, K3s's own"),
    one("context", "NAME", "The kubeconfig's context").otherwise("the current one"),
    many("api_servers", "LIST", "Whom to ask beside the kubeconfig's server: 'all', 'kubeconfig' or URLs")
        .default("[all]")
        .details("`all` is every server that the cluster lists, and may stand beside URLs; `kubeconfig` is nobody else. An unreachable server blocks if you named it, and warns if it was discovered."),
    many("checks", "LIST", "What to check")
        .otherwise("`kubeadm`; with `target_version`, `all`")
        .details("`all` is every check but `host` and `upgraded`, and skips those that do not apply to the cluster. It may be empty when there are `probes`.")
        .in_role("the entry point's own checks"),
    many("probes", "FILE", "Your own manifests, which must be admitted too")
        .details("The module takes them as dicts or YAML text. They may be of any kind, and may exist already. See [probes](checks.md#probes)."),
    one("namespace", "NAME", "For kubeadm's Job, and for probes that name none").default("kube-system"),
    one("kubeadm_version", "VERSION", "The kubeadm that will run, which must suit the target, and decides the Job's shape and the CoreDNS that passes")
        .otherwise("`target_version`, else the API server's")
        .details("Quote it: YAML reads `1.30` as `1.3`.")
        .in_role("`admission_ready_target_version`, else the version in `kube_version`, else the API server's"),
    one("image", "IMAGE", "The Job's image").otherwise("pause, from `imageRepository` in `kubeadm-config`"),
    many("kubeadm_ignore_preflight_errors", "LIST", "What kubeadm is told to ignore, which then only warns")
        .details("`CreateJob` covers the findings about the Job and its Pod, `ControlPlaneNodesReady` those about nodes, `CoreDNSUnsupportedPlugins` and `CoreDNSMigration` [those about CoreDNS](versions.md#coredns), and `all` all of them.")
        .in_role("`kubeadm_ignore_preflight_errors`"),
    many("nodes", "LIST", "The nodes to be drained, in their order")
        .otherwise("every node, by name")
        .details("`drain` judges each as if it alone were drained, and `rollout` all in turn. `upgraded` waits for their kubelets.")
        .in_role("`kube_override_hostname`, else the inventory name, in `before_drain`; those of the run in `before_upgrade` and `after_upgrade`"),
    one("drain_timeout", "DURATION", "As kubectl drain's --timeout").in_role("`drain_timeout`"),
    one("drain_grace_period", "SECONDS", "As kubectl drain's --grace-period")
        .otherwise("each Pod's own")
        .in_role("`drain_grace_period`"),
    one("drain_pod_selector", "SELECTOR", "As kubectl drain's --pod-selector").in_role("`drain_pod_selector`"),
    one("timeout", "DURATION", "The deadline for the whole run, reading the input included")
        .otherwise("`2m`; with `retries`, their pauses and a minute for each round")
        .in_role("as long as the guarded step would wait, unless there are `retries`"),
    one("retries", "COUNT", "How many more rounds may fail after the first")
        .otherwise("no limit")
        .details("Rounds that pass use none.")
        .in_role("`kubeadm_upgrade_preflight_check_retries`, else no limit"),
    one("delay", "DURATION", "The pause after a round that failed")
        .otherwise("`250ms`; with `retries`, `5s`")
        .in_role("`kubeadm_upgrade_preflight_check_delay`, else the module's"),
    one("successes", "COUNT", "How many rounds must pass in a row")
        .default("1")
        .details("They follow without a pause, each on new connections.")
        .in_role("`3`"),
    one("fail_fast", "BOOL", "Stop once a permanent blocker is confirmed")
        .default("true")
        .details("It first waits up to a minute for an API server that is restarting."),
    many("ignore", "CODES", "Finding codes to accept, as blockers and as risks").details("See [the codes](codes.md)."),
    many("ask_eviction_webhooks", "LIST", "Eviction webhooks that you know to honour dry runs, by name")
        .details("[No eviction is sent](drains.md#which-evictions-are-sent) that another unknown webhook may match."),
    one("strict", "BOOL", "Fail when the verdict is unsure")
        .default("true")
        .details("With `false` only a blocker fails, and no risk is waited for. See [the verdict](verdict.md).")
        .in_role("`false` in `main`, `before_drain` and `after_restart`; otherwise `true`"),
    one("target_version", "VERSION", "Where the cluster is going, such as 1.34, 1.34.3 or v1.34.3+k3s1")
        .details("The flag is also `--to`. Quote it: YAML reads `1.30` as `1.3`. Without it, the rules that need a target are skipped, and `upgraded` is refused.")
        .in_role("`kube_version`, or under k3s-ansible `k3s_version`"),
    one("kubeadm_force", "BOOL", "kubeadm gets --force, so what that skips only warns")
        .default("false")
        .in_role("`true` under kubespray"),
    one("host_root", "FOLDER", "Where the host check finds the node's files").default("/"),
    one("kubeadm_patches_dir", "FOLDER", "The folder on each control-plane node that kubeadm gets as --patches")
        .otherwise("the one that a kubeadm configuration on the node names, else `/etc/kubernetes/patches`")
        .details("The `host` check reads it, so that `config` can [tell a patch from an edit by hand](config.md#patches)."),
    many("cordoned_first", "LIST", "Nodes that will be cordoned before kubeadm runs")
        .details("The `kubeadm` check takes them as cordoned: its Job needs another node, or is skipped if none is left schedulable.")
        .in_role("the first control-plane node, where kubespray is yet to cordon it"),
    many("serial", "LIST", "How many workers are drained at once: a count, a percentage, or a list of them")
        .default("[1]")
        .details("As Ansible's, for [`rollout`](rollout.md#batches).")
        .in_role("under kubespray its `serial`, else `20%`; otherwise `1`"),
    many("undrained", "LIST", "Nodes that the upgrade neither cordons nor drains")
        .details("Each still takes its place in a batch, and `upgraded` does not mind its cordon.")
        .in_role("in `before_upgrade`, those that kubespray will leave alone"),
    one("node_selector", "SELECTOR", "A label selector that narrows nodes")
        .details("One that matches no Node at all is `node_missing`."),
    one("read_only", "BOOL", "Send nothing but GETs")
        .default("false")
        .details("Budgets and the rollout are [judged from stored objects](reports.md#with-no-right-to-write), and every dry run is named as not tried."),
    many("waive", "FILE", "Findings to accept, each with a code, an object, a reason and perhaps an end date")
        .details("The module takes a list of dicts, or YAML text. See [waivers](reports.md#waivers)."),
    many("addon_tables", "FILE", "Your own tables of the Kubernetes versions that add-ons support")
        .details("The module takes them as dicts or YAML text. One with the name of a built-in table replaces it. See [your own tables](addons.md#your-own-tables)."),
];
