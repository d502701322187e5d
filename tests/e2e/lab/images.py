"""The images that kubeadm asks for, put together here since no registry is in reach."""

import functools
import hashlib
import json
import subprocess
import tarfile
from pathlib import Path

from testbed import install_conda, install_kubernetes
from testbed.programs import pinned_release

from . import HERE, NEW, OLD
from .debian import cached, contents, image_root

PROGRAMS = HERE / "programs"
BIN = "usr/local/bin"
#: For the tests' own Pods. It has haproxy.
WORKLOAD = "registry.k8s.io/pause:3.10"


@functools.cache
def archive() -> Path:
    """A folder with `images.tar`, in the format of `docker save`."""
    recipe = (image_root().name, [pinned_release(it) for it in (OLD, NEW)], contents(PROGRAMS))
    return cached("archive", recipe, _make)


def _make(folder: Path) -> None:
    parts = folder.parent / "parts"
    parts.mkdir()
    pause = folder.parent / "pause"
    subprocess.run(["cc", "-static", "-o", pause, PROGRAMS / "pause.c"], check=True)
    coredns = install_conda("coredns", ["coredns==1.8.4"]) / "bin/coredns"
    iptables = image_root() / "usr/sbin/xtables-legacy-multi"
    shared = {
        ".": image_root(),
        f"{BIN}/pause": pause,
        f"{BIN}/coredns-1.8": coredns,
        **{f"{BIN}/{name}": PROGRAMS / name for name in ("etcd", "coredns", "Corefile")},
        **{f"{BIN}/iptables{verb}": iptables for verb in ("", "-save", "-restore")},
    }
    base = _layer(parts, shared)
    manifest: list[object] = []
    for reference, programs in _wanted().items():
        name = reference.rpartition("/")[2].partition(":")[0]
        layers = [base]
        if name.startswith("kube-"):
            layers.append(_layer(parts, {f"{BIN}/{name}": programs / name}))
        path = f"PATH=/{BIN}:/usr/sbin:/usr/bin"
        config = {
            "os": "linux",
            "architecture": "amd64",
            # The label keeps two tags of one program from being one image.
            "config": {"Entrypoint": [name], "Env": [path], "Labels": {"of": reference}},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{it}" for it in layers]},
        }
        described = parts / f"{len(manifest)}.json"
        described.write_text(json.dumps(config))
        manifest.append({"RepoTags": [reference], "Config": described.name, "Layers": layers})
    (parts / "manifest.json").write_text(json.dumps(manifest))
    _pack(folder / "images.tar", {part.name: part for part in parts.iterdir()})


def _wanted() -> dict[str, Path]:
    """Each image, with the folder of its release's programs."""
    wanted: dict[str, Path] = {}
    for minor in (OLD, NEW):
        programs = install_kubernetes(minor)
        version = f"--kubernetes-version={pinned_release(minor)}"
        command = [str(programs / "kubeadm"), "config", "images", "list", version]
        wanted |= dict.fromkeys(subprocess.check_output(command, text=True).split(), programs)
    return wanted


def _layer(parts: Path, files: dict[str, Path]) -> str:
    """Gives its digest, which is also its name in `parts`."""
    packed = parts / "layer"
    _pack(packed, files)
    with packed.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    packed.rename(parts / digest)
    return digest


def _pack(path: Path, files: dict[str, Path]) -> None:
    with tarfile.open(path, "w") as packed:
        for name, source in files.items():
            packed.add(source, name)
