"""`make demo`: the stale window on a real API server, and a playbook that waits it out."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

from testbed import Client, ControlPlane, TestbedError

PLAYBOOK = Path(__file__).with_name("playbook.yml")


def narrate(text: str) -> None:
    print("\n" + textwrap.fill(text, 80, initial_indent="==> ", subsequent_indent="    "))


def show(label: str, value: object) -> None:
    print(textwrap.fill(f"    {label + ':':<16}{value}", 80, subsequent_indent=" " * 20))


def show_server(client: Client) -> None:
    for path in ("/healthz", "/readyz"):
        show(path, client.get(path).status)
    job = client.dry_run_job()
    show("a Job", "admitted" if job.ok else f"refused with {job.status}: {job.message}")


def run_playbook(kubeconfig: Path) -> int:
    variables = json.dumps({"kubeconfig": str(kubeconfig)})
    settings = {
        "ANSIBLE_LIBRARY": os.environ["ADMISSION_READY_LIBRARY"],
        "ANSIBLE_REMOTE_TMP": str(kubeconfig.parent / "ansible"),
        "ANSIBLE_LOCALHOST_WARNING": "false",
        "ANSIBLE_INVENTORY_UNPARSED_WARNING": "false",
        "ANSIBLE_CALLBACK_RESULT_FORMAT": "yaml",
    }
    command = ["ansible-playbook", "--extra-vars", variables, str(PLAYBOOK)]
    return subprocess.run(command, env=os.environ | settings, check=False).returncode


def main() -> int:
    narrate("Starting a real etcd and kube-apiserver on loopback. The first run downloads them.")
    with ControlPlane() as plane:
        show("Kubernetes", f"{plane.version} at {plane.servers[0].url}")
        show_server(plane.client)

        narrate(
            "Opening the stale window: the server meets a policy before the CRD of its "
            "parameter, as happens in about one restart in three."
        )
        plane.open_window(at_least=18)
        show_server(plane.client)

        narrate(
            "The server looks healthy, yet `kubeadm upgrade apply` would now try its Job for 15 s "
            "and fail with [ERROR CreateJob]. This playbook waits instead:"
        )
        print("\n" + textwrap.indent(PLAYBOOK.read_text().removeprefix("---\n"), "    "))
        if status := run_playbook(plane.kubeconfig):
            return status

        narrate("The task returned once the server had healed, and it stored nothing.")
        show_server(plane.client)
        for kind, path in (("Jobs", "/apis/batch/v1/jobs"), ("Pods", "/api/v1/pods")):
            show(f"{kind} stored", len(plane.client.get(path).json()["items"]))
    return 0


try:
    sys.exit(main())
except TestbedError as error:
    sys.exit(f"demo: {error}")
