//! What a static Pod runs with and the stored configuration does not explain. kubeadm writes each
//! manifest anew from that configuration, so the rest vanishes.

use std::{path::Path, rc::Rc};

use super::{containers, refusals};
use crate::{
    findings::{Code, Finding, Outcome},
    knowledge::kubeadm::{
        API_SERVER, ClusterConfiguration, ETCD, manifests,
        manifests::{Manifest, Written},
        section_of,
        stored::KUBEADM,
        workloads::StaticPod,
    },
    model::{
        Node, Object,
        Outlook::Permanent,
        SYSTEM, arguments,
        arguments::Argument,
        container::{Container, Mount, on_host},
    },
    releases::Release,
    text::{excerpt, some_of},
};

pub const ENCRYPTION_FLAG: &str = "encryption-provider-config";
const PATCHES: &str =
    "A kubeadm patch looks the same from here, and lasts if the upgrade is given it again.";
const KMS: &str = "This API server encrypts. If a KMS plugin runs in one of those containers, or has its socket in one of those mounts, the new one can read nothing that is encrypted.";

/// Says which nodes' manifests cannot be compared. Only the API server's could block.
pub fn unseen(nodes: &[Rc<Node>], pods: &[StaticPod]) -> Outcome {
    if pods.iter().all(|pod| pod.program().is_none()) {
        return Outcome::noting("edits to the static Pods: the control plane has no mirror Pods");
    }
    let is_seen = |node: &str| {
        pods.iter()
            .any(|pod| pod.program() == Some(API_SERVER) && pod.spec.node_name == node)
    };
    let names = nodes.iter().map(|node| node.name());
    let gap = |node| {
        Outcome::unjudged(
            format!(
                "edits to the API server on {} cannot be seen",
                excerpt(node)
            ),
            "it has no mirror Pod",
        )
    };
    names.filter(|node| !is_seen(node)).map(gap).collect()
}

pub fn lost(pod: &StaticPod, cluster: &ClusterConfiguration, target: Option<&Release>) -> Outcome {
    compare(pod, cluster, target).unwrap_or_default()
}

