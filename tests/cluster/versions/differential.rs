//! The check beside real `kubeadm upgrade apply`, which gets as far as the end of its preflight.

use std::{collections::BTreeSet, fs, path::PathBuf, process::Command};

use super::{versions, worker};
use crate::support::*;

/// What a stage, which is no real node, would fail.
const NOT_A_NODE: &str = "SystemVerification,ContainerRuntimeVersion,StaticPodManifest";
const PLUGINS: &str = "CoreDNSUnsupportedPlugins";
const MIGRATION: &str = "CoreDNSMigration";

/// The programs of one minor.
struct Programs {
    folder: PathBuf,
    /// Such as `v1.34.3`.
    version: String,
    minor: u32,
}

impl Programs {
    /// With no minor, those under test.
    fn install(minor: Option<u32>) -> Self {
        let run = |command: &mut Command| {
            let output = command.output().unwrap();
            assert!(output.status.success(), "{output:?}");
            String::from_utf8(output.stdout).unwrap()
        };
        let flag = minor.map(|minor| format!("--version=1.{minor}"));
        let installed = run(python().args(["-m", "testbed", "install"]).args(flag));
        let folder = PathBuf::from(text(&installed.into_value()["bin"]));
        let version = run(Command::new(folder.join("kube-apiserver")).arg("--version"));
        let version = version.split_whitespace().last().unwrap().to_owned();
        Self {
            folder,
            minor: version.split('.').nth(1).unwrap().parse().unwrap(),
            version,
        }
    }

    /// The minor under test and the one before. The oldest has none, and takes the next.
    fn pair() -> (Self, Self) {
        match Self::install(None) {
            oldest @ Self { minor: 30, .. } => (oldest, Self::install(Some(31))),
            new => (Self::install(Some(new.minor - 1)), new),
        }
    }
}

fn table(minor: u32) -> Value {
    let path = format!("{}/src/releases/1.{minor}.json", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// One command line, given to both.
#[derive(Clone, Copy)]
struct Upgrade<'a> {
    stage: &'a Stage,
    kubeadm: &'a Programs,
    target: &'a str,
    force: bool,
    ignored: &'a [&'a str],
}

impl<'a> Upgrade<'a> {
    /// Puts a stock CoreDNS on the stage, older than that of any kubeadm here.
    fn on(stage: &'a Stage, kubeadm: &'a Programs) -> Self {
        let cluster = &stage.cluster;
        let version = format!("v{}", cluster.version);
        let first = node(Stage::NODE);
        cluster.patch(&first, json!({"spec": {"unschedulable": true}}));
        cluster.patch_status(&first, json!({"nodeInfo": {"kubeletVersion": version}}));
        cluster.apply(coredns("coredns", ":v1.10.1"));
        cluster.apply(corefile(""));
        Self {
            stage,
            kubeadm,
            target: &kubeadm.version,
            force: false,
            ignored: &[],
        }
    }

    fn by(self, kubeadm: &'a Programs) -> Self {
        Self { kubeadm, ..self }
    }

    fn to(self, target: &'a str) -> Self {
        Self { target, ..self }
    }

    fn forced(self) -> Self {
        Self {
            force: true,
            ..self
        }
    }

