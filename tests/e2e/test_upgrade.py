"""A real kubeadm upgrade. `make e2e` runs these in order, on the node of e2e.node."""

import json
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from e2e.node import ADDRESS, NAME, NEW, OLD
from testbed import Client, TestbedError, install_kubernetes, wait_for, window
from testbed.api_server import DISCOVERY_REFRESH_SECONDS
from testbed.controller import CHECKOUT, LONGEST_RUN_SECONDS, Controller
from testbed.objects import patched
from testbed.pki import Identity
from testbed.programs import pinned_release

HERE = Path(__file__).parent
PKI = Path("/etc/kubernetes/pki")
MANIFEST = Path("/etc/kubernetes/manifests/kube-apiserver.yaml")
OLD_VERSION, NEW_VERSION = (f"v{pinned_release(minor)}" for minor in (OLD, NEW))
COREDNS_CHECKS = ["CoreDNSUnsupportedPlugins", "CoreDNSMigration"]
IGNORED = f"--ignore-preflight-errors={','.join(COREDNS_CHECKS)}"
MIRROR = f"/api/v1/namespaces/kube-system/pods/kube-apiserver-{NAME}"
KUBEADM_CONFIG = "/api/v1/namespaces/kube-system/configmaps/kubeadm-config"
REMOVED_GATE = "DevicePluginCDIDevices"


class NodeServer:
    """The node's API server, in the shape that testbed.window needs."""

    def __init__(self):
        files = (PKI / f"apiserver-kubelet-client.{part}" for part in ("crt", "key"))
        self.client = Client(ADDRESS, 6443, PKI / "ca.crt", Identity("admin", *files))
        self._refreshed = None

    def read(self, path):
        """Waits for an answer, since a new kubelet restarts the server when it likes."""
        return wait_for(path, lambda: (answer := self.client.get(path)).ok and answer.json())

    def version(self):
        return self.read("/version")["gitVersion"]

    def seconds_to_refresh(self):
        return (self._refreshed - time.monotonic()) % DISCOVERY_REFRESH_SECONDS

    def open_window(self):
        """For longer than kubeadm tries. A first window's end tells when the server refreshes."""
        if self._refreshed is None:
            self._refreshed = time.monotonic() + DISCOVERY_REFRESH_SECONDS / 2
            with suppress(TestbedError):
                self._open(at_least=0)
            wait_for("the first window to close", lambda: self.client.dry_run_job().ok)
            self._refreshed = time.monotonic()
        self._open(at_least=23)

    def run_as(self, command):
        """Restarts it with `command`, and waits until its mirror Pod shows that too."""
        self.restart(command=command)

        def shown():
            pod = self.read(MIRROR)
            states = pod["status"].get("containerStatuses", [{}])
            return pod["spec"]["containers"][0]["command"] == command and states[0].get("ready")

        wait_for("the mirror Pod of that command", shown, 300)

    def restart(self, **changes):
        """As kubespray has it: change the manifest, and wait for /healthz."""
        mark = f"restart-{time.time_ns()}"
        manifest = yaml.safe_load(MANIFEST.read_text())
        manifest["spec"]["containers"][0] |= {"env": [{"name": "E2E", "value": mark}], **changes}
        MANIFEST.write_text(yaml.safe_dump(manifest))
        wait_for("the API server of that manifest", lambda: runs_with(mark), 300)
        wait_for("/healthz", lambda: self.client.get("/healthz").ok)
        self._refreshed = None

    def _open(self, at_least):
        window.open_window([self], f"w{time.time_ns()}.example.com", ["pods"], at_least)


def runs_with(mark):
    """Whether a process of the node has `mark` in its environment."""
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if mark.encode() in environment.read_bytes():
                return True
    return False


def api_server_logged(text):
    for log in Path("/var/log/pods").glob("kube-system_kube-apiserver-*/*/*.log"):
        with suppress(OSError):
            if text.encode() in log.read_bytes():
                return True
    return False


@pytest.fixture(scope="module")
def server():
    if socket.gethostname() != NAME or [n for _, n in socket.if_nameindex()][1:2] != ["node0"]:
        pytest.exit("These tests upgrade the machine that they run on: use `make e2e`.")
    return NodeServer()


@pytest.fixture
def playbook(tmp_path):
    controller = Controller(tmp_path)
    controller.environment |= {
        "ANSIBLE_LIBRARY": str(CHECKOUT / "library"),
        "ANSIBLE_ROLES_PATH": str(CHECKOUT / "roles"),
    }

    def run(path, **variables):
        return controller.playbook(HERE / "inventory.yml", "-e", json.dumps(variables), path)

    return run


