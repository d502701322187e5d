//! Will the new kubelet and kubeadm get on with this node's own files? This file, `k3s/mod.rs` and
//! `read` do the reading; the others are pure rules.

mod certificates;
mod cgroups;
mod decoding;
mod disk;
mod identity;
mod inventory;
mod k3s;
mod known_bad;
mod kubeadm_files;
mod kubelet;
mod named_files;
mod patches;
mod place;
mod read;
mod refusals;
mod static_pods;
mod systemd;

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;

use self::{
    certificates::{AUTHORITIES, ETCD_CA, LEAVES, Renewal},
    identity::{Client, NODE_PREFIX, NodeName},
    kubeadm_files::{FlagsFile, INSTANCE_CONFIG},
    kubelet::{KUBEADM_CONFIG, KUBEADM_FLAGS, Kubelet},
    patches::Patches,
    read::{Root, pki, service, stored, units},
    static_pods::{KUBEADM_FOLDER, Manifest},
};
use crate::{
    findings::{Code, Finding, Outcome},
    input::os_reason,
    knowledge::{
        Local, Upgrade,
        kubeadm::{
            self, ClusterConfiguration,
            stored::{KUBEADM, KUBELET},
            workloads::PodSpec,
        },
        target,
    },
    model::{Certificate, NodePatches, Object, Outlook::Permanent, Target},
    releases::Release,
    settings::{Inventory, Settings},
    text::excerpt,
};

const KUBERNETES: &str = "/etc/kubernetes";
const KUBELET_CONF: &str = "/etc/kubernetes/kubelet.conf";

pub async fn run(local: Local<'_>) -> Outcome {
    let (settings, upgrade) = (local.settings, local.upgrade);
    let mut root = match Root::open(&settings.host_root) {
        Ok(root) => root,
        Err(error) => return no_root(&settings.host_root, &error).into(),
    };
    root.reads = local.reads.clone();
    let mut outcome = match read::k3s::start(&root) {
        Some(start) => k3s::judge(&root, &start, settings, upgrade).await,
        None if !service::exists(&root) && root.list(KUBERNETES).is_empty() => {
            without_files(upgrade)
        }
        None => judge(&root, settings, upgrade).await,
    };
    outcome.gaps.extend(root.into_gaps());
    outcome
}

/// Of the host that this runs on, if `config` should go by its files. [`run`] says what cannot be read.
pub fn patches(settings: &Settings, upgrade: &Upgrade) -> Option<NodePatches> {
    let root = Root::open(&settings.host_root).ok()?;
    if let Some(start) = read::k3s::start(&root) {
        return k3s::seen(&root, &start);
    }
    let (node, _) = Node::read(&root, upgrade, None, &mut Outcome::default());
    node.restored(&node.patches(settings))
}

fn file(path: &Path) -> Object {
    Object::global("File", &path.to_string_lossy())
}

fn shown(path: &Path) -> String {
    excerpt(&path.to_string_lossy())
}

fn no_root(folder: &Path, error: &std::io::Error) -> Finding {
    let (path, why) = (shown(folder), os_reason(error));
    let message = format!("Nothing was judged, as host_root {path} cannot be read: {why}.");
    Finding::blocker(Code::CheckIncomplete, Permanent, message)
        .about(file(folder))
        .remedy("Set host_root to the folder that holds the node's etc and var.")
}

/// kubespray writes a kubelet's files also where there are none.
fn without_files(upgrade: &Upgrade) -> Outcome {
    let mut outcome = Outcome::skipped("this host has no files of a kubelet or of kubeadm");
    let release = upgrade.to.and_then(|it| Release::of(it.minor));
    if let Some((inventory, release)) = upgrade.inventories().first().zip(release) {
        let next = inventory::kubelet(&Kubelet::default(), inventory, Some(release), &mut outcome);
        outcome.absorb(refusals::all(&next, release, false));
    }
    outcome
}

