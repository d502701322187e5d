"""Finds the role with the defaults of the kubespray that this command line will run."""

# Ansible's base class has few annotations.
# mypy: allow-untyped-calls

import re
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from ansible import constants, context
from ansible.plugins.action import ActionBase

# It was renamed in kubespray 2.28.
ROLES = ("kubespray_defaults", "kubespray-defaults")


class ActionModule(ActionBase):
    _requires_connection = False

    def run(
        self, tmp: str | None = None, task_vars: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        super().run(tmp, task_vars)
        roles = (folder / name for folder in role_folders() for name in ROLES)
        found = next((role.resolve() for role in roles if (role / "defaults").is_dir()), None)
        if found is None:
            return {}
        top = found.parents[1]
        playbooks = top if top.name == "playbooks" else top / "playbooks"
        return {"defaults": str(found), "playbook_dir": str(playbooks)}


def role_folders() -> Iterator[Path]:
    """Where kubespray's playbooks look for roles, and last where a user's own may import them."""
    named: list[str] = list(context.CLIARGS.get("args", ()))
    folders = [Path(name).parent for name in named if Path(name).is_file()]
    for name in named:
        if re.fullmatch(r"\w+\.\w+\.\w+", name):
            yield from of_collection(name.rpartition(".")[0])
    yield from (folder / "playbooks/roles" for folder in folders)
    yield from map(Path, constants.DEFAULT_ROLES_PATH)  # type: ignore[attr-defined]
    yield from (folder / "roles" for folder in folders)
    yield from of_collection("kubernetes_sigs.kubespray")


def of_collection(name: str) -> Iterator[Path]:
    with suppress(ImportError):
        package = import_module(f"ansible_collections.{name}")
        yield from (Path(folder, "roles") for folder in package.__path__)
