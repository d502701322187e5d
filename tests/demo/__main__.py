"""`make demo`: on a real API server, the gate in the stale window, and then a survey."""

import subprocess
import sys
import textwrap
from pathlib import Path

from testbed import Client, ControlPlane, TestbedError
from testbed.controller import CHECKOUT, LIBRARY, Controller, Run

from . import faults

REPORT = CHECKOUT / "target" / "demo" / "report.html"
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


def run_playbook(plane: ControlPlane) -> Run:
    controller = Controller(plane.folder / "controller")
    controller.environment |= {
        "ANSIBLE_LIBRARY": str(LIBRARY),
        "ANSIBLE_CALLBACK_RESULT_FORMAT": "yaml",
    }
    localhost = {"ansible_connection": "local", "kubeconfig": str(plane.kubeconfig)}
    return controller.playbook({"all": {"hosts": {"localhost": localhost}}}, PLAYBOOK)


def survey(plane: ControlPlane) -> bool:
    """Whether it found the cluster not ready, as it must."""
    flags = ["check", "--to", f"1.{int(plane.version.split('.')[1]) + 1}", "--serial", "2"]
    command = [str(LIBRARY / "admission_ready"), *flags, f"--kubeconfig={plane.kubeconfig}"]
    print("\n$ admission_ready", *flags)
    shown = subprocess.run(command, stderr=subprocess.DEVNULL, check=False)
    REPORT.parent.mkdir(parents=True, exist_ok=True)
    with REPORT.open("w") as report:
        saved = subprocess.run([*command, "--output=html"], stdout=report, check=False)
    return shown.returncode == saved.returncode == 1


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
        if not run_playbook(plane).ok:
            return 1

        narrate("The task returned once the server had healed, and it stored nothing.")
        show_server(plane.client)
        for kind, path in (("Jobs", "/apis/batch/v1/jobs"), ("Pods", "/api/v1/pods")):
            show(f"{kind} stored", len(plane.client.get(path).json()["items"]))

        narrate("Now the week before an upgrade: three workers, a few planted faults, a survey.")
        plane.close_window()
        faults.plant(plane.client)
        if not survey(plane):
            return 1
        narrate("The same for the change ticket, from --output html:")
        print(f"    {REPORT}")
    return 0


try:
    sys.exit(main())
except TestbedError as error:
    sys.exit(f"demo: {error}")