async fn judge(root: &Root, settings: &Settings, upgrade: &Upgrade<'_>) -> Outcome {
    let mut outcome = Outcome::default();
    let release = target::release(upgrade, &mut outcome);
    let (mut node, now) = Node::read(root, upgrade, release, &mut outcome);
    let (inventory, patches) = (node.inventory, node.patches(settings));
    outcome.patches = node.restored(&patches).map(Box::new);
    let flags_file = node.flags_file(upgrade);
    if let Some(release) = release {
        let cgroups = root.list(cgroups::FOLDER);
        if cgroups::is_v1(&cgroups) && release.facts.cgroup_v1_refused && inventory.is_none() {
            node.take_stored_cgroup_setting(settings, &mut outcome)
                .await;
        }
        let kubelet = &node.kubelet;
        let has_lost_pause = upgrade.has_passed(kubeadm_files::DROPS_THE_PAUSE_FLAG);
        let loses_pause = flags_file
            .as_ref()
            .is_some_and(|it| has_lost_pause || it.loses_the_pause_flag());
        let refused = refusals::all(kubelet, release, loses_pause);
        if inventory.is_some() && !upgrade.is_later() {
            outcome.absorb(refusals::outgoing(&now, release, &refused));
        }
        outcome.absorb(refused);
        let is_verified = node.meets_kubeadm() && !settings.kubeadm_ignores("SystemVerification");
        outcome.absorb(cgroups::judge(&cgroups, kubelet, release, is_verified));
        let refused = |manifest| static_pods::references(manifest, kubelet, release, &patches);
        outcome.extend(node.manifests.iter().filter_map(refused));
    }
    if node.runs("kube-apiserver") {
        outcome.absorb(node.named_files(settings, upgrade, &patches).await);
    }
    outcome.extend(flags_file.and_then(|it| it.judge()));
    if node.has_joined_by_kubeadm() && !root.has(KUBEADM_CONFIG) {
        outcome.absorb(kubeadm_files::missing_config());
    }
    outcome.absorb(node.socket(settings, upgrade).await);
    outcome.extend(refusals::strays(&node.kubelet));
    outcome.extend(static_pods::duplicates(&node.manifests));
    outcome.extend(node.certificates());
    outcome.absorb(node.kubelet_conf());
    outcome.absorb(node.backups());
    outcome.extend(known_bad::judge(&node, settings, upgrade).await);
    outcome
}

fn manifests(root: &Root, kubelet: &Kubelet, outcome: &mut Outcome) -> Vec<Manifest> {
    let place = kubelet.static_pod_path().unwrap_or(KUBEADM_FOLDER.into());
    let is_hidden = |path: &Path| {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let mut paths = if root.is_folder(&place) {
        root.list(&place)
    } else {
        vec![place]
    };
    paths.retain(|path| !is_hidden(path) && !root.is_folder(path));
    let parse = |path: &PathBuf| {
        let manifest = Manifest::parse(path, &root.bytes(path)?);
        manifest.map_err(|refused| outcome.absorb(*refused)).ok()
    };
    paths.iter().filter_map(parse).collect()
}

struct Node<'a> {
    root: &'a Root,
    kubelet: Kubelet,
    manifests: Vec<Manifest>,
    /// Under kubespray.
    inventory: Option<&'a Inventory>,
    now: Timestamp,
}

impl<'a> Node<'a> {
    /// As the upgrade will leave it, and its kubelet as it is now.
    fn read(
        root: &'a Root,
        upgrade: &Upgrade<'a>,
        release: Option<&Release>,
        outcome: &mut Outcome,
    ) -> (Self, Kubelet) {
        let inventory = upgrade.inventories().first();
        let now = service::kubelet(root, outcome);
        let kubelet = match inventory {
            Some(inventory) => inventory::kubelet(&now, inventory, release, outcome),
            None => now.clone(),
        };
        let node = Self {
            root,
            manifests: manifests(root, &kubelet, outcome),
            kubelet,
            inventory,
            now: Timestamp::now(),
        };
        (node, now)
    }

    /// By the file alone, as kubeadm tells.
    fn runs(&self, program: &str) -> bool {
        self.root.has(static_pods::kubeadms_path(program))
    }

    fn manifest(&self, program: &str) -> Option<&Manifest> {
        self.manifests.iter().find(|it| it.is_kubeadms(program))
    }

    /// kubespray upgrades a worker without kubeadm.
    fn meets_kubeadm(&self) -> bool {
        let is_listed = self.inventory.is_some_and(|it| it.is_control_plane);
        self.runs("kube-apiserver") || is_listed || !self.kubelet.is_kubesprays()
    }

    /// kubeadm writes its file anew from the ConfigMap.
    async fn take_stored_cgroup_setting(&mut self, settings: &Settings, outcome: &mut Outcome) {
        let mut configs = self.kubelet.configs.iter_mut();
        if let Some((_, config)) = configs.find(|(place, _)| place.is(KUBEADM_CONFIG))
            && let Some(stored) = stored::document(&KUBELET, self.root, settings, outcome).await
        {
            config.fail_cgroup_v1 = stored["failCgroupV1"].as_bool();
        }
    }

