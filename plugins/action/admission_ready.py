"""Runs the admission_ready binary that fits the target."""

# Ansible's base class has few annotations.
# mypy: allow-untyped-calls

import re
import shlex
import tempfile
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.plugins.action import ActionBase

from ..plugin_utils.binaries import INSTALL_RELEASE, CannotRun, Platform, binary_for

Result = dict[str, Any]

# One round trip tells the platform, and whether programs may run from the temporary folder.
INSPECT = (
    'echo "platform: $(uname -sm)" && cd {folder} && echo "#!/bin/sh" >trial && '
    "chmod u+x trial && ./trial"
)
NOT_EXECUTABLE = 126


class ActionModule(ActionBase):
    TRANSFERS_FILES = True
    _supports_check_mode = True
    _supports_async = True

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        try:
            target = self._inspect_target()
            return self._run_binary(binary_for(target), target, task_vars)
        except CannotRun as cause:
            return not_ready(str(cause))
        finally:
            # An async task has handed its folder over by now, and this does nothing.
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def _inspect_target(self) -> Platform:
        folder = str(self._connection._shell.tmpdir)
        answer = self._low_level_execute_command(
            INSPECT.format(folder=shlex.quote(folder)), sudoable=False
        )
        if answer["rc"] == NOT_EXECUTABLE:
            # Ansible passes over remote_tmp when it becomes an unprivileged user.
            setting = "system_tmpdirs" if self._is_become_unprivileged() else "remote_tmp"
            raise CannotRun(
                f"Programs cannot run from {Path(folder).parent} on the target, most likely "
                "because it is mounted noexec, and this module is a program. Set "
                f"ansible_{setting} to a folder that allows them."
            )
        uname = re.search(r"platform: (\S+) (\S+)", answer["stdout"])
        if uname is None:
            raise CannotRun(f"`uname -sm` failed on the target: {answer['stderr'].strip()}")
        return Platform.from_uname(uname[1], uname[2])

    def _run_binary(
        self, binary: Path, target: Platform, task_vars: dict[str, Any] | None
    ) -> Result:
        # Ansible runs modules by name, not by path, so the binary gets a name on its search path.
        # The name holds the platform because one loop can delegate to several.
        name = f"admission_ready_{target.system}_{target.machine}"
        folder = Path(tempfile.mkdtemp(dir=constants.DEFAULT_LOCAL_TMP))  # type: ignore[attr-defined]
        (folder / name).symlink_to(binary)
        self._shared_loader_obj.module_loader.add_directory(str(folder))

        result: Result = self._execute_module(
            module_name=f"ansible.legacy.{name}",
            task_vars=task_vars,
            wrap_async=bool(self._task.async_val) and not self._connection.has_native_async,
        )
        # Over a terminal, as with ssh -tt, the loader's words arrive on stdout.
        output = result.get("module_stdout", "") + result.get("module_stderr", "")
        if missing := re.findall(r"GLIBC_2\.(\d+)[.\d]*' not found", output):
            raise CannotRun(
                f"The controller's {binary} needs glibc 2.{max(map(int, missing))}, and the "
                f"target's is older. {INSTALL_RELEASE}"
            )
        return result


def not_ready(message: str) -> Result:
    """The module's own result shape, so that playbooks need no second way to read a failure."""
    return {
        "changed": False,
        "failed": True,
        "verdict": "blocked",
        "ready": False,
        "msg": message,
        "summary": [message],
        "blockers": [],
        "cluster": None,
        "target_version": None,
        "checked_at": None,
        "module_version": None,
        "waived": [],
        "suggested_waivers": [],
        "was_asked": {"options": {}, "node_versions": {}},
        "not_asked": None,
        "elapsed": 0,
        "rounds": 0,
        "servers": [],
        "checks": [],
        "findings": [],
        "timeline": [],
        "skipped_checks": [],
    }
