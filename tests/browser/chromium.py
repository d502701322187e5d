"""Starts Chromium: the one on PATH, or else Debian's, which is unpacked into the cache."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from testbed import TestbedError, cache_dir

NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
FLAGS = ["--disable-gpu", "--disable-quic", "--font-render-hinting=none"]


def unpack(package: str) -> Path:
    """A folder with a Debian package and what the host lacks for it. It needs no root."""
    root = cache_dir() / "debian" / package
    root.parent.mkdir(parents=True, exist_ok=True)
    with (root.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
                for archive in _download(package, Path(scratch)):
                    subprocess.run(["dpkg-deb", "-x", archive, f"{scratch}/root"], check=True)
                Path(scratch, "root").rename(root)
    return root


def _download(package: str, folder: Path) -> list[Path]:
    for name in ("lists", "archives"):
        (folder / name / "partial").mkdir(parents=True)
    settings = (f"Dir::State::Lists={folder}/lists", f"Dir::Cache={folder}", "Debug::NoLocking=1")
    apt = ["apt-get", "-qq", *(f"-o{it}" for it in settings)]
    fetch = ["install", "--download-only", "--reinstall", "--no-install-recommends", package]
    try:
        for step in (["update"], fetch):
            subprocess.run([*apt, *step], check=True, capture_output=True, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        why = getattr(error, "stderr", error)
        raise TestbedError(f"apt could not fetch {package}, so install it: {why}") from error
    return sorted(folder.glob("archives/*.deb"))


@contextmanager
def launch(fonts: Path | None = None) -> Iterator[Browser]:
    """`fonts` is an unpacked package, whose fonts it has besides the host's."""
    environment = {"XDG_DATA_HOME": f"{fonts}/usr/share"} if fonts else {}
    program = next(filter(None, map(shutil.which, NAMES)), None)
    if not program:
        root = unpack(NAMES[0])
        program = f"{root}/usr/lib/chromium/{NAMES[0]}"
        folders = {str(it.parent) for it in root.rglob("*.so*")}
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(sorted(folders))
        if (root / "etc/fonts/fonts.conf").exists():
            environment["FONTCONFIG_PATH"] = f"{root}/etc/fonts"
            environment.setdefault("XDG_DATA_HOME", f"{root}/usr/share")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=program, args=FLAGS, env={**os.environ, **environment}
        )
        yield browser
        browser.close()