    async fn named_files(
        &self,
        settings: &Settings,
        upgrade: &Upgrade<'_>,
        patches: &Patches,
    ) -> Outcome {
        let mut outcome = Outcome::default();
        if let Some(stored) = stored::document(&KUBEADM, self.root, settings, &mut outcome).await {
            let mounts = |program: &str| {
                let present = self
                    .manifest(program)
                    .into_iter()
                    .flat_map(Manifest::mounts);
                let inventory = self.inventory.into_iter();
                let listed = inventory
                    .flat_map(|it| kubeadm::patches::of(it, program, &PodSpec::default()).mounts);
                let on_disk = patches.by_program.get(program).into_iter();
                let on_disk = on_disk.flat_map(|it| it.mounts.clone());
                present.chain(listed).chain(on_disk).collect()
            };
            let mut named = named_files::named(&ClusterConfiguration(stored), mounts);
            named.retain(|it| it.is_out_of_reach || !self.root.has(&it.path));
            let target = upgrade.to.map(|it| it.minor);
            let missing = named.iter().map(|it| it.missing(self.inventory, target));
            outcome.extend(missing);
        }
        outcome
    }

    /// Whether kubeadm will find this node's container runtime.
    async fn socket(&self, settings: &Settings, upgrade: &Upgrade<'_>) -> Outcome {
        let mut outcome = Outcome::default();
        if let Some(kubeadm) = upgrade.kubeadm_version
            && kubeadm_files::needs_a_socket(kubeadm, self.runs("kube-apiserver"))
            && self.has_joined_by_kubeadm()
            && !self.root.has(INSTANCE_CONFIG)
            && let Some(name) = self.registered_name()
        {
            let target = Target::of::<core::Node>().named(&name);
            let what = "whether this node's Node names its CRI socket";
            let kubelets = Path::new(KUBELET_CONF);
            let node =
                stored::object(&target, what, kubelets, self.root, settings, &mut outcome).await;
            outcome.extend(node.and_then(|it| kubeadm_files::missing_socket(&it, kubeadm)));
        }
        outcome
    }

    /// Only then does kubeadm miss a file. A node that is set up by other means has none of its files.
    fn has_joined_by_kubeadm(&self) -> bool {
        let has_own_file = self.root.has(KUBEADM_FLAGS) || self.root.has(KUBEADM_CONFIG);
        self.meets_kubeadm()
            && self.root.has(KUBELET_CONF)
            && (has_own_file || self.runs("kube-apiserver"))
    }

    /// None if kubeadm will not look for it, or if it cannot be read.
    fn flags_file(&self, upgrade: &Upgrade) -> Option<FlagsFile> {
        let kubeadm = upgrade.kubeadm_version?;
        let text = match self.root.has(KUBEADM_FLAGS) {
            true if self.meets_kubeadm() => Some(systemd::text(&self.root.bytes(KUBEADM_FLAGS)?)),
            false if self.has_joined_by_kubeadm() => None,
            _ => return None,
        };
        Some(FlagsFile {
            kubeadm,
            text,
            has_instance_config: self.root.has(INSTANCE_CONFIG)
                || upgrade.has_passed(kubeadm_files::MAKES_INSTANCE_CONFIG),
        })
    }

    fn certificates_folder(&self) -> PathBuf {
        let mounted = self
            .manifest("kube-apiserver")
            .and_then(|it| it.host_path("k8s-certs"));
        let (kubeadms, kubesprays) = ("/etc/kubernetes/pki", "/etc/kubernetes/ssl");
        let is_kubesprays =
            self.root.has(kubesprays) && (self.kubelet.is_kubesprays() || !self.root.has(kubeadms));
        mounted
            .unwrap_or(if is_kubesprays { kubesprays } else { kubeadms })
            .into()
    }

