"""Parts of a Pod's spec, for `Workload.rules`."""

from testbed.client import Json

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
CORDON = "node.kubernetes.io/unschedulable"
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

URGENT = "urgent"
PREEMPTS: Json = {"priorityClassName": URGENT}
#: With the containers' own settings, this meets the `restricted` Pod Security Standard.
HARDENED: Json = {
    "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
}


def container(name: str, millicores: int) -> Json:
    return {
        "name": name,
        "image": name,
        "resources": {"requests": {"cpu": f"{millicores}m"}},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }


def init_container(millicores: int) -> Json:
    return {"initContainers": [container("init", millicores)]}


def sidecar(millicores: int) -> Json:
    return {"initContainers": [{**container("sidecar", millicores), "restartPolicy": "Always"}]}


def tolerates(key: str, effect: str = "NoSchedule") -> Json:
    return {"tolerations": [{"key": key, "operator": "Exists", "effect": effect}]}


def nodes_with(key: str, *values: str) -> Json:
    """A node selector, as a Pod's and a volume's affinity take it."""
    expression = {"key": key, "operator": "In", "values": list(values)}
    return {"nodeSelectorTerms": [{"matchExpressions": [expression]}]}


def needs_label(key: str, *values: str) -> Json:
    return {"affinity": {"nodeAffinity": {REQUIRED: nodes_with(key, *values)}}}


def beside(app: str, topology: str = HOST) -> Json:
    return {"affinity": {"podAffinity": {REQUIRED: [_term(app, topology)]}}}


def apart_from(app: str, topology: str = HOST) -> Json:
    return {"affinity": {"podAntiAffinity": {REQUIRED: [_term(app, topology)]}}}


def spread(app: str, topology: str = ZONE, taints: str = "Ignore") -> Json:
    limits = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    # Left out by default, as most charts have it.
    policy = {} if taints == "Ignore" else {"nodeTaintsPolicy": taints}
    return {"topologySpreadConstraints": [{**_term(app, topology), **limits, **policy}]}


def prefers_label(key: str, value: str) -> Json:
    (term,) = nodes_with(key, value)["nodeSelectorTerms"]
    return {"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": term}]}}}


def rather_apart_from(app: str) -> Json:
    term = {"weight": 1, "podAffinityTerm": _term(app, HOST)}
    return {"affinity": {"podAntiAffinity": {PREFERRED: [term]}}}


def rather_spread(app: str) -> Json:
    limits = {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}
    return {"topologySpreadConstraints": [{**_term(app, HOST), **limits}]}


def merged(base: Json, more: Json) -> Json:
    """Both, with lists joined."""
    result = dict(base)
    for key, value in more.items():
        if isinstance(result.get(key), dict):
            result[key] = merged(result[key], value)
        elif isinstance(result.get(key), list):
            result[key] = result[key] + value
        else:
            result[key] = value
    return result


def _term(app: str, topology: str) -> Json:
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": topology}
