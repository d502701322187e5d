"""Finds or builds, on the controller, the admission_ready binary for a platform."""

import fcntl
import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from ansible.utils.display import Display

PROGRAM = "admission_ready"
COLLECTION = Path(__file__).parents[2]
# Ansible may run on Python 3.10, which has no tomllib.
VERSION: str = re.findall(r'(?m)^version = "(.+)"', (COLLECTION / "Cargo.toml").read_text("utf-8"))[
    0
]
CARGO_INSTALL = ["install", "--locked", "--path", str(COLLECTION)]
INSTALL_RELEASE = (
    "The release tarball holds static binaries. In a checkout of the project, on x86_64 Linux, "
    "`make dist` writes it; install it with "
    f"`ansible-galaxy collection install --force dist/k8s_upgrade-preflight-{VERSION}.tar.gz`."
)


class CannotRun(Exception):
    """The module cannot start; the text gives the cause and the way out."""


class Platform(NamedTuple):
    system: str
    machine: str

    @classmethod
    def from_uname(cls, system: str, machine: str) -> "Platform":
        aliases = {"amd64": "x86_64", "arm64": "aarch64"}
        return cls(system.lower(), aliases.get(machine, machine))

    def __str__(self) -> str:
        return f"{self.system}-{self.machine}"


RELEASED = (Platform("linux", "x86_64"), Platform("linux", "aarch64"))


def binary_for(target: Platform) -> Path:
    """The release's own binary, else one from `cargo install`, else one built here."""
    bundled = COLLECTION / "bin" / f"{PROGRAM}-{target}"
    if bundled.is_file():
        return bundled
    controller = Platform.from_uname(platform.system(), platform.machine())
    if target == controller:
        return installed() or built()
    if target in RELEASED:
        raise CannotRun(
            f"The collection was installed from source, and a binary built on this {controller} "
            f"controller cannot run on the {target} target. {INSTALL_RELEASE}"
        )
    raise CannotRun(
        f"{PROGRAM} has no binary for {target}, only for {' and '.join(map(str, RELEASED))}. "
        "It needs nothing but a kubeconfig, so run the task on another host with `delegate_to`."
    )


def installed() -> Path | None:
    """A binary of another version is passed over: its options may differ from the role's."""
    for folder in program_folders():
        if binary := shutil.which(PROGRAM, path=folder):
            found = version_of(binary)
            if found == VERSION:
                return Path(binary).absolute()
            Display().warning(f"Not using {binary}: its version is {found}, not {VERSION}.")
    return None


def program_folders() -> list[str]:
    """Cargo's own folder is often missing from PATH in cron and CI jobs."""
    cargo_home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    return [*os.get_exec_path(), str(cargo_home / "bin")]


def version_of(binary: str) -> str:
    try:
        return subprocess.check_output([binary, "--version"], text=True, timeout=30).split()[-1]
    except (OSError, subprocess.SubprocessError, IndexError):
        return "unknown"


def built() -> Path:
    """Builds once for each state of the source; other forks wait at the lock."""
    root = cache() / "builds" / f"{VERSION}-{source_digest()}"
    binary = root / "bin" / PROGRAM
    if binary.is_file():
        return binary
    command = shlex.join(["cargo", *CARGO_INSTALL])
    cargo = shutil.which("cargo", path=os.pathsep.join(program_folders()))
    if cargo is None:
        raise CannotRun(
            f"The collection was installed from source, and the controller has neither {PROGRAM} "
            f"{VERSION} nor cargo to build it. Install Rust there and run `{command}`. "
            f"{INSTALL_RELEASE}"
        )
    try:
        root.mkdir(parents=True, exist_ok=True)
        with (root / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not binary.is_file():
                build(cargo, root)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = "\n".join(str(getattr(error, "stderr", error)).splitlines()[-15:])
        raise CannotRun(
            f"Building {PROGRAM} on the controller failed. By hand: `{command}`.\n{cause}"
        ) from error
    return binary


def build(cargo: str, root: Path) -> None:
    Display().display(f"Building {PROGRAM} {VERSION} with cargo, once, into {root}: a few minutes.")
    command = [cargo, *CARGO_INSTALL, "--root", str(root)]
    environment = dict(os.environ)
    if links_statically():
        # Naming the target keeps the flag away from procedural macros, which cannot be static.
        command += ["--target", "host-tuple"]
        environment["RUSTFLAGS"] = f"{os.environ.get('RUSTFLAGS', '')} -Ctarget-feature=+crt-static"
    with tempfile.TemporaryDirectory(dir=root) as scratch:
        environment.setdefault("CARGO_TARGET_DIR", scratch)
        subprocess.run(command, env=environment, check=True, capture_output=True, text=True)


def links_statically() -> bool:
    """A static binary runs on any target, but before 2.34 static glibc loads NSS modules."""
    library, version = platform.libc_ver()
    if library != "glibc" or [int(part) for part in version.split(".")[:2]] < [2, 34]:
        return False
    return Path(subprocess.getoutput("cc -print-file-name=libc.a")).is_file()


def source_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted([*COLLECTION.glob("Cargo.*"), *COLLECTION.glob("src/**/*.*")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def cache() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("ADMISSION_READY_CACHE") or caches / PROGRAM).absolute()
