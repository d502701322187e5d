"""Drives a control plane from another process: one JSON object a line, each way.

A request is `{"command": NAME, ...arguments}`; the reply is `{"ok": VALUE}` or `{"error": TEXT}`.
"""

import json
from collections.abc import Callable
from typing import Any

from .client import Json
from .control_plane import ControlPlane
from .errors import TestbedError


def _probe(plane: ControlPlane, server: int = 0) -> Json:
    client = plane.servers[server].client
    job = client.dry_run_job()
    return {
        "healthz": client.get("/healthz").status,
        "readyz": client.get("/readyz").status,
        "admitted": job.ok,
        "message": job.message,
    }


COMMANDS: dict[str, Callable[..., Any]] = {
    "describe": ControlPlane.describe,
    "probe": _probe,
    "open-window": ControlPlane.open_window,
    "close-window": ControlPlane.close_window,
    "start": lambda plane, server=0, wait=True: plane.servers[server].start(wait=wait),
    "restart": lambda plane, server=0, wait=True: plane.servers[server].restart(wait=wait),
    "stop": lambda plane, server=0: plane.servers[server].stop(),
    "kill": lambda plane, server=0: plane.servers[server].kill(),
    "stop-etcd": ControlPlane.stop_etcd,
    "start-etcd": ControlPlane.start_etcd,
    "kubeconfig": lambda plane, user, groups=(): str(plane.kubeconfig_for(user, groups)),
    "program": lambda plane, name: str(plane.program(name)),
}


def reply(plane: ControlPlane, line: str) -> str:
    """Carry out one request."""
    try:
        arguments = json.loads(line)
        return json.dumps({"ok": COMMANDS[arguments.pop("command")](plane, **arguments)})
    except TestbedError as error:
        return json.dumps({"error": str(error)})
    except (ValueError, LookupError, TypeError) as error:
        return json.dumps({"error": f"bad request {line.strip()}: {error!r}"})
