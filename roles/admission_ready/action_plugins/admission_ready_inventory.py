"""Reads variables as the host in hand, or the one delegated to, will have them."""

# Ansible's base class has few annotations.
# mypy: allow-untyped-calls

import re
from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

# The module judges the rest of a text that holds this.
NOT_KNOWN = "$(not-known-yet)"


class ActionModule(ActionBase):
    _requires_connection = False

    def run(
        self, tmp: str | None = None, task_vars: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        super().run(tmp, task_vars)
        own = task_vars or {}
        variables = own.get("ansible_delegated_vars", {}).get(self._task.delegate_to, own)
        templar = self._templar.copy_with_new_env(available_variables=variables)

        # An inventory may use facts that kubespray has yet to gather, most often in a flag's value.
        def resolve(value: object) -> object:
            if isinstance(value, Mapping):
                return {key: resolve(item) for key, item in value.items()}
            if isinstance(value, list):
                return [resolve(item) for item in value]
            try:
                return templar.template(value)
            except AnsibleError:
                return re.sub(r"(?s)\{%.*%\}|\{\{.*?\}\}", NOT_KNOWN, str(value))

        names = (name for name in self._task.args["names"] if name in variables)
        return {"variables": {name: resolve(variables[name]) for name in names}}
