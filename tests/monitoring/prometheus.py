"""Debian's Prometheus, unpacked into the cache. Nothing is installed on the host."""

import fcntl
import functools
import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlencode

from testbed import TestbedError, cache_dir, wait_for
from testbed.client import Json
from testbed.deployed import DEPLOY
from testbed.exporter import get
from testbed.sandbox import Sandbox

RULES = DEPLOY / "prometheus/alerts.yaml"


@functools.cache
def program(name: str) -> Path:
    """`prometheus` or `promtool`. A host without apt must have them on its PATH."""
    if not shutil.which("apt-get"):
        if found := shutil.which(name):
            return Path(found)
        raise TestbedError(f"this host has neither apt-get nor {name}")
    folder = cache_dir() / "prometheus"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                _unpack(Path(scratch)).rename(folder)
    return folder / name


def _unpack(scratch: Path) -> Path:
    """apt gets lists of its own, since the host's may be missing or stale, and are root's."""
    (scratch / "lists/partial").mkdir(parents=True)
    options = [f"Dir::State::Lists={scratch}/lists", f"Dir::Cache={scratch}", "APT::Sandbox::User="]
    apt = ["apt-get", "-qq", *(f"--option={it}" for it in options)]
    # A source that fails need not be the one that has Prometheus.
    subprocess.run([*apt, "update"], check=False)
    programs = scratch / "usr/bin"
    # From Debian 13, promtool is a package of its own.
    for name in ("prometheus", "promtool"):
        if not (programs / name).exists():
            subprocess.run([*apt, "download", name], cwd=scratch, check=True)
            [package] = scratch.glob(f"{name}_*.deb")
            subprocess.run(["dpkg-deb", "--extract", package, scratch], check=True)
    return programs


def promtool(*arguments: str | Path, stdin: str = "") -> None:
    """Fails on any complaint."""
    subprocess.run([program("promtool"), *arguments], input=stdin, text=True, check=True)


class Prometheus:
    """Scrapes `target`, and evaluates the shipped rules as they are, twice a second."""

    def __init__(self, sandbox: Sandbox, target: str) -> None:
        self._address = f"127.0.0.1:{sandbox.reserve_port()}"
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": [str(RULES)],
            "scrape_configs": [{"job_name": "any", "static_configs": [{"targets": [target]}]}],
        }
        path = sandbox.folder / "prometheus.json"
        path.write_text(json.dumps(config))
        flags = [
            f"--config.file={path}",
            f"--storage.tsdb.path={sandbox.folder / 'series'}",
            f"--web.listen-address={self._address}",
        ]
        self._process = sandbox.spawn("prometheus", [program("prometheus"), *flags])
        wait_for("Prometheus", self._is_ready)

    def query(self, expression: str) -> list[Json]:
        """The series that it gives now. Fails if it is no PromQL."""
        return list(self._data(f"query?{urlencode({'query': expression})}")["result"])

    def firing(self) -> dict[str, Json]:
        """Each firing alert's annotations, by its name."""
        alerts = (it for it in self._data("alerts")["alerts"] if it["state"] == "firing")
        return {it["labels"]["alertname"]: it["annotations"] for it in alerts}

    def _data(self, path: str) -> Json:
        answer = get(self._address, f"/api/v1/{path}")
        if not answer.ok:
            raise TestbedError(f"Prometheus answered {path} with {answer.status}: {answer.text}")
        return dict(answer.json()["data"])

    def _is_ready(self) -> bool:
        self._process.require_running()
        return get(self._address, "/-/ready").ok