    fn ignoring(self, ignored: &'a [&'a str]) -> Self {
        Self { ignored, ..self }
    }

    /// The module's result, and what kubeadm printed. Asserts that both pass or both fail.
    #[track_caller]
    fn run(self) -> (Outcome, String) {
        let cluster = &self.stage.cluster;
        let module = cluster.module(versions(json!({
            "target_version": self.target, "kubeadm_version": self.kubeadm.version, "kubeadm_force": self.force,
            "kubeadm_ignore_preflight_errors": self.ignored, "api_servers": cluster.servers,
        }))).spawn();
        let ignored = [&[NOT_A_NODE], self.ignored].concat().join(",");
        let output = Command::new(self.kubeadm.folder.join("kubeadm"))
            .args([
                "upgrade",
                "apply",
                self.target,
                "--ignore-preflight-errors",
                &ignored,
            ])
            .args(self.force.then_some("--force"))
            .arg("--rootfs")
            .arg(&self.stage.root)
            .output()
            .unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        // Nobody answers its question, and under --force there is no runtime to pull with.
        let passed = said.contains("Are you sure") || said.contains("Pulling images");
        let outcome = module.wait();
        assert_eq!(
            outcome["verdict"] != "blocked",
            passed,
            "kubeadm said:\n{said}\nThe module: {outcome}"
        );
        (outcome, said)
    }

    #[track_caller]
    fn passes(self) {
        self.run().0.clean();
    }

    #[track_caller]
    fn passes_with(self, warning: &str) {
        let (outcome, _) = self.run();
        // It is not what upgrades are for, and may do harm that kubeadm does not see.
        match warning {
            "upgrade_goes_back" => outcome.at_risk_of(warning),
            _ => outcome.warned_of(warning),
        };
    }

    /// `words` are kubeadm's, and show that it fails for the same reason.
    #[track_caller]
    fn fails(self, code: &str, words: &str) {
        let (outcome, said) = self.run();
        outcome.blocked_by(code);
        assert!(said.contains(words), "kubeadm said:\n{said}");
    }
}

#[test]
#[ignore = "long: it runs with THOROUGH=1"]
fn kubeadm_agrees_from_one_minor_to_the_next() {
    let (old, new) = Programs::pair();
    Stage::run(&[&format!("--version=1.{}", old.minor)], |stage| {
        on_every_entry_of_the_tables(Upgrade::on(stage, &old));
        on_every_entry_of_the_tables(Upgrade::on(stage, &new));
        let upgrade = Upgrade::on(stage, &new);
        on_the_path(upgrade, &old);
        on_kubelets(upgrade);
        on_a_sidecar_of_coredns(upgrade);
        on_coredns_itself(upgrade);
        on_the_corefile(upgrade);
    });
}

fn on_the_path(upgrade: Upgrade, old: &Programs) {
    const MISMATCH: &str = "kubeadm_version_mismatch";
    let minor = upgrade.kubeadm.minor;
    upgrade.passes();
    upgrade.to(&format!("v1.{minor}.0")).passes();
    let later_patch = format!("v1.{minor}.99");
    upgrade
        .to(&later_patch)
        .fails(MISMATCH, "higher than the kubeadm version");
    upgrade.to(&later_patch).forced().passes_with(MISMATCH);
    upgrade
        .by(old)
        .forced()
        .fails(MISMATCH, "at least one minor release higher");
    upgrade
        .by(old)
        .to(&format!("v1.{minor}.0-rc.1"))
        .forced()
        .passes_with(MISMATCH);
    upgrade
        .to(&old.version)
        .fails(MISMATCH, "can only be used to upgrade to");
    upgrade.to(&old.version).forced().passes_with(MISMATCH);
    upgrade
        .by(old)
        .to(&format!("v1.{}.0", old.minor))
        .passes_with("upgrade_goes_back");
    let (outcome, said) = upgrade.to(&format!("v1.{}.0", minor + 1)).forced().run();
    assert_eq!(outcome.codes("blocker"), ["upgrade_skips_minor"]);
    assert!(said.contains("only 1 minor version at a time"), "{said}");
}

fn on_kubelets(upgrade: Upgrade) {
    const SKEW: &str = "kubelet_version_skew";
    let (cluster, minor) = (&upgrade.stage.cluster, upgrade.kubeadm.minor);
    cluster.apply(worker(&format!("v1.{}.0", minor - 3)));
    upgrade.passes();
    cluster.apply(worker(&format!("v1.{}.9", minor - 4)));
    upgrade.fails(SKEW, "too old");
    upgrade.forced().passes_with(SKEW);
    cluster.apply(worker(&format!("v1.{minor}.0")));
    upgrade.passes_with(SKEW);
    cluster.apply(worker(""));
    upgrade.fails(SKEW, "couldn't parse kubelet version");
    cluster.delete(&worker(""));
}

