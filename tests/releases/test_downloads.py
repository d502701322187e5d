"""Downloading a release, from a mirror on loopback that is laid out like the makers' own."""

import hashlib
import io
import json
import shutil
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from testbed import ControlPlane, Options, TestbedError, install_kubernetes, program
from testbed.downloads import ARCHITECTURE, PROGRAMS
from testbed.programs import DEFAULT_MINOR, RELEASES, TABLES, pinned_release

# The mirror offers the pinned programs as a patch that conda-forge does not have.
RELEASE = f"{DEFAULT_MINOR}.99"
ETCD = json.loads((TABLES / f"{DEFAULT_MINOR}.json").read_text())["kubeadm"]["images"]["etcd"]
BIN = f"/kubernetes/v{RELEASE}/bin/linux/{ARCHITECTURE}"
ETCD_NAME = f"etcd-v{ETCD}-linux-{ARCHITECTURE}"
ARCHIVE = f"/etcd/v{ETCD}/{ETCD_NAME}.tar.gz"
SUMS = f"/etcd/v{ETCD}/SHA256SUMS"


class Answer(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if (body := self.server.files.get(self.path)) is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if self.path == self.server.cuts_off else body)

    def log_message(self, *_):
        pass


class Mirror(ThreadingHTTPServer):
    def __init__(self, installed):
        super().__init__(("127.0.0.1", 0), Answer)
        self.installed, self.files, self.asked, self.cuts_off = installed, {}, [], None

    def fill(self, real):
        """Each program that is not in `real` is a few bytes, which keeps a failure quick."""

        def content(name):
            return (self.installed / name).read_bytes() if name in real else name.encode()

        for name in PROGRAMS:
            self.files[f"{BIN}/{name}"] = body = content(name)
            self.files[f"{BIN}/{name}.sha256"] = hashlib.sha256(body).hexdigest().encode()
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=0) as members:
            member, body = tarfile.TarInfo(f"{ETCD_NAME}/etcd"), content("etcd")
            member.size = len(body)
            members.addfile(member, io.BytesIO(body))
        self.files[ARCHIVE] = archive.getvalue()
        checksum = hashlib.sha256(archive.getvalue()).hexdigest()
        sums = f"{'0' * 64}  etcd-v{ETCD}-darwin-arm64.zip\n{checksum}  {ETCD_NAME}.tar.gz\n"
        self.files[SUMS] = sums.encode()


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    with Mirror(install_kubernetes(DEFAULT_MINOR)) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("KUBERNETES_DOWNLOAD_URL", f"{url}/kubernetes/")
        monkeypatch.setenv("ETCD_DOWNLOAD_URL", f"{url}/etcd")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("ADMISSION_READY_CACHE", str(tmp_path))
        monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
    shutil.rmtree(tmp_path)


def refused(reason, cache, release=RELEASE):
    with pytest.raises(TestbedError, match=reason):
        install_kubernetes(release)
    assert [path.name for path in (cache / "downloads").iterdir()] == ["lock"]


def test_a_control_plane_runs_on_a_release_that_is_downloaded_once(mirror, monkeypatch, tmp_path):
    mirror.fill(real=[*PROGRAMS, "etcd"])
    monkeypatch.setenv("KUBERNETES_VERSION", RELEASE)
    with ControlPlane(Options()) as plane:
        assert plane.version == RELEASE
        assert plane.client.get("/readyz").ok
    folder = program("kubectl").parent
    assert folder.is_relative_to(tmp_path)
    assert {path.name for path in folder.iterdir()} == {*PROGRAMS, "etcd"}
    assert sorted(mirror.asked) == sorted(mirror.files)


@pytest.mark.parametrize("path", [f"{BIN}/kubectl", ARCHIVE])
def test_a_changed_file_is_refused(mirror, tmp_path, path):
    mirror.fill(real=["kubeadm"])
    mirror.files[path] += b"!"
    refused(f"{path} is cut off or changed", tmp_path)


@pytest.mark.parametrize(
    ("path", "content"),
    [(f"{BIN}/kubeadm.sha256", b"<html>Log in</html>"), (SUMS, b"0" * 64 + b"  other.tar.gz\n")],
)
def test_a_file_without_a_checksum_is_refused(mirror, tmp_path, path, content):
    mirror.fill(real=["kubeadm"])
    mirror.files[path] = content
    refused(f"{path} holds no checksum", tmp_path)


def test_a_missing_release_is_named(mirror, tmp_path):
    mirror.fill(real=[])
    refused(r"cannot download .*/v1\.36\.98/.*404", tmp_path, "1.36.98")


def test_a_cut_off_file_leaves_nothing_and_the_next_try_works(mirror, tmp_path):
    mirror.fill(real=["kubeadm"])
    mirror.cuts_off = f"{BIN}/kubelet"
    refused("kubelet is cut off", tmp_path)
    mirror.cuts_off = None
    # What a killed download leaves.
    (tmp_path / f"downloads/kubernetes-{RELEASE}.partial").mkdir()
    assert (install_kubernetes(RELEASE) / "kubelet").read_bytes() == b"kubelet"


def test_a_minor_stands_for_its_pinned_release_or_that_of_its_table():
    assert pinned_release("1.33") == RELEASES["1.33"]
    assert pinned_release("1.36") == json.loads((TABLES / "1.36.json").read_text())["version"]
    assert pinned_release("v1.36.2") == "1.36.2"
    for version in ("1.99", "latest", "1.36.2/.."):
        with pytest.raises(TestbedError, match="name a release"):
            pinned_release(version)
