"""Builds the node at the old version, runs a command on it with the new kubeadm, and removes it."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from testbed import TestbedError, install_kubernetes

from . import NEW, boot, host, isolation, software


def _inside(state: Path, command: list[str]) -> int:
    isolation.become_init()
    isolation.isolate(state)
    boot.boot()
    path = f"{install_kubernetes(NEW)}:{os.environ['PATH']}"
    return subprocess.run(command, env={**os.environ, "PATH": path}, check=False).returncode


def main() -> int:
    parser = argparse.ArgumentParser(prog="e2e.node", description=__doc__)
    parser.add_argument("--check-host", action="store_true", help="only say if this host will do")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    if arguments.inside:
        return _inside(arguments.inside, arguments.command)
    host.require_suitable()
    if arguments.check_host:
        return 0
    software.prepare()
    return host.run_in_namespaces(arguments.command or ["bash"])


try:
    sys.exit(main())
except (TestbedError, subprocess.CalledProcessError) as error:
    sys.exit(f"e2e: {error}")
