"""The node's container runtime and images, kept in the cache. Nothing is installed on the host."""

import hashlib
import io
import json
import subprocess
import tarfile
import tempfile
from pathlib import Path

from testbed import cache_dir, install_kubernetes
from testbed.programs import pinned_release

from . import NEW, OLD

PACKAGES = ("containerd", "runc", "containernetworking-plugins")
COMPONENTS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
PAUSE_TAGS = ("3.10", "3.10.1")
# conda-forge's Go programs are position-independent, so they need the loader and no more.
LOADER = Path("/lib64/ld-linux-x86-64.so.2")


def home() -> Path:
    return cache_dir() / "e2e"


def runtime() -> Path:
    return home() / "runtime"


def images() -> Path:
    return home() / "images"


def prepare() -> None:
    images().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home()) as folder:
        scratch = Path(folder)
        if not runtime().exists():
            _unpack_runtime(scratch)
        pause = scratch / "pause"
        source = Path(__file__).with_name("pause.c")
        subprocess.run(["cc", "-static", "-o", pause, source], check=True)
        programs = {f"pause:{tag}": pause for tag in PAUSE_TAGS}
        for minor in (OLD, NEW):
            for name in COMPONENTS:
                programs[f"{name}:v{pinned_release(minor)}"] = install_kubernetes(minor) / name
        for name, program in programs.items():
            archive = images() / f"{name.replace(':', '_')}.tar"
            if not archive.exists():
                (scratch / "image").write_bytes(_image(f"registry.k8s.io/{name}", program))
                (scratch / "image").rename(archive)


def _unpack_runtime(scratch: Path) -> None:
    subprocess.run(["apt-get", "download", "--quiet", *PACKAGES], cwd=scratch, check=True)
    for package in scratch.glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, scratch / "runtime"], check=True)
    (scratch / "runtime").rename(runtime())


def _image(reference: str, program: Path) -> bytes:
    """A one-layer image, in the format of `docker save`."""
    layer = _tar(
        {f"bin/{program.name}": program.read_bytes(), str(LOADER)[1:]: LOADER.read_bytes()}
    )
    config = {
        "os": "linux",
        "architecture": "amd64",
        # The label keeps two tags of one program from being one image.
        "config": {"Entrypoint": [program.name], "Env": ["PATH=/bin"], "Labels": {"of": reference}},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"RepoTags": [reference], "Config": "config.json", "Layers": ["layer.tar"]}]
    return _tar(
        {
            "manifest.json": json.dumps(manifest).encode(),
            "config.json": json.dumps(config).encode(),
            "layer.tar": layer,
        }
    )


def _tar(files: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()
