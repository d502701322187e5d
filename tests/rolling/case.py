"""A small cluster to roll. Nodes are known by their index, so that a case can be built twice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from testbed.client import Json

Serial = int | str | list[int | str]


@dataclass(frozen=True)
class Node:
    millicores: int = 4000
    pods: int = 110
    gpus: int = 0
    zone: str = "a"
    labels: Mapping[str, str] = field(default_factory=dict)
    #: The keys of its NoSchedule taints.
    taints: Sequence[str] = ()
    #: And of its PreferNoSchedule ones.
    soft_taints: Sequence[str] = ()
    control_plane: bool = False


@dataclass(frozen=True)
class Workload:
    name: str
    #: The node of each replica at the start. Left to the scheduler, a twin would be no twin.
    on: Sequence[int]
    kind: Literal["Deployment", "StatefulSet", "Pod"] = "Deployment"
    #: Its `app` label, if that is not its name.
    app: str = ""
    millicores: int = 100
    gpus: int = 0
    host_port: int = 0
    #: More of the Pod's spec: see `rules`.
    rules: Sequence[Json] = ()
    #: The only nodes that it may use.
    pinned: Sequence[int] = ()
    #: What each volume of a StatefulSet is tied to.
    volumes: Literal["node", "zone"] | None = None
    #: Whether a StatefulSet makes a Pod only when those before it are ready.
    ordered: bool = True
    ready_seconds: int = 0
    grace_seconds: int = 1
    #: The sleep of its preStop hook, and how long its process then takes to end.
    hook_seconds: int = 0
    stop_seconds: float = 0.3
    #: The share by which each Pod's start and stop may differ from those.
    variation: float = 0
    empty_dir: bool = False


@dataclass(frozen=True)
class Budget:
    app: str
    limit: Literal["maxUnavailable", "minAvailable"] = "maxUnavailable"
    value: int | str = 1


@dataclass(frozen=True)
class Case:
    #: Also its namespace, and the start of its nodes' and zones' names.
    name: str
    nodes: Sequence[Node]
    workloads: Sequence[Workload]
    budgets: Sequence[Budget]
    serial: Serial = 1
    #: Both of these come into force after the Pods have started.
    restricted: bool = False
    pod_quota: int | None = None
    #: The node that an earlier run has drained, and left cordoned.
    drained: int | None = None

    def node_name(self, index: int) -> str:
        return f"{self.name}-n{index}"

    def zone_name(self, index: int) -> str:
        return f"{self.name}-{self.nodes[index].zone}"

    @property
    def node_names(self) -> list[str]:
        return [self.node_name(index) for index in range(len(self.nodes))]
