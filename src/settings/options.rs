//! The table of options that both front ends accept.

/// One option: a key for Ansible, a flag for the command line.
pub struct OptionSpec {
    pub name: &'static str,
    /// What the command line's help shows for the value.
    pub value: &'static str,
    /// Whether the flag may be given more than once.
    pub repeats: bool,
    pub help: &'static str,
}

const fn one(name: &'static str, value: &'static str, help: &'static str) -> OptionSpec {
    OptionSpec {
        name,
        value,
        repeats: false,
        help,
    }
}

const fn many(name: &'static str, value: &'static str, help: &'static str) -> OptionSpec {
    OptionSpec {
        repeats: true,
        ..one(name, value, help)
    }
}

pub const OPTIONS: &[OptionSpec] = &[
    one(
        "kubeconfig",
        "PATH",
        "A kubeconfig, or several joined by ':' [default: as kubectl, then \
         kubeadm's, K3s's and RKE2's]",
    ),
    one(
        "context",
        "NAME",
        "The kubeconfig's context [default: the current one]",
    ),
    many(
        "api_servers",
        "LIST",
        "'all', 'kubeconfig', or URLs to ask beside the kubeconfig's [default: all]",
    ),
    many(
        "checks",
        "LIST",
        "Any of kubeadm, writes, hazards, drain, plans [default: kubeadm]",
    ),
    many(
        "probes",
        "FILE",
        "Manifests that must be admitted too; '-' is standard input",
    ),
    one(
        "namespace",
        "NAME",
        "For kubeadm's Job, and probes that name none [default: kube-system]",
    ),
    one(
        "kubeadm_version",
        "VERSION",
        "Picks the Job's shape and pause tag [default: the API server's]",
    ),
    one(
        "image",
        "IMAGE",
        "The Job's image [default: pause, from kubeadm-config's imageRepository]",
    ),
    many(
        "kubeadm_ignore_preflight_errors",
        "LIST",
        "As kubeadm's --ignore-preflight-errors: what it covers only warns",
    ),
    many(
        "nodes",
        "LIST",
        "Nodes to judge for the drain check, each alone [default: every node]",
    ),
    one("drain_timeout", "DURATION", "As kubectl drain's --timeout"),
    one(
        "drain_grace_period",
        "SECONDS",
        "As kubectl drain's --grace-period",
    ),
    one(
        "drain_pod_selector",
        "SELECTOR",
        "As kubectl drain's --pod-selector",
    ),
    one(
        "timeout",
        "DURATION",
        "A deadline for the whole run [default: 2m, or what --retries needs]",
    ),
    one(
        "retries",
        "COUNT",
        "The most failing rounds after the first [default: no limit]",
    ),
    one(
        "delay",
        "DURATION",
        "The pause after a failing round [default: 250ms; 5s with --retries]",
    ),
    one("successes", "COUNT", "Passing rounds in a row [default: 1]"),
    one(
        "fail_fast",
        "BOOL",
        "Stop at a confirmed permanent blocker [default: true]",
    ),
    many("ignore", "CODES", "Finding codes to demote to warnings"),
    many(
        "ask_eviction_webhooks",
        "LIST",
        "Eviction webhooks that you know to honour dry runs",
    ),
];
