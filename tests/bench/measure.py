"""The time and peak memory of one run of a program."""

import ctypes
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from testbed import ControlPlane

MODULE = Path(__file__).parents[2] / "library" / "admission_ready"
PR_SET_CHILD_SUBREAPER = 36
# A child of Python would count Python's memory as its own peak. So a small shell forks it, and
# leaves it to us as an orphan that starts when its input ends.
LAUNCHER = 'exec 3<&0; { read -r _ <&3; exec "$@" >&2 %s; } & echo $!'

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Run:
    """A finished run. `ended` is on the monotonic clock."""

    seconds: float
    ended: float
    megabytes: float
    processor_seconds: float
    succeeded: bool
    output: str

    def result(self) -> dict[str, Any]:
        """The module's result."""
        result: dict[str, Any] = json.loads(self.output)
        return result


def run(plane: ControlPlane, command: Command, *, quiet: bool = False) -> Run:
    """Run `command` against the control plane. `quiet` keeps only its errors."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with (
        tempfile.TemporaryFile("w+") as output,
        subprocess.Popen(
            ["/bin/sh", "-c", LAUNCHER % (">/dev/null" if quiet else ""), "launcher", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
            env={"HOME": plane.folder, "KUBECONFIG": plane.kubeconfig},
        ) as launcher,
    ):
        if not (launcher.stdin and launcher.stdout):
            raise RuntimeError("the launcher has no pipes")
        pid = int(launcher.stdout.readline())
        launcher.wait()
        started = time.monotonic()
        launcher.stdin.close()
        _, status, usage = os.wait4(pid, 0)
        ended = time.monotonic()
        output.seek(0)
        megabytes = usage.ru_maxrss * 1024 / 1e6
        processor = usage.ru_utime + usage.ru_stime
        return Run(ended - started, ended, megabytes, processor, status == 0, output.read())


def module(plane: ControlPlane, *, ready: bool = True, **options: object) -> Run:
    """Run the module as Ansible does. A run with the wrong verdict is no measurement."""
    arguments = plane.folder / "arguments.json"
    arguments.write_text(json.dumps({"kubeconfig": str(plane.kubeconfig), **options}))
    done = run(plane, [MODULE, arguments])
    if (done.result()["verdict"] != "blocked") != ready:
        raise RuntimeError(f"the module's verdict is wrong: {done.output}")
    return done


def kubectl(plane: ControlPlane, arguments: str, *, may_fail: bool = False) -> Run:
    """Run kubectl, whose discovery cache is kept between runs."""
    done = run(plane, [plane.program("kubectl"), *arguments.split()], quiet=True)
    if not (done.succeeded or may_fail):
        raise RuntimeError(f"kubectl {arguments} failed: {done.output}")
    return done


def in_turns(turns: int, *programs: Callable[[], Run]) -> list[list[Run]]:
    """The runs of each program. They alternate, so a change in the machine's load meets all."""
    runs = [[program() for program in programs] for _ in range(turns)]
    return [list(column) for column in zip(*runs, strict=True)]


def median_seconds(runs: Sequence[Run]) -> float:
    """The median wall time."""
    return statistics.median(one.seconds for one in runs)


def peak_megabytes(runs: Sequence[Run]) -> float:
    """The highest resident size of any run."""
    return max(one.megabytes for one in runs)
