"""Writes dist/: the static binaries, the collection, the image, its manifests, and checksums."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import image

from testbed import install_conda

CHECKOUT = Path(__file__).resolve().parents[1]
DIST = CHECKOUT / "dist"
PACKAGE = tomllib.loads((CHECKOUT / "Cargo.toml").read_text())["package"]
RELEASE = f"{PACKAGE['name']}-{PACKAGE['version']}"
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
TARGETS = {machine: f"{machine}-unknown-linux-gnu" for machine in ARCHITECTURES}

# Listed, so that no stray file of the checkout is ever released.
CONTENTS = [
    *("CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "README.md"),
    *("Cargo.lock", "Cargo.toml", "build.rs", "galaxy.yml"),
    *("deploy", "docs", "library", "meta", "playbooks", "plugins", "roles", "src"),
]

# From 2.34, static glibc has its `files` and `dns` lookups built in and needs no NSS module.
TOOLCHAIN = [
    "rust==1.95.0",
    "rust-src==1.95.0",
    "gcc_impl_linux-aarch64==15.2.0",
    "sysroot_linux-aarch64==2.34",
]
# The `plans` check looks up a Plan's time zone in it. The binary needs no other file.
TZDATA, TIME_ZONES = "tzdata==2026c", "share/zoneinfo/tzdata.zi"
RUSTFLAGS = [
    "-Ctarget-feature=+crt-static",
    # Relocations and unwind tables would only make the upload larger.
    "-Crelocation-model=static",
    "-Cforce-unwind-tables=no",
]
NEEDS_STATIC_GLIBC = """
#include <features.h>
_Static_assert(__GLIBC_PREREQ(2, 34), "glibc is older than 2.34");
int main(void) { return 0; }
"""


def check_host() -> None:
    """x86_64 links the host's glibc: conda-forge's needs x86-64-v2, which many VMs lack."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        sys.exit("make dist needs an x86_64 Linux host.")
    if not shutil.which("cc"):
        sys.exit("make dist needs a C compiler named cc.")
    link = ["cc", "-static", "-x", "c", "-o", os.devnull, "-"]
    if subprocess.run(link, input=NEEDS_STATIC_GLIBC, text=True, check=False).returncode:
        sys.exit("make dist needs static glibc 2.34 or newer (libc6-dev, or glibc-static).")


def install(name: str, specs: list[str]) -> Path:
    try:
        return install_conda(name, specs)
    except Exception as error:  # noqa: BLE001 - rattler's errors share no base class
        sys.exit(f"make dist could not install {specs[0]} from conda-forge: {error}")


def build_binaries(toolchain: Path) -> dict[str, Path]:
    """By release name. The standard library is built too, without its backtrace printer."""
    output = Path(os.environ.get("CARGO_TARGET_DIR") or CHECKOUT / "target").absolute() / "dist"
    settings = {
        "PATH": f"{toolchain}{os.pathsep}{os.environ['PATH']}",
        "RUSTC_BOOTSTRAP": "1",  # for the -Z flags; the compiler is pinned
        "RUSTFLAGS": " ".join(RUSTFLAGS),
        "CARGO_PROFILE_RELEASE_TRIM_PATHS": "all",
        "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER": "cc",
        "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER": "aarch64-conda-linux-gnu-gcc",
        "CC_aarch64_unknown_linux_gnu": "aarch64-conda-linux-gnu-gcc",
        "AR_aarch64_unknown_linux_gnu": "aarch64-conda-linux-gnu-ar",
    }
    command = [
        *("cargo", "build", "--release", "--locked", f"--target-dir={output}"),
        *("-Zbuild-std=std,panic_abort", "-Zbuild-std-features=", "-Ztrim-paths"),
        *(f"--target={target}" for target in TARGETS.values()),
    ]
    subprocess.run(command, cwd=CHECKOUT, env=os.environ | settings, check=True)
    return {
        f"admission_ready-linux-{machine}": output / target / "release" / "admission_ready"
        for machine, target in TARGETS.items()
    }


def build_collection(binaries: dict[str, Path]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cp", "-RP", *CONTENTS, folder], cwd=CHECKOUT, check=True)
        copy_into(Path(folder, "bin"), binaries)
        command = ["ansible-galaxy", "collection", "build", f"--output-path={DIST}", folder]
        # Ansible refuses non-blocking stdio, which the caller's may be.
        subprocess.run(command, input="", capture_output=True, text=True, check=True)


def build_image() -> None:
    time_zones = install("tzdata", [TZDATA]) / TIME_ZONES
    binaries = {it: DIST / f"admission_ready-linux-{name}" for name, it in ARCHITECTURES.items()}
    files = {"LICENSE": CHECKOUT / "LICENSE", f"usr/{TIME_ZONES}": time_zones}
    (DIST / f"{RELEASE}-image.tar").write_bytes(image.build(binaries, files, PACKAGE))


def pack_manifests() -> None:
    paths = (it for pattern in ("*.yaml", "*.json") for it in (CHECKOUT / "deploy").rglob(pattern))
    files = {str(path.relative_to(CHECKOUT)): path.read_bytes() for path in paths}
    (DIST / f"{RELEASE}-deploy.tar.gz").write_bytes(image.compressed(image.tar(files)))


def copy_into(folder: Path, files: dict[str, Path]) -> None:
    folder.mkdir()
    for name, source in files.items():
        shutil.copy(source, folder / name)


def write_checksums() -> None:
    lines = [
        f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n"
        for path in sorted(DIST.iterdir())
    ]
    (DIST / "SHA256SUMS").write_text("".join(lines))


def main() -> None:
    check_host()
    binaries = build_binaries(install("cross", TOOLCHAIN) / "bin")
    shutil.rmtree(DIST, ignore_errors=True)
    copy_into(DIST, binaries)
    build_collection(binaries)
    build_image()
    pack_manifests()
    write_checksums()
    for path in sorted(DIST.iterdir()):
        print(f"{path.stat().st_size / 1e6:5.1f} MB  {path.relative_to(CHECKOUT)}")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"make dist: {error.cmd[0]} failed.\n{error.stderr or ''}")
