"""Cordons and uncordons."""

from collections.abc import Iterable

from .api import Api
from .case import Case
from .manifests import taints
from .rules import CORDON


def set_cordon(api: Api, case: Case, names: Iterable[str], *, cordoned: bool) -> None:
    """Also sets the taint, as the node lifecycle controller would: a spread sees only that."""
    for name in names:
        node = case.nodes[case.node_names.index(name)]
        wanted = taints(node, CORDON) if cordoned else taints(node)
        spec = {"unschedulable": cordoned, "taints": wanted}
        api.send("PATCH", f"/api/v1/nodes/{name}", {"spec": spec})