fn compare(
    pod: &StaticPod,
    cluster: &ClusterConfiguration,
    target: Option<&Release>,
) -> Option<Outcome> {
    let is_rewritten = |program: &&str| !(*program == ETCD && cluster.has_external_etcd());
    let program = pod.program().filter(is_rewritten)?;
    let section = section_of(program)?;
    let manifest = &Manifest {
        program,
        section,
        pod,
        cluster,
    };
    let container = pod.spec.running(program)?;
    let start = container.start(program);
    let (mut arguments, mut mounts) = (start.arguments, pod.spec.mounts(container));
    let written = manifests::mounts(program, section, cluster);
    let encryption = encryption(manifest, container, &mut arguments, &mut mounts, &written);

    let (mut edits, mut refused) = (vec![], vec![]);
    for argument in &arguments {
        for (entry, edit) in of_argument(argument, &manifest.flag(&argument.name)) {
            let component = target.zip(program.parse().ok());
            match component {
                Some((target, it)) if refusals::refuses(target, it, &argument.name, entry) => {
                    refused.push(edit)
                }
                _ => edits.push(edit),
            }
        }
    }
    let mut fields = vec![];
    fields.extend((!edits.is_empty()).then(|| format!("the flags in {section}.extraArgs")));
    mounts.retain(|mount| !written.contains(mount));
    edits.extend(mounts.iter().map(describe));
    fields.extend((!mounts.is_empty()).then(|| match program {
        ETCD => "etcd's data folder in etcd.local.dataDir (any other mount needs a patch)".into(),
        _ => format!("the mounts in {section}.extraVolumes"),
    }));
    let running = container.image().repository.unwrap_or("docker.io/library");
    let stored = cluster.repository(program);
    if running != stored {
        edits.push(format!(
            "the registry {} (stored: {})",
            excerpt(running),
            excerpt(stored)
        ));
        let within = if program == ETCD { "etcd.local." } else { "" };
        fields.push(format!("the registry in {within}imageRepository"));
    }
    let variables = containers::lost_variables(manifest, container);
    fields.extend((!variables.is_empty()).then(|| format!("the variables in {section}.extraEnvs")));
    let to_patch = containers::only_for_a_patch(manifest, container);
    fields.extend(
        (!to_patch.is_empty()).then(|| format!("{} in a kubeadm patch", some_of(&to_patch, 5))),
    );
    edits.extend(variables.into_iter().chain(to_patch));
    let worth_keeping = (!edits.is_empty()).then(|| {
        let change = format!("To keep them, store {}", fields.join(", "));
        let mut finding = undone(manifest, &edits).seen(PATCHES);
        let may_serve_kms = !mounts.is_empty() || pod.spec.others(container).next().is_some();
        if may_serve_kms && arguments::last(&arguments, ENCRYPTION_FLAG).is_some() {
            finding = finding.seen(KMS);
        }
        KUBEADM.mended_by(finding, &change)
    });
    let of_no_use = (!refused.is_empty()).then(|| {
        undone(manifest, &refused)
            .concerning("refused")
            .seen("The target refuses these, so that is as it should be, unless a kubeadm patch puts them back.")
            .remedy("Do not store them. Take them out of the manifest on that node, and out of any patch.")
    });
    let findings = [encryption, worth_keeping, of_no_use].into_iter().flatten();
    let mut outcome = Outcome::from_iter(findings);
    let whose = format!("{program} on {}", excerpt(&pod.spec.node_name));
    if !start.is_whole {
        outcome.gap(
            format!("not all flags of {whose} can be seen"),
            "a script or a variable supplies them",
        );
    }
    if container.env.iter().any(containers::is_proxy_setting) {
        outcome.note("the control plane's proxy variables: kubeadm takes them from its own environment, unless they are stored");
    }
    Some(outcome)
}

/// What of it will not be written, each with the entry that it is of a list.
fn of_argument<'a>(argument: &'a Argument, written: &Written) -> Vec<(Option<&'a str>, String)> {
    let name = excerpt(&argument.name);
    let values = match written {
        Written::Somehow => return vec![],
        Written::Not => &[][..],
        Written::As(values) => values,
    };
    if argument.is_list() {
        let kept = Vec::from_iter(values.iter().flat_map(|it| it.split(',')).map(str::trim));
        let entries = argument.entries().map(str::trim);
        let lost = entries.filter(|entry| !entry.is_empty() && !kept.contains(entry));
        return lost
            .map(|entry| (Some(entry), format!("{} in --{name}", excerpt(entry))))
            .collect();
    }
    match values {
        [] => vec![(None, format!("--{name}"))],
        _ if values.contains(&argument.value) => vec![],
        _ => vec![(None, format!("the value of --{name}"))],
    }
}