fn on_a_sidecar_of_coredns(upgrade: Upgrade) {
    let stock = coredns("coredns", ":v1.10.1");
    let own = &stock["spec"]["template"]["spec"]["containers"][0];
    let sidecar = &json!({"name": "sidecar", "image": "sidecar:v9.0.0"});
    let run_with = |containers: [&Value; 2]| {
        let spec = json!({"spec": {"template": {"spec": {"containers": containers}}}});
        upgrade.stage.cluster.patch(&stock, spec);
    };
    run_with([own, sidecar]);
    upgrade.passes();
    run_with([sidecar, own]);
    upgrade.fails("coredns_refused", "9.0.0");
    upgrade.stage.cluster.delete(&stock);
    upgrade.stage.cluster.apply(stock);
}

fn on_coredns_itself(upgrade: Upgrade) {
    let cluster = &upgrade.stage.cluster;
    let fails = |upgrade: Upgrade, check: &str| {
        upgrade.fails("coredns_refused", &format!("[ERROR {check}]"))
    };
    cluster.apply(coredns("coredns", ":v1.13.1"));
    fails(upgrade.forced().ignoring(&[PLUGINS]), MIGRATION);
    fails(upgrade.ignoring(&[MIGRATION]), PLUGINS);
    upgrade
        .ignoring(&[PLUGINS, MIGRATION])
        .passes_with("coredns_refused");
    let digest = format!("@sha256:{}", "0".repeat(64));
    for reference in [":v1.10.1-eksbuild.1", &digest] {
        cluster.apply(coredns("coredns", reference));
        fails(upgrade, MIGRATION);
    }
    let deployment = cluster.apply(coredns("coredns", &format!(":1.10.1{digest}")));
    upgrade.passes();

    let second = cluster.apply(coredns("second", ":v1.10.1"));
    fails(upgrade, MIGRATION);
    cluster.delete(&second);
    cluster.delete(&deployment);
    fails(upgrade, MIGRATION);
    cluster.apply(coredns("coredns", ":v1.10.1"));
    cluster.patch(&corefile(""), json!({"data": null}));
    fails(upgrade, MIGRATION);
    cluster.delete(&corefile(""));
    fails(upgrade, MIGRATION);
}

fn on_the_corefile(upgrade: Upgrade) {
    let cluster = &upgrade.stage.cluster;
    cluster.apply(corefile("# k8s_gateway a\nlog . \"{remote} {\n\\\" }\""));
    upgrade.passes();
    cluster.apply(corefile("health { lameduck 5s }"));
    upgrade.fails("coredns_refused", "\"errors\" in plugin \"health\"");
    cluster.apply(corefile("k8s_gateway example.com"));
    upgrade.fails("coredns_refused", "k8s_gateway");
    upgrade.ignoring(&[PLUGINS]).passes_with("coredns_refused");
    let own = &table(upgrade.kubeadm.minor)["kubeadm"]["images"]["coredns"];
    cluster.apply(coredns("coredns", &format!(":v{}", text(own))));
    upgrade.passes();
}

