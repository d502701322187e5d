"""Pairs of look-alike cases. One hangs and one finishes, whatever the scheduler draws by lot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from testbed.client import Json

from . import rules
from .case import Budget, Case, Node, Serial, Workload

DEADLOCK = "rollout_deadlock"
REFUSED = "replacement_refused"

NODE = Node()
THREE = [NODE] * 3
SMALL_OTHERS = [NODE, Node(millicores=1000), Node(millicores=1000)]
TAINTED_OTHERS = [NODE, Node(taints=["dedicated"]), Node(taints=["dedicated"])]
THREE_ZONES = [Node(zone=zone) for zone in "abc"]
TWO_ZONES = [Node(zone=zone) for zone in "abab"]
SSD = Node(labels={"disk": "ssd"})
# The control plane is named last, and must still go first.
WITH_CONTROL_PLANE = [*[NODE] * 4, Node(control_plane=True, taints=[rules.CONTROL_PLANE])]

# The budget holds the second of these until the first has a replacement that is ready.
TWO = Workload("web", on=[0, 0], ready_seconds=1)
PINNED = replace(TWO, pinned=[0])
EACH = Workload("web", on=[0, 1, 2], ready_seconds=2)
APART = replace(EACH, rules=[rules.apart_from("web")])
FOUR_APART = replace(APART, on=[0, 1, 2, 3])
SIX = Workload("web", on=[0, 0, 1, 1, 2, 2])
ON_SSD = replace(TWO, rules=[rules.needs_label("disk", "ssd")])
FOLLOWER = replace(TWO, rules=[rules.beside("cache")])
ON_PORT = replace(TWO, on=[0, 1], host_port=8080)
STATEFUL = Workload("web", on=[0, 1], kind="StatefulSet", ready_seconds=1)
LOCAL = replace(STATEFUL, on=[0, 2, 3], volumes="node")
FILLER = Workload("filler", on=[1, 2], millicores=4000)
LONER = Workload("loner", on=[1, 2], rules=[rules.apart_from("web")])
BIG_APART = replace(APART, millicores=3000)
# It comes back to its cordoned node, and takes the room of the Pod that waits for the uncordon.
SQUATTER = Workload(
    "squatter", on=[0], millicores=2000, pinned=[0], rules=[rules.tolerates(rules.CORDON)]
)
RIVALS = [
    Workload(name, on=[0, 1, 2], millicores=1500, rules=[rules.apart_from(name)])
    for name in ("web", "api")
]
HALVES = Workload("web", on=[0, 0, 1, 1], millicores=2000)
IN_ORDER = replace(LOCAL, on=[0, 0, 1, 1])
SPARES_TWO = [Budget("web", value=2)]
WITH_STRAY = [Workload("stray", on=[0], kind="Pod", app="web"), replace(TWO, on=[1, 2])]
MOVER = Workload("mover", on=[0], millicores=1000)
CACHE = Workload("cache", on=[3])
EXPOSED = [
    Workload("lone", on=[1], empty_dir=True),
    Workload("huddled", on=[2, 2]),
    Workload("tied", on=[0, 1], kind="StatefulSet", volumes="node", ready_seconds=1),
    Workload("web", on=[3, 3], empty_dir=True),
]
ALWAYS_DOWN = {"lone": "one_replica", "huddled": "one_node"}
SOFTLY_TAINTED = Node(soft_taints=["spare"])


@dataclass(frozen=True)
class Design:
    case: Case
    #: The batch that hangs, counted from 1, and the blocker that must foretell it.
    hangs_at: int | None = None
    code: str | None = None
    #: Words of that blocker's remedy.
    cure: str = ""
    verdict: str | None = None
    #: All the workloads that have no ready Pod for a while, each with why.
    down: Mapping[str, str] | None = None


def _case(
    *workloads: Workload,
    nodes: Sequence[Node] = THREE,
    serial: Serial = 1,
    budgets: Sequence[Budget] = (Budget("web"),),
) -> Case:
    return Case("", nodes, workloads, budgets, serial)


def _resumed(*workloads: Workload, first: Node = NODE, budgets: Sequence[Budget]) -> Case:
    """An earlier run has drained the first node. There are just the nodes that hold Pods."""
    others = [NODE] * max(max(workload.on) for workload in workloads)
    return replace(_case(*workloads, nodes=[first, *others], budgets=budgets), drained=0)


def _pair(
    name: str, hangs: Case, finishes: Case, at: int = 1, code: str = DEADLOCK
) -> list[Design]:
    return [
        Design(replace(hangs, name=f"{name}-hangs"), at, code),
        Design(replace(finishes, name=f"{name}-finishes")),
    ]


def _contest(*workloads: Workload, rule: Json | None = None, last: Node = NODE) -> Case:
    """The first Pod to move goes to the last node, or takes the only room that `web` can go to."""
    web = replace(TWO, on=[1, 1], millicores=1000, pinned=[1, 2])
    nodes = [NODE, Node(millicores=2000), replace(SSD, millicores=1500), last]
    mover, *others = workloads
    return _case(replace(mover, rules=[rule] if rule else []), web, *others, nodes=nodes)


def _scored(name: str, hangs: Case, finishes: Case) -> list[Design]:
    """Only the scheduler's scores tell these apart, and no blocker may rest on those."""
    return [
        Design(replace(hangs, name=f"{name}-hangs"), hangs_at=2, verdict="unsure"),
        Design(replace(finishes, name=f"{name}-finishes"), verdict="ready"),
    ]