/// Takes what it reports out of `arguments` and `mounts`.
fn encryption(
    manifest: &Manifest,
    container: &Container,
    arguments: &mut Vec<Argument>,
    mounts: &mut Vec<Mount>,
    written: &[Mount],
) -> Option<Finding> {
    let file = arguments::last(arguments, ENCRYPTION_FLAG)
        .filter(|it| !it.is_empty())?
        .to_owned();
    let stored = match manifest.flag(ENCRYPTION_FLAG) {
        Written::As(mut values) => values.pop().filter(|it| !it.is_empty()),
        _ => None,
    };
    let (mut edits, mut fields) = (vec![], vec![]);
    let now = on_host(&file, mounts);
    let then = on_host(stored.as_ref().unwrap_or(&file), written);
    // Where no mount holds the file now, it comes from a volume that cannot be compared.
    let is_another_file = now.is_some() && now != then;
    if stored.is_none() || (is_another_file && stored.as_ref() != Some(&file)) {
        arguments.retain(|it| it.name != ENCRYPTION_FLAG);
        edits.push(format!("--{ENCRYPTION_FLAG}"));
        fields.push("the flag as it runs in apiServer.extraArgs");
    }
    if now.is_some() && now != on_host(&file, written) && is_another_file {
        let holding = mounts.extract_if(.., |it| Path::new(&file).starts_with(&it.at));
        edits.extend(holding.map(|it| describe(&it)));
        fields.push("the mount of its file in apiServer.extraVolumes");
    }
    let is_lost =
        |it: &Mount| on_host(&it.at.to_string_lossy(), written).as_ref() != Some(&it.host);
    let sockets = mounts.extract_if(.., |it| is_of_kms(it, container) && is_lost(it));
    let sockets = Vec::from_iter(sockets.map(|it| describe(&it)));
    fields.extend(
        (!sockets.is_empty())
            .then_some("the mount of the KMS plugin's socket in apiServer.extraVolumes"),
    );
    edits.extend(sockets);
    (!edits.is_empty()).then(|| {
        let mut finding = undone(manifest, &edits)
            .concerning("encryption")
            .seen(PATCHES);
        finding.promote(
            "without its encryption provider the new API server can read nothing that is encrypted",
        );
        KUBEADM.mended_by(finding, &format!("Store {}", fields.join(", and ")))
    })
}

/// The encryption file names the socket, and cannot be read from here: only names tell.
pub fn is_of_kms(mount: &Mount, container: &Container) -> bool {
    let volumes = container.volume_mounts.iter();
    let volumes = volumes.filter(|it| mount.at == Path::new(&it.mount_path));
    let mut names = volumes
        .flat_map(|it| [it.name.as_str(), &it.mount_path])
        .chain(mount.host.to_str());
    names.any(|it| it.to_lowercase().contains("kms"))
}

fn undone(manifest: &Manifest, edits: &[String]) -> Finding {
    let Manifest { program, pod, .. } = manifest;
    let message = format!(
        "The upgrade will drop what {program} on {} runs with and kubeadm-config lacks: {}.",
        excerpt(&pod.spec.node_name),
        some_of(edits, 3)
    );
    Finding::risk(Code::ManifestEditLost, Permanent, message)
        .about(Object::within("Pod", SYSTEM, &pod.metadata.name))
        .seen(format!(
            "kubeadm writes the manifest anew, without {}.",
            some_of(edits, 40)
        ))
}

