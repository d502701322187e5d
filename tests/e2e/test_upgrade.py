"""A real kubeadm upgrade. `make e2e` runs these in order, on the node of e2e.node."""

import json
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from e2e.node import ADDRESS, NAME, NEW, OLD
from testbed import Client, TestbedError, install_kubernetes, wait_for, window
from testbed.api_server import DISCOVERY_REFRESH_SECONDS
from testbed.controller import CHECKOUT, LONGEST_RUN_SECONDS, Controller
from testbed.pki import Identity
from testbed.programs import pinned_release

HERE = Path(__file__).parent
PKI = Path("/etc/kubernetes/pki")
MANIFEST = Path("/etc/kubernetes/manifests/kube-apiserver.yaml")
OLD_VERSION, NEW_VERSION = (f"v{pinned_release(minor)}" for minor in (OLD, NEW))
IGNORED = "--ignore-preflight-errors=CoreDNSUnsupportedPlugins,CoreDNSMigration"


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

    def restart(self):
        """As kubespray has it: change the manifest, and wait for /healthz."""
        mark = f"restart-{time.time_ns()}"
        manifest = yaml.safe_load(MANIFEST.read_text())
        manifest["spec"]["containers"][0]["env"] = [{"name": "E2E", "value": mark}]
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


def test_plain_kubeadm_fails_in_the_stale_window(server):
    server.open_window()
    assert server.client.get("/healthz").ok
    done = kubeadm("upgrade", "apply", "--yes", NEW_VERSION, IGNORED)
    assert done.returncode != 0
    assert "[ERROR CreateJob]" in done.stdout
    assert "paramKind" in done.stdout
    assert server.version() == OLD_VERSION


def test_the_gate_waits_for_a_mirror_pod_that_the_window_refused(server, playbook):
    mirror = f"/api/v1/namespaces/kube-system/pods/kube-apiserver-{NAME}"
    server.open_window()
    assert server.client.request("DELETE", f"{mirror}?gracePeriodSeconds=0").ok
    done = playbook(HERE / "rehearse.yml", admission_ready_rehearse=False)
    assert done.ok
    assert "mirror_pod_missing" in done.output
    assert server.client.get(mirror).ok


def test_the_example_playbook_upgrades_through_the_stale_window(server, playbook):
    server.open_window()
    done = playbook(
        CHECKOUT / "playbooks/kubeadm_upgrade.yml",
        kube_version=NEW_VERSION.removeprefix("v"),
        kubelet_tasks=str(HERE / "kubelet_tasks.yml"),
        new_programs=str(install_kubernetes(NEW)),
    )
    assert done.ok
    assert "policy_param_kind_stale" in done.output.partition("Upgrade the first")[0]
    assert server.version() == NEW_VERSION

    def node():
        return server.read(f"/api/v1/nodes/{NAME}")

    wait_for(
        "the new kubelet", lambda: node()["status"]["nodeInfo"]["kubeletVersion"] == NEW_VERSION
    )
    assert not node()["spec"].get("unschedulable")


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