DESIGNS = [
    *_scored("emptiest", _contest(MOVER, last=Node(millicores=1400)), _contest(MOVER)),
    *_scored(
        "default-spread",
        _contest(replace(MOVER, on=[0, 3])),
        _contest(MOVER, replace(CACHE, millicores=1000)),
    ),
    *_scored(
        "soft-spread",
        _contest(MOVER, CACHE, rule=rules.rather_spread("cache")),
        _contest(MOVER, CACHE, rule=rules.rather_spread("other")),
    ),
    *_scored(
        "soft-node-affinity",
        _contest(MOVER, rule=rules.prefers_label("disk", "ssd")),
        _contest(MOVER, rule=rules.prefers_label("disk", "other")),
    ),
    *_scored(
        "soft-taint",
        _contest(MOVER, last=SOFTLY_TAINTED),
        _contest(MOVER, last=SOFTLY_TAINTED, rule=rules.tolerates("spare", "PreferNoSchedule")),
    ),
    *_scored(
        "soft-anti-affinity",
        _contest(MOVER, CACHE, rule=rules.rather_apart_from("cache")),
        _contest(MOVER, CACHE, rule=rules.rather_apart_from("other")),
    ),
    *_scored(
        "followed",
        _contest(MOVER, replace(CACHE, on=[2], rules=[rules.beside("mover")])),
        _contest(MOVER, replace(CACHE, on=[2])),
    ),
    *_pair("pinned", _case(PINNED), _case(PINNED, budgets=[])),
    *_pair("anti-affinity", _case(APART, serial=2), _case(APART)),
    *_pair("resumed", replace(_case(APART), drained=2), replace(_case(APART), drained=0)),
    *_pair(
        "resumed-too-wide",
        replace(_case(LOCAL, nodes=[NODE] * 4, serial=2), drained=0),
        replace(_case(LOCAL, nodes=[NODE] * 4), drained=0),
        at=2,
    ),
    *_pair(
        "resumed-by-preemption",
        _resumed(BIG_APART, SQUATTER, budgets=[Budget("web")]),
        _resumed(
            replace(BIG_APART, rules=[*APART.rules, rules.PREEMPTS]),
            SQUATTER,
            budgets=[Budget("web")],
        ),
        at=2,
    ),
    *_pair(
        "resumed-rivals",
        _resumed(*RIVALS, first=Node(millicores=2000), budgets=[Budget("web"), Budget("api")]),
        _resumed(*RIVALS, first=Node(millicores=3000), budgets=[Budget("web"), Budget("api")]),
        at=2,
    ),
    *_pair(
        "resumed-siblings",
        _resumed(HALVES, first=Node(millicores=2000), budgets=SPARES_TWO),
        _resumed(HALVES, budgets=SPARES_TWO),
        at=2,
    ),
    *_pair(
        "resumed-in-order",
        _resumed(replace(IN_ORDER, on=[0, 0, 1, 1, 1]), budgets=SPARES_TWO),
        _resumed(IN_ORDER, budgets=SPARES_TWO),
        at=2,
    ),
    Design(
        replace(
            _resumed(replace(IN_ORDER, on=[1, 1, 0, 0]), budgets=SPARES_TWO),
            name="resumed-last-finishes",
        )
    ),
    Design(
        replace(_case(replace(TWO, pinned=[0, 1])), name="left-cordoned-hangs", drained=1),
        hangs_at=1,
        code=DEADLOCK,
        cure="kubectl uncordon left-cordoned-hangs-n1",
    ),
    Design(replace(_case(replace(TWO, pinned=[0, 1])), name="left-cordoned-finishes")),
    *_pair("preemption", _case(TWO, FILLER), _case(replace(TWO, rules=[rules.PREEMPTS]), FILLER)),
    *_pair(
        "restricted",
        replace(_case(EACH), restricted=True),
        replace(_case(replace(EACH, rules=[rules.HARDENED])), restricted=True),
        at=2,
        code=REFUSED,
    ),
    *_pair(
        "quota",
        replace(_case(EACH), pod_quota=2),
        replace(_case(EACH), pod_quota=3),
        at=2,
        code=REFUSED,
    ),
    *_pair(
        "taints",
        _case(replace(TWO, rules=[rules.tolerates("other")]), nodes=TAINTED_OTHERS),
        _case(replace(TWO, rules=[rules.tolerates("dedicated")]), nodes=TAINTED_OTHERS),
    ),
    *_pair(
        "tolerated-cordon",
        _case(replace(PINNED, rules=[rules.tolerates("other")])),
        _case(replace(PINNED, rules=[rules.tolerates(rules.CORDON)])),
    ),
    *_pair(
        "node-affinity",
        _case(ON_SSD, nodes=[SSD, NODE, NODE]),
        _case(ON_SSD, nodes=[SSD, SSD, NODE]),
    ),
    *_pair(
        "pod-affinity",
        _case(FOLLOWER, Workload("cache", on=[0], pinned=[0])),
        _case(FOLLOWER, Workload("cache", on=[0], pinned=[0, 1])),
    ),
    *_pair("reverse-anti-affinity", _case(TWO, LONER), _case(TWO, replace(LONER, on=[1]))),
    *_pair(
        "zone-spread",
        _case(replace(SIX, rules=[rules.spread("web")]), nodes=THREE_ZONES),
        _case(replace(SIX, rules=[rules.spread("web", taints="Honor")]), nodes=THREE_ZONES),
    ),
    *_pair(
        "host-port",
        _case(ON_PORT, Workload("proxy", on=[2], host_port=8080), serial=2),
        _case(ON_PORT, Workload("proxy", on=[2], host_port=9090), serial=2),
    ),
    *_pair(
        "volumes",
        _case(replace(STATEFUL, volumes="node"), nodes=TWO_ZONES, serial=2),
        _case(replace(STATEFUL, volumes="zone"), nodes=TWO_ZONES, serial=2),
    ),
    *_pair(
        "init-container",
        _case(replace(TWO, rules=[rules.init_container(1001)]), nodes=SMALL_OTHERS),
        _case(replace(TWO, rules=[rules.init_container(1000)]), nodes=SMALL_OTHERS),
    ),
    *_pair(
        "sidecar",
        _case(replace(TWO, millicores=600, rules=[rules.sidecar(600)]), nodes=SMALL_OTHERS),
        _case(replace(TWO, millicores=600, rules=[rules.init_container(600)]), nodes=SMALL_OTHERS),
    ),
    *_pair(
        "extended-resource",
        _case(replace(TWO, gpus=2), nodes=[Node(gpus=4), Node(gpus=1), Node(gpus=1)]),
        _case(replace(TWO, gpus=2), nodes=[Node(gpus=4), Node(gpus=2), NODE]),
    ),
    *_pair(
        "pod-count",
        _case(TWO, replace(FILLER, millicores=100), nodes=[NODE, Node(pods=1), Node(pods=1)]),
        _case(TWO, replace(FILLER, millicores=100), nodes=[NODE, Node(pods=2), Node(pods=1)]),
    ),
    *_pair(
        "no-controller",
        _case(*WITH_STRAY, budgets=[Budget("web", "minAvailable", 2)]),
        _case(*WITH_STRAY, budgets=[Budget("web", "minAvailable", 1)]),
        at=2,
    ),
    *_pair(
        "percentage",
        _case(FOUR_APART, nodes=WITH_CONTROL_PLANE, serial=[1, "50%"]),
        _case(FOUR_APART, nodes=WITH_CONTROL_PLANE, serial=[1, "49%"]),
        at=3,
    ),
    Design(
        replace(_case(*EXPOSED, nodes=[NODE] * 4, serial=2), name="downtime-wide"),
        down={**ALWAYS_DOWN, "tied": "one_batch"},
    ),
    Design(replace(_case(*EXPOSED, nodes=[NODE] * 4), name="downtime-narrow"), down=ALWAYS_DOWN),
]
