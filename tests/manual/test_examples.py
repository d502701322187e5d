"""Runs the manual's examples on the demo's cluster. Each must print what its page shows."""

import json
import os
import re
import subprocess
from contextlib import ExitStack

import pytest

from demo import faults
from testbed import ControlPlane
from testbed.controller import CHECKOUT, write_program
from testbed.fixtures import binary
from testbed.objects import drain_stuck

__all__ = ["binary"]

TESTED = "<!-- tested -->\n"
PAGES = [
    page
    for page in (CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md")))
    if TESTED in page.read_text()
]
# A reader would take the feature gate out by hand.
EDITOR = """#!/bin/sh\nsed -i 's/"DevicePluginCDIDevices": true//' "$1"\n"""
UNSTEADY = re.compile(r"127\.0\.0\.1:\d+|\b(\d+m )?[\d.]+[ms]\b|\d+ rounds?")


def steady(text):
    return " ".join(UNSTEADY.sub("X", text).split())


def as_k3s(client):
    """Every node is K3s's, and one gives its kubelet a flag that 1.35 has removed."""
    for node in client.get("/api/v1/nodes").json()["items"]:
        name = node["metadata"]["name"]
        flags = ["--kubelet-arg", "pod-infra-container-image=pause:3.10"] if name == "w1" else []
        annotations = {"k3s.io/node-args": json.dumps(["agent", *flags])}
        client.patch(f"/api/v1/nodes/{name}", {"metadata": {"annotations": annotations}})
        info = {"kubeletVersion": "v1.34.3+k3s1"}
        client.patch(f"/api/v1/nodes/{name}/status", {"status": {"nodeInfo": info}})


def half_upgraded(client):
    """The first node is done, and a budget holds the drain of the second."""
    old = {"status": {"nodeInfo": {"kubeletVersion": "v1.33.4"}}}
    for name in ("w2", "w3"):
        client.patch(f"/api/v1/nodes/{name}/status", old)
    client.patch("/api/v1/nodes/w2", {"spec": {"unschedulable": True}})
    for pod in ("shop/pods/kafka-1", "default/pods/debug"):
        client.request("DELETE", f"/api/v1/namespaces/{pod}?gracePeriodSeconds=0")


@pytest.fixture
def shell(page, binary, tmp_path):
    """Runs a command as the reader of `page` would."""
    with ControlPlane() as plane, ExitStack() as stack:
        faults.plant(plane.client)
        if page.name == "k3s.md":
            as_k3s(plane.client)
        if page.name == "follow.md":
            half_upgraded(plane.client)
            stack.enter_context(drain_stuck(plane.client, "w2"))
        folders = (binary.parent, plane.program("kubectl").parent, os.environ["PATH"])
        environment = {
            "PATH": os.pathsep.join(map(str, folders)),
            "HOME": str(tmp_path),
            "KUBECONFIG": str(plane.kubeconfig),
            "KUBE_EDITOR": str(write_program(tmp_path / "editor", EDITOR)),
        }
        yield lambda command: subprocess.run(
            ["bash", "-c", command],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_command_prints_what_the_page_shows(page, shell, tmp_path):
    for kind, block in re.findall(f"(?s){TESTED}```(\\w+)\n(.*?)```", page.read_text()):
        if kind == "yaml":
            # Its first line is a comment with the file's name.
            (tmp_path / block.split()[1]).write_text(block)
            continue
        for example in re.split(r"(?m)^\$ ", block)[1:]:
            command, _, shown = example.partition("\n")
            run = shell(command)
            # 1 is a verdict. More is bad input, or no such command.
            assert run.returncode <= 1, run.stderr
            printed = run.stdout
            parts = [re.escape(steady(it)) for it in re.split(r"(?m)^ *\.\.\.$", shown)]
            assert re.fullmatch(".*".join(parts), steady(printed)), f"$ {command}\n{printed}"