    fn certificates(&self) -> Vec<Finding> {
        let (root, folder) = (self.root, self.certificates_folder());
        let is_control_plane =
            self.runs("kube-apiserver") || root.has(folder.join("apiserver.crt"));
        // With external etcd, files of these names may be left over from a local one.
        let etcd_flags = ["etcd-cafile", "etcd-certfile"]
            .map(|flag| self.manifest("kube-apiserver")?.flag(flag));
        let is_used = |authority: &str, path: &Path| match authority {
            ETCD_CA if etcd_flags != [None; 2] && !self.runs("etcd") => {
                etcd_flags.contains(&path.to_str())
            }
            _ => true,
        };
        let authorities = AUTHORITIES
            .into_iter()
            .filter(|name| is_control_plane || *name == "ca");
        let authorities = authorities.filter_map(|name| {
            let path = Some(folder.join(format!("{name}.crt"))).filter(|it| is_used(name, it))?;
            let certificate = pki::certificate(root, &path, Certificate::longest_lived)?;
            certificates::authority(&path, &certificate, self.now)
        });
        let asked = self
            .inventory
            .and_then(|it| it.switch("kubeadm_upgrade_auto_cert_renewal"));
        let is_renewing = asked.unwrap_or(true);
        let leaves = LEAVES
            .iter()
            .filter(|_| is_control_plane)
            .filter_map(|leaf| {
                let (certificate, path) = if leaf.file.ends_with(".conf") {
                    let path = Path::new(KUBERNETES).join(leaf.file);
                    (pki::client_certificate(root, &path)?.0, path)
                } else {
                    let path =
                        Some(folder.join(leaf.file)).filter(|it| is_used(leaf.authority, it))?;
                    (pki::certificate(root, &path, Certificate::leaf)?, path)
                };
                let renewal = if leaf.authority == ETCD_CA && !self.runs("etcd") {
                    Renewal::ExternalEtcd
                } else if !is_renewing {
                    Renewal::TurnedOff
                } else if root.has(folder.join(format!("{}.key", leaf.authority))) {
                    Renewal::ByTheUpgrade
                } else {
                    Renewal::ExternalCa
                };
                leaf.judge(&path, &certificate, renewal, self.now)
            });
        let elsewhere = etcd_flags.into_iter().flatten().map(Path::new);
        let elsewhere = elsewhere.filter(|_| !self.runs("etcd")).filter(|path| {
            let stem = path.strip_prefix(&folder).ok().and_then(Path::to_str);
            !matches!(stem, Some("etcd/ca.crt" | "apiserver-etcd-client.crt"))
        });
        let of_etcd = elsewhere.filter_map(|path| {
            let read = if path.to_str() == etcd_flags[0] {
                Certificate::longest_lived
            } else {
                Certificate::leaf
            };
            certificates::of_external_etcd(path, &pki::certificate(root, path, read)?, self.now)
        });
        authorities.chain(leaves).chain(of_etcd).collect()
    }

    fn name(&self) -> NodeName {
        let host = units::host_name(self.root).map(|it| it.to_lowercase());
        let given = self.kubelet.value("hostname-override");
        // An override that is the host's name, as %H makes it, is known no better than that.
        match given.map(|it| it.trim().to_lowercase()).or(host.clone()) {
            Some(name) if name.contains(systemd::UNKNOWN) => NodeName::Unknown,
            Some(name) if !self.root.is_this_host() && Some(&name) == host.as_ref() => {
                NodeName::Roughly(name)
            }
            Some(name) => NodeName::Exactly(name),
            None => NodeName::Unknown,
        }
    }

    /// Its Node's name, which kubeadm takes from the kubelet's certificate.
    fn registered_name(&self) -> Option<String> {
        let read = || pki::client_certificate(self.root, Path::new(KUBELET_CONF));
        let holder = self.root.without_gaps(read).map(|it| it.0.common_name);
        let claimed = holder.and_then(|it| Some(it.strip_prefix(NODE_PREFIX)?.to_owned()));
        claimed.or_else(|| match self.name() {
            NodeName::Exactly(name) | NodeName::Roughly(name) => Some(name),
            NodeName::Unknown => None,
        })
    }

    fn kubelet_conf(&self) -> Outcome {
        let (root, kubelet) = (self.root, &self.kubelet);
        let named = service::named_path(root, kubelet, "kubeconfig");
        let path = named.unwrap_or(KUBELET_CONF.into());
        if !root.has(&path) {
            return Outcome::noting(format!(
                "the kubelet's certificate: there is no {}",
                shown(&path)
            ));
        }
        let Some((certificate, source)) = pki::client_certificate(root, &path) else {
            return Outcome::default();
        };
        let client = Client {
            kubeconfig: &path,
            source: &source,
            certificate: &certificate,
        };
        let can_bootstrap = kubelet
            .path("bootstrap-kubeconfig")
            .is_some_and(|path| root.has(path));
        let holder = client.holder(&self.name(), self.meets_kubeadm());
        holder
            .into_iter()
            .chain(client.expiry(kubelet, can_bootstrap, self.now))
            .collect()
    }

    fn backups(&self) -> Outcome {
        let room = || self.root.room(Path::new(disk::BACKUPS));
        let Some(room) = self.meets_kubeadm().then(room).flatten() else {
            return Outcome::default();
        };
        let etcd = self.runs("etcd").then(|| {
            let named = self
                .manifest("etcd")
                .and_then(|it| it.host_path("etcd-data").or(it.flag("data-dir")));
            let folder = Path::new(named.unwrap_or("/var/lib/etcd"));
            let sizes = self.root.walk(folder).into_iter().map(|(_, bytes)| bytes);
            (folder, sizes.fold(0, u64::saturating_add))
        });
        let mut outcome: Outcome = disk::judge(&room, etcd).into_iter().collect();
        if let Some((folder, _)) = etcd.filter(|(folder, _)| !self.root.has(folder)) {
            outcome.note(format!(
                "the size of etcd's data: there is no {}",
                shown(folder)
            ));
        }
        outcome
    }
}
