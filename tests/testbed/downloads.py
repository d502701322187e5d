"""Takes any released Kubernetes, and the etcd that its kubeadm installs, from their makers."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import urllib.request
from http.client import HTTPException
from pathlib import Path

from .errors import TestbedError

PROGRAMS = (
    "kubeadm",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubelet",
    "kube-proxy",
    "kubectl",
)
# Each variable names a mirror to use instead.
SOURCES = {
    "KUBERNETES_DOWNLOAD_URL": "https://dl.k8s.io/release",
    "ETCD_DOWNLOAD_URL": "https://github.com/etcd-io/etcd/releases/download",
}
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())


def download_release(release: str, folder: Path) -> None:
    """Make `folder`, with every program of `release` and etcd in it, or leave nothing."""
    partial = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    try:
        source = f"{_source('KUBERNETES_DOWNLOAD_URL')}/v{release}/bin/linux/{ARCHITECTURE}"
        for name in PROGRAMS:
            _download(f"{source}/{name}", f"{source}/{name}.sha256", partial / name)
            (partial / name).chmod(0o755)
        _download_etcd(_etcd_version(partial / "kubeadm", release), partial / "etcd")
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _source(variable: str) -> str:
    return (os.environ.get(variable) or SOURCES[variable]).rstrip("/")


def _etcd_version(kubeadm: Path, release: str) -> str:
    isolated = [sys.executable, "-m", "testbed.isolate", "--", str(kubeadm)]
    listing = ["config", "images", "list", f"--kubernetes-version={release}"]
    done = subprocess.run([*isolated, *listing], capture_output=True, text=True, check=False)
    if not (image := re.search(r"/etcd:v?([\d.]+)", done.stdout)):
        raise TestbedError(f"kubeadm {release} names no etcd: {done.stderr.strip()}")
    return image[1]


def _download_etcd(version: str, path: Path) -> None:
    source = f"{_source('ETCD_DOWNLOAD_URL')}/v{version}"
    name = f"etcd-v{version}-linux-{ARCHITECTURE}"
    archive = path.with_name(f"{name}.tar.gz")
    _download(f"{source}/{archive.name}", f"{source}/SHA256SUMS", archive)
    with tarfile.open(archive) as members:
        member = next((each for each in members if each.name == f"{name}/etcd"), None)
        if not (content := member and members.extractfile(member)):
            raise TestbedError(f"{source}/{archive.name} holds no etcd")
        path.write_bytes(content.read())
    path.chmod(0o755)
    archive.unlink()


def _download(url: str, checksums: str, path: Path) -> None:
    """`checksums` holds a bare SHA-256, or lines as `sha256sum` writes them."""
    _fetch(checksums, path)
    line = rf"(?m)^([0-9a-f]{{64}})(?: [ *]{re.escape(path.name)})?$"
    if not (published := re.search(line, path.read_text(errors="replace"))):
        raise TestbedError(f"{checksums} holds no checksum of {path.name}")
    _fetch(url, path)
    with path.open("rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()
    if found != published[1]:
        raise TestbedError(f"{url} is cut off or changed: its SHA-256 is not that in {checksums}")


def _fetch(url: str, path: Path) -> None:
    try:
        with urllib.request.urlopen(url, timeout=60) as answer, path.open("wb") as file:
            shutil.copyfileobj(answer, file)
    except (OSError, HTTPException, ValueError) as error:
        raise TestbedError(f"cannot download {url}: {error}") from error