def kubeadm(*arguments):
    done = subprocess.run(
        ["kubeadm", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
        timeout=LONGEST_RUN_SECONDS,
    )
    print(done.stdout)
    return done


@pytest.fixture
def removed_gate(server, playbook):
    """The API server runs with a gate that the new version lacks, and kubeadm has it stored."""
    stored = server.read(KUBEADM_CONFIG)["data"]
    cluster = yaml.safe_load(stored["ClusterConfiguration"])
    gates = f"{REMOVED_GATE}=true"
    cluster["apiServer"] = {"extraArgs": [{"name": "feature-gates", "value": gates}]}
    change = {"data": {"ClusterConfiguration": yaml.safe_dump(cluster)}}
    command = yaml.safe_load(MANIFEST.read_text())["spec"]["containers"][0]["command"]
    with patched(server.client, KUBEADM_CONFIG, change, {"data": stored}):
        try:
            server.run_as([*command, f"--feature-gates={gates}"])
            yield
        finally:
            server.run_as(command)
    # The outages have cost the controller-manager and the scheduler their leases.
    assert playbook(HERE / "rehearse.yml", admission_ready_rehearse=False).ok


def test_before_upgrade_finds_no_blocker_on_the_stock_node(server, playbook):
    assert server.version() == OLD_VERSION
    assert playbook(HERE / "before_upgrade.yml", kube_version=NEW_VERSION).ok


@pytest.mark.usefixtures("removed_gate")
def test_a_removed_gate_is_met_before_kubeadm_replaces_the_api_server(playbook, tmp_path):
    def files():
        return {
            path: path.read_bytes() for path in MANIFEST.parents[1].rglob("*") if path.is_file()
        }

    before = files()
    stopped = playbook(CHECKOUT / "playbooks/kubeadm_upgrade.yml", kube_version=NEW_VERSION)
    assert not stopped.ok
    assert "blocker feature_gate_refused" in stopped.output
    assert REMOVED_GATE in stopped.output
    assert "Upgrade the first control-plane node" not in stopped.output
    assert files() == before

    impatient = {
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "UpgradeConfiguration",
        # The restart for the gate may still keep the Job from running, which is not the point here.
        "apply": {
            "ignorePreflightErrors": [*COREDNS_CHECKS, "CreateJob"],
            "certificateRenewal": False,
        },
        # The old server may take 30 s to end, and the new one starts only then.
        "timeouts": {"upgradeManifests": "45s"},
    }
    config = tmp_path / "upgrade.yaml"
    config.write_text(yaml.safe_dump(impatient))
    with ThreadPoolExecutor() as pool:
        plain = pool.submit(kubeadm, "upgrade", "apply", "-y", NEW_VERSION, f"--config={config}")
        # The kubelet removes that log after the rollback.
        refusal = f"unrecognized feature gate: {REMOVED_GATE}"
        wait_for("the new API server to refuse the gate", lambda: api_server_logged(refusal), 180)
    assert plain.result().returncode != 0
    assert f'new manifest to "{MANIFEST}"' in plain.result().stdout
    assert MANIFEST.read_bytes() == before[MANIFEST]


def test_plain_kubeadm_fails_in_the_stale_window(server):
    server.open_window()
    assert server.client.get("/healthz").ok
    done = kubeadm("upgrade", "apply", "--yes", NEW_VERSION, IGNORED)
    assert done.returncode != 0
    assert "[ERROR CreateJob]" in done.stdout
    assert "paramKind" in done.stdout
    assert server.version() == OLD_VERSION


def test_the_gate_waits_for_a_mirror_pod_that_the_window_refused(server, playbook):
    server.open_window()
    assert server.client.request("DELETE", f"{MIRROR}?gracePeriodSeconds=0").ok
    done = playbook(HERE / "rehearse.yml", admission_ready_rehearse=False)
    assert done.ok
    assert "mirror_pod_missing" in done.output
    assert server.client.get(MIRROR).ok


def test_the_example_playbook_upgrades_through_the_stale_window(server, playbook, tmp_path):
    server.open_window()
    done = playbook(
        CHECKOUT / "playbooks/kubeadm_upgrade.yml",
        kube_version=NEW_VERSION.removeprefix("v"),
        kubelet_tasks=str(HERE / "kubelet_tasks.yml"),
        new_programs=str(install_kubernetes(NEW)),
        reports=str(tmp_path),
    )
    assert done.ok
    assert "policy_param_kind_stale" in done.output.partition("Upgrade the first")[0]
    assert server.version() == NEW_VERSION
    node = server.read(f"/api/v1/nodes/{NAME}")
    assert node["status"]["nodeInfo"]["kubeletVersion"] == NEW_VERSION
    assert not node["spec"].get("unschedulable")

    midway = json.loads((tmp_path / "midway.json").read_text())
    assert f"not_upgraded: The kubelet of Node {NAME} is at {OLD_VERSION}" in str(
        midway["blockers"]
    )
    assert "The API server" not in str(midway["blockers"])
    assert "after_upgrade stopped the play" in done.output
    assert "| kubeadm | passed |" in (tmp_path / "upgrade.md").read_text()
    assert "| upgraded | passed |" in (tmp_path / "upgrade.after_upgrade.md").read_text()


@pytest.mark.parametrize("restart", range(1, 6))
def test_the_rehearsed_preflight_passes_after_a_restart(server, playbook, restart):
    server.restart()
    done = playbook(HERE / "rehearse.yml")
    assert done.ok
    assert "kubeadm's preflight passed" in done.output
    preflight = kubeadm("upgrade", "apply", "phase", "preflight", "-y", NEW_VERSION, IGNORED)
    assert preflight.returncode == 0
    # With no schedulable node, kubeadm only warns that it skips the Job.
    assert "CreateJob" not in preflight.stdout
