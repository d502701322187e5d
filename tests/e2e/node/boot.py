"""Starts the node's daemons and runs `kubeadm init` at the old version."""

import json
import os
import subprocess
from pathlib import Path
from string import Template

from testbed import TestbedError, install_kubernetes, wait_for
from testbed.programs import pinned_release

from . import ADDRESS, NAME, OLD
from .software import COMPONENTS, home, images, runtime

HERE = Path(__file__).parent
POD_NETWORK = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "plugins": [{"type": "bridge", "ipam": {"type": "host-local", "subnet": "10.99.1.0/24"}}],
}


def boot() -> None:
    print(f"Starting {NAME} at {pinned_release(OLD)}, with logs in {_logs()}", flush=True)
    old = install_kubernetes(OLD)
    os.environ["PATH"] = f"{runtime()}/usr/bin:{runtime()}/usr/sbin:{os.environ['PATH']}"
    os.environ["KUBECONFIG"] = "/etc/kubernetes/admin.conf"
    _start_containerd()
    _spawn("etcd", old / "etcd", "--data-dir=/var/lib/etcd", "--unsafe-no-fsync")
    Path("/usr/bin/kubelet").unlink(missing_ok=True)
    Path("/usr/bin/kubelet").symlink_to(old / "kubelet")
    _spawn("kubelet", "sh", HERE / "kubelet.sh", ADDRESS)
    config = _render("kubeadm.yaml", version=f"v{pinned_release(OLD)}", address=ADDRESS)
    if _spawn("init", old / "kubeadm", "init", f"--config={config}").wait():
        raise TestbedError(f"kubeadm init failed: see {_logs() / 'init.log'}")
    objects = ["serviceaccount/default", *(f"pod/{name}-{NAME}" for name in COMPONENTS)]
    kubectl = old / "kubectl"
    wait_for("the static Pods", lambda: _succeeds(kubectl, "-n", "kube-system", "get", *objects))
    wait_for("the node", lambda: _succeeds(kubectl, "wait", "--for=condition=Ready", "node", NAME))


def _start_containerd() -> None:
    networks = Path("/etc/cni/net.d")
    networks.mkdir(parents=True)
    (networks / "pods.conflist").write_text(json.dumps(POD_NETWORK))
    config = _render("containerd.toml", runtime=runtime())
    _spawn("containerd", "containerd", f"--config={config}")
    wait_for("containerd", lambda: _succeeds("ctr", "version"))
    for archive in images().glob("*.tar"):
        command = ["ctr", "--namespace=k8s.io", "images", "import", str(archive)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def _logs() -> Path:
    (home() / "logs").mkdir(exist_ok=True)
    return home() / "logs"


def _render(name: str, **values: object) -> Path:
    path = Path("/run", name)
    path.write_text(Template((HERE / name).read_text()).substitute(values))
    return path


def _spawn(name: str, *command: str | Path) -> subprocess.Popen[bytes]:
    with (_logs() / f"{name}.log").open("w") as log:
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def _succeeds(*command: str | Path) -> bool:
    return subprocess.run(command, capture_output=True, check=False).returncode == 0