fn describe(mount: &Mount) -> String {
    format!("the mount of {}", excerpt(&mount.host.to_string_lossy()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{Manifest as _, *};

    const MANAGER: &str = "kube-controller-manager";

    /// `line` holds its flags and, as `HOST:AT`, its mounts.
    fn mirror(program: &str, line: &str) -> Value {
        let (mounts, flags): (Vec<_>, Vec<_>) =
            line.split_whitespace().partition(|it| it.starts_with('/'));
        let paths = || {
            mounts
                .iter()
                .map(|it| (it, it.split_once(':').unwrap_or((it, it))))
        };
        let mounts: Value = paths()
            .map(|(name, (_, at))| json!({"name": name, "mountPath": at}))
            .collect();
        let volumes: Value = paths()
            .map(|(name, (host, _))| json!({"name": name, "hostPath": {"path": host}}))
            .collect();
        let image = format!("registry.k8s.io/{program}:v1");
        json!({
            "metadata": {"name": format!("{program}-a"), "labels": {"component": program}, "annotations": {
                "kubernetes.io/config.mirror": "hash",
                "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint": "[fd00::1]:6443",
            }},
            "spec": {"nodeName": "a", "volumes": volumes, "containers": [
                {"name": program, "image": image, "command": flags, "volumeMounts": mounts},
            ]},
        })
    }

    fn found(pod: Value, stored: &str) -> Vec<Finding> {
        lost(
            &typed(pod),
            &ClusterConfiguration(stored.into_value()),
            Release::of(34),
        )
        .findings
    }

    /// Such as "warning: --a, --b".
    fn summary(findings: &[Finding]) -> String {
        let of = |it: &Finding| {
            format!(
                "{}: {}",
                it.severity,
                it.message.split_once("lacks: ").unwrap().1
            )
        };
        findings.iter().map(of).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn only_what_neither_kubeadm_nor_the_configuration_explains_is_lost() {
        for (program, line, stored, expected) in [
            (API_SERVER, "--profiling=false", "{}", "--profiling"),
            (
                API_SERVER,
                "--profiling false",
                "apiServer: {extraArgs: {profiling: 'false'}}",
                "",
            ),
            (
                API_SERVER,
                "--profiling",
                "apiServer: {extraArgs: {profiling: 'false'}}",
                "the value of --profiling",
            ),
            (
                API_SERVER,
                "--allow-privileged=true --etcd-servers=https://[::1]:2379",
                "{}",
                "",
            ),
            (
                API_SERVER,
                "--advertise-address=fd00::1 --secure-port=443",
                "{}",
                "the value of --secure-port",
            ),
            (
                API_SERVER,
                "--service-account-key-file=/etc/kubernetes/pki/sa.pub",
                "{}",
                "",
            ),
            (
                API_SERVER,
                "--service-account-key-file=/old.pub",
                "{}",
                "the value of --service-account-key-file",
            ),
            (
                API_SERVER,
                "--enable-admission-plugins=PodSecurity,NodeRestriction",
                "{}",
                "PodSecurity in --enable-admission-plugins",
            ),
            (
                API_SERVER,
                "--runtime-config=v1,api/all",
                "apiServer: {extraArgs: {runtime-config: 'api/all, v1'}}",
                "",
            ),
            (
                API_SERVER,
                "--etcd-servers=https://a,https://b",
                "etcd: {external: {endpoints: ['https://a']}}",
                "the value of --etcd-servers",
            ),
            (
                API_SERVER,
                "/etc/ssl/certs /etc/pki /etc/kubernetes/pki/",
                "{}",
                "",
            ),
            (API_SERVER, "/var/log:/log", "{}", "the mount of /var/log"),
            (
                API_SERVER,
                "/var/log:/log",
                "apiServer: {extraVolumes: [{hostPath: /var/log, mountPath: /log}]}",
                "",
            ),
            (
                API_SERVER,
                "",
                "imageRepository: mirror.example",
                "the registry registry.k8s.io (stored: mirror.example)",
            ),
            (
                API_SERVER,
                "",
                "etcd: {local: {imageRepository: mirror.example}}",
                "",
            ),
            (
                MANAGER,
                "--allocate-node-cidrs=true --cluster-cidr=10.0.0.0/8",
                "{}",
                "--allocate-node-cidrs, --cluster-cidr",
            ),
            (
                MANAGER,
                "--allocate-node-cidrs=true --cluster-cidr=10.0.0.0/8",
                "networking: {podSubnet: 10.0.0.0/8}",
                "",
            ),
            (MANAGER, "--cluster-signing-key-file=", "{}", ""),
            (
                "kube-scheduler",
                "--bind-address=0.0.0.0",
                "{}",
                "the value of --bind-address",
            ),
            (
                ETCD,
                "--name=a --initial-cluster-state=existing --listen-metrics-urls=http://[::1]:2381",
                "{}",
                "",
            ),
            (
                ETCD,
                "--experimental-initial-corrupt-check=true --feature-gates=InitialCorruptCheck=true",
                "{}",
                "",
            ),
            (
                ETCD,
                "/var/lib/restored:/var/lib/etcd",
                "{}",
                "the mount of /var/lib/restored",
            ),
            (ETCD, "--quota-backend-bytes=1", "etcd: {external: {}}", ""),
            ("kube-vip", "--anything", "{}", ""),
        ] {
            let expected = if expected.is_empty() {
                String::new()
            } else {
                format!("warning: {expected}.")
            };
            assert_eq!(
                summary(&found(mirror(program, line), stored)),
                expected,
                "{line}"
            );
        }
    }

    #[test]
    fn only_the_loss_of_the_encryption_provider_blocks() {
        let flag = "extraArgs: {encryption-provider-config: /enc/a.yaml}";
        let both = format!("{flag}, extraVolumes: [{{hostPath: /enc, mountPath: /enc}}]");
        for (file, stored, expected) in [
            (
                "/enc/a.yaml /enc",
                "",
                "blocker: --encryption-provider-config, the mount of /enc.",
            ),
            ("/enc/a.yaml /enc", flag, "blocker: the mount of /enc."),
            ("/enc/a.yaml /enc", &both, ""),
            (
                "/enc/b.yaml /enc",
                &both,
                "blocker: --encryption-provider-config.",
            ),
            (
                "/new/a.yaml /new",
                flag,
                "blocker: --encryption-provider-config, the mount of /new.",
            ),
            (
                "/enc/a.yaml /new:/enc",
                &both,
                "blocker: the mount of /new.",
            ),
            (
                "/at/a.yaml /enc:/at",
                &both,
                "warning: the value of --encryption-provider-config, the mount of /enc.",
            ),
            (
                "/enc/a.yaml /enc /log",
                &both,
                "warning: the mount of /log.",
            ),
            (
                "/etc/kubernetes/pki/a /etc/kubernetes/pki",
                "",
                "blocker: --encryption-provider-config.",
            ),
        ] {
            let pod = mirror(API_SERVER, &format!("--{ENCRYPTION_FLAG}={file}"));
            assert_eq!(
                summary(&found(pod, &format!("apiServer: {{{stored}}}"))),
                expected,
                "{file} {stored}"
            );
        }
    }

    #[test]
    fn what_the_target_refuses_is_not_to_be_stored_and_no_value_is_printed() {
        let line = "--cloud-config=hunter2 --oidc-client-id=hunter2 --feature-gates=NodeSwap=false,AllBeta=true";
        let findings = found(mirror(API_SERVER, line), "{}");
        assert_eq!(
            summary(&findings),
            "warning: --oidc-client-id, AllBeta=true in --feature-gates. \
             warning: --cloud-config, NodeSwap=false in --feature-gates."
        );
        assert!(findings[1].remedy.advice.starts_with("Do not store"));
        assert!(!format!("{findings:?}").contains("hunter2"));
    }

    fn edited(change: &str) -> Value {
        mirror(API_SERVER, API_SERVER).with_at("/spec/containers/0", change)
    }

    #[test]
    fn nor_is_one_that_shares_an_item_with_its_flag() {
        for item in [
            "--oidc-client-id hunter2",
            "--oidc-client-id hunter2=a",
            "--oidc-client-id:hunter2",
            "--feature-gates=AllBeta=true --oidc-client-id=a,hunter2",
            "--runtime-config=v1 --oidc-client-id hunter2",
            "-vhunter2",
        ] {
            let findings = found(edited(&format!("args: ['{item}']")), "{}");
            assert_eq!(findings.len(), 1, "{item}");
            assert!(!format!("{findings:?}").contains("hunter2"), "{findings:?}");
        }
    }

    #[test]
    fn a_wrapper_hides_no_flag_in_silence() {
        let stored = "apiServer: {extraArgs: {encryption-provider-config: /a}}";
        let wrapper = "warning: the command that starts it.";
        let lost_flag = format!("blocker: --{ENCRYPTION_FLAG}. {wrapper}");
        let encrypting = format!("exec kube-apiserver --{ENCRYPTION_FLAG}=/a");
        for (script, stored, expected, gaps) in [
            (encrypting.as_str(), "{}", lost_flag.as_str(), 0),
            (&encrypting, stored, wrapper, 0),
            ("exec kube-apiserver $FLAGS", "{}", wrapper, 1),
            ("/start.sh", "{}", wrapper, 1),
        ] {
            let pod = typed(edited(&format!("command: [sh, -c, '{script}']")));
            let outcome = lost(&pod, &ClusterConfiguration(stored.into_value()), None);
            assert_eq!(summary(&outcome.findings), expected, "{script}");
            assert_eq!(outcome.gaps.len(), gaps, "{script}");
        }
    }

    #[test]
    fn the_rest_of_a_manifest_is_compared_too() {
        let stored = "apiServer: {extraEnvs: [{name: GOGC, value: '50'}]}";
        let mut with_sidecar = edited("{}");
        let main = with_sidecar["spec"]["containers"][0].take();
        with_sidecar["spec"]["containers"] = json!([{"name": "audit", "image": "a:1"}, main]);
        let limited = edited("resources: {limits: {memory: 1Gi}}");
        for (pod, expected) in [
            (edited("env: [{name: GOGC, value: '50'}]"), ""),
            (edited("env: [{name: https_proxy, value: hunter2}]"), ""),
            (
                edited("env: [{name: GOGC, value: hunter2}]"),
                "warning: the variable GOGC.",
            ),
            (with_sidecar, "warning: the container audit."),
            (
                edited("{}").with("spec: {initContainers: [{name: wait}]}"),
                "warning: the container wait.",
            ),
            (edited("name: renamed"), ""),
            (edited("resources: {requests: {cpu: '0.25'}}"), ""),
            (
                edited("resources: {requests: {cpu: '2'}}"),
                "warning: its resources.",
            ),
            (limited.clone(), "warning: its resources."),
            (
                limited.with("metadata: {annotations: {kubernetes.io/limit-ranger: a}}"),
                "",
            ),
            (edited("readinessProbe: {httpGet: {}}"), ""),
            (
                edited("readinessProbe: {tcpSocket: {}}"),
                "warning: its probes.",
            ),
            (
                edited("livenessProbe: {httpGet: {}, failureThreshold: 99}"),
                "warning: its probes.",
            ),
        ] {
            let findings = found(pod, stored);
            assert_eq!(summary(&findings), expected);
            assert!(!format!("{findings:?}").contains("hunter2"));
        }
    }

    #[test]
    fn so_does_the_loss_of_a_kms_socket_block_while_the_provider_is_in_use() {
        let stored = |volumes| {
            format!(
                "apiServer: {{extraArgs: {{{ENCRYPTION_FLAG}: /a}}, extraVolumes: [{volumes}]}}"
            )
        };
        let flag = format!("--{ENCRYPTION_FLAG}=/a");
        for (flag, mount, volumes, expected) in [
            (
                flag.as_str(),
                "/run/kms",
                "",
                "blocker: the mount of /run/kms.",
            ),
            (
                &flag,
                "/run/kms",
                "{hostPath: /run/kms, mountPath: /run/kms}",
                "",
            ),
            (
                &flag,
                "/run/kms",
                "{hostPath: /run, mountPath: /run}",
                "warning: the mount of /run/kms.",
            ),
            (&flag, "/run/other", "", "warning: the mount of /run/other."),
            ("", "/run/kms", "", "warning: the mount of /run/kms."),
        ] {
            let findings = found(
                mirror(API_SERVER, &format!("{flag} {mount}")),
                &stored(volumes),
            );
            assert_eq!(summary(&findings), expected, "{flag} {mount} {volumes}");
        }
    }

    #[test]
    fn a_node_whose_api_server_cannot_be_seen_is_a_gap() {
        let ordinary = mirror(API_SERVER, "").with("metadata: {annotations: null}");
        for (name, pod, gaps) in [
            ("a", mirror(API_SERVER, ""), 0),
            ("b", mirror(API_SERVER, ""), 1),
            ("a", mirror(ETCD, ""), 1),
            ("a", ordinary, 0),
        ] {
            assert_eq!(unseen(&[typed(node(name))], &[typed(pod)]).gaps.len(), gaps);
        }
    }
}