/// With all that any table knows in one Corefile, both name the same plugins and options.
fn on_every_entry_of_the_tables(upgrade: Upgrade) {
    let cluster = &upgrade.stage.cluster;
    let newest = table(37);
    let known = items(&newest["corefile_migration"]["steps"])
        .iter()
        .flat_map(|step| items(&step["adds"]))
        .map(text);
    let more = [
        "template",
        "import",
        "hosts 10.0.0.1",
        "hosts ::1",
        "hosts fd00::1",
        "hosts fd00:1:2::3",
    ];
    let blocks = known.chain(more).map(|entry| match entry.split_once(' ') {
        // kubeadm's migration crashes on some entries that have no arguments.
        Some((plugin, option)) => format!("{plugin} a {{\n{option} to a\n}}\n"),
        None => format!("{entry} a\n"),
    });
    cluster.apply(corefile(&blocks.collect::<String>()));
    // Each quotes a plugin, or an option and then its plugin.
    let quoted =
        |sentence: &str| Vec::from_iter(sentence.split('"').skip(1).step_by(2).map(str::to_owned));
    for tag in [":1.7.0", ":v1.11.0"] {
        cluster.apply(coredns("coredns", tag));
        let (outcome, said) = upgrade.ignoring(&[MIGRATION]).run();
        let mut notices: Vec<_> = said.split("is unsupported by").collect();
        notices.pop();
        let notices = notices
            .into_iter()
            .filter_map(|it| it.rsplit(['\n', '[']).next());
        let all: BTreeSet<_> = notices.map(quoted).collect();
        let theirs: BTreeSet<_> = all
            .iter()
            .filter(|it| !all.contains(&it[1..]))
            .cloned()
            .collect();
        let ours = outcome.findings("coredns_refused");
        let ours: BTreeSet<_> = ours.iter().map(|it| quoted(text(&it["message"]))).collect();
        assert_eq!(ours, theirs, "from {tag}, kubeadm said:\n{said}");
    }
}

#[test]
#[ignore = "it installs a third minor, so it runs with THOROUGH=1"]
fn no_flag_gets_kubeadm_over_a_minor() {
    let [_, between, new] = [32, 33, 34].map(|minor| Programs::install(Some(minor)));
    Stage::run(&["--version=1.32"], |stage| {
        const TOO_OLD: &str = "control plane version >= 1.33.0";
        let upgrade = Upgrade::on(stage, &new);
        upgrade.forced().fails("upgrade_skips_minor", TOO_OLD);
        upgrade
            .to(&between.version)
            .forced()
            .fails("kubeadm_version_mismatch", TOO_OLD);
        upgrade.by(&between).to(&between.version).passes();
    });
}

/// Only a given pair of minors removes a given API, so this one is always the same.
#[test]
fn a_resumed_upgrade_passes_and_the_new_server_lacks_what_was_warned_of() {
    const POLICIES: &str = "apis/admissionregistration.k8s.io/v1beta1/validatingadmissionpolicies";
    let (old, new) = (Programs::install(Some(33)), Programs::install(Some(34)));
    let flags = [
        "--version=1.33",
        "--another-version=1.34",
        "--flag=--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    ];
    Stage::run(&flags, |stage| {
        let (cluster, upgrade) = (&stage.cluster, Upgrade::on(stage, &new));
        let status = |server: usize, path: &str| {
            cluster
                .request("GET", &format!("{}/{path}", cluster.servers[server]), None)
                .status
        };
        // Deprecated too, but it stays.
        assert_eq!(
            [0, 1].map(|server| status(server, "api/v1/endpoints")),
            [200, 200]
        );
        upgrade.passes();

        assert_eq!([0, 1].map(|server| status(server, POLICIES)), [200, 404]);
        let (outcome, _) = upgrade.run();
        outcome
            .warned_of("api_removed")
            .mentions("validatingadmissionpolicies")
            .has("server", cluster.url());
        assert_eq!(outcome.findings("api_removed").len(), 1, "{outcome}");

        // From here on kubeadm asks the new server.
        let admin = fs::read_to_string(&cluster.kubeconfig).unwrap();
        stage.write(
            "/etc/kubernetes/admin.conf",
            admin.replace(cluster.url(), &cluster.servers[1]),
        );
        let back = upgrade.by(&old).to(&old.version);
        back.passes_with("upgrade_goes_back");
        back.to("v1.32.3")
            .forced()
            .fails("upgrade_goes_back", "too low");
    });
}
