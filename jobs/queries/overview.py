"""A cluster's inventory, arranged for its page."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from ClusterShell.NodeSet import NodeSet

from jobs.domain.inventory import Access, Limit, NodeInfo, Per, QueueInfo, ReservationInfo
from jobs.domain.units import DAY, say_duration, say_size
from jobs.explain.cluster_view import ClusterView
from jobs.explain.hosts import MOST_NAMED
from jobs.models import Cluster
from jobs.models.job import moment
from jobs.queries.clusters import inventory_for_viewer, view_of

_MOST_KINDS = 100
_MOST_LIMITS = 200
_RESOURCES = {
    "jobs": "running jobs",
    "submitted": "jobs in the queue",
    "gpus": "GPUs",
    "walltime": "time limit",
    "core_time": "core time",
}
_PER = {Per.JOB: "each job", Per.NODE: "each node of a job", Per.USER: "each user", Per.GROUP: "all together"}


@dataclass(frozen=True, slots=True)
class Capacity:
    nodes: int
    free_nodes: int
    out_of_service: int
    cores: int
    free_cores: int


@dataclass(frozen=True, slots=True)
class QueueRow:
    queue: QueueInfo
    capacity: Capacity
    access: str


@dataclass(frozen=True, slots=True)
class NodeKind:
    names: str
    linked: bool  # `names` is a whole host list, and so a filter of jobs
    example: NodeInfo
    gpus: str
    capacity: Capacity


@dataclass(frozen=True, slots=True)
class LimitRow:
    set_by: str
    what: str
    per: str
    value: str
    used: str
    limit: Limit


@dataclass(frozen=True, slots=True)
class ReservationRow:
    reservation: ReservationInfo
    starts_at: datetime | None
    ends_at: datetime | None
    left: float  # in percent of the timeline
    width: float
    who: str


@dataclass(frozen=True, slots=True)
class Hardware:
    capacity: Capacity
    queues: list[QueueRow]
    node_kinds: list[NodeKind]  # those out of service first


@dataclass(frozen=True, slots=True)
class Overview:
    hardware: Hardware
    limits: list[LimitRow]
    reservations: list[ReservationRow]
    horizon: datetime | None


def overview(cluster: Cluster) -> Overview:
    inventory, now = inventory_for_viewer(cluster), int(time.time())
    coming = sorted((r for r in inventory.reservations if (r.ends_at or now) >= now), key=lambda r: r.starts_at or 0)
    last_start = max((r.starts_at or now for r in coming), default=now)
    reach = min(max((r.ends_at or now for r in coming), default=now), last_start + 14 * DAY) - now
    span = max(reach * 1.05, DAY / 4)
    return Overview(
        hardware(view_of(cluster)),
        limits=[_limit(limit) for limit in inventory.limits[:_MOST_LIMITS]],
        reservations=[_reservation(reservation, now, span) for reservation in coming],
        horizon=moment(int(now + span)),
    )


def hardware(view: ClusterView) -> Hardware:
    return view.remembered(_hardware, None)


def _hardware(view: ClusterView, _: None) -> Hardware:
    nodes = view.inventory.nodes
    by_queue = defaultdict(list)
    for node in nodes:
        for name in node.queues or view.queues:
            by_queue[name].append(node)
    queues = [QueueRow(queue, _capacity(by_queue[name]), _access(queue)) for name, queue in view.queues.items()]
    return Hardware(_capacity(nodes), queues, _node_kinds(nodes))


def _capacity(nodes: Sequence[NodeInfo]) -> Capacity:
    up = [node for node in nodes if node.in_service]
    return Capacity(
        nodes=len(nodes),
        free_nodes=sum(not node.cores_used for node in up),
        out_of_service=len(nodes) - len(up),
        cores=sum(node.cores or 0 for node in up),
        free_cores=sum(max((node.cores or 0) - (node.cores_used or 0), 0) for node in up),
    )


def _node_kinds(nodes: Sequence[NodeInfo]) -> list[NodeKind]:
    kinds = defaultdict(list)
    for node in nodes:
        gpus = ", ".join(f"{count} {kind}".strip() for kind, count in (node.gpus or {}).items() if count)
        kinds[gpus, node.state, node.reason, node.cores, node.memory, node.features, node.queues].append(node)
    largest = sorted(kinds.items(), key=lambda item: -len(item[1]))
    out = [item for item in largest if not item[1][0].in_service][:_MOST_KINDS]
    up = [item for item in largest if item[1][0].in_service][:_MOST_KINDS]
    return [_node_kind(alike, gpus) for (gpus, *_), alike in (*out, *up)]


def _node_kind(alike: Sequence[NodeInfo], gpus: str) -> NodeKind:
    names = host_list([node.name for node in alike])
    return NodeKind(names, " " not in names, alike[0], gpus, _capacity(alike))


def host_list(names: Sequence[str]) -> str:
    """node[1-4,7], cut short where folding many names would take long."""
    shown = [name for name in names[:MOST_NAMED] if name.replace("-", "").replace(".", "").replace("_", "").isalnum()]
    rest = len(names) - len(shown)
    return _folded(tuple(shown)) + (f" and {rest:,} more" if rest else "")


@lru_cache(maxsize=1024)
def _folded(names: tuple[str, ...]) -> str:
    return str(NodeSet.fromlist(names))


def _access(queue: QueueInfo) -> str:
    kinds: dict[str, Access] = {
        "users": queue.users,
        "groups": queue.groups,
        "accounts": queue.accounts,
        "QoS": queue.qos,
    }
    only = [f"{kind} {', '.join(access.allowed[:10])}" for kind, access in kinds.items() if access.allowed]
    never = [f"not {kind} {', '.join(access.denied[:10])}" for kind, access in kinds.items() if access.denied]
    return "; ".join(only + never) or "Everyone"


def _limit(limit: Limit) -> LimitRow:
    owners = {"QoS": limit.qos, "account": limit.account, "queue": limit.queue}
    say = {"memory": say_size, "walltime": say_duration, "core_time": say_duration}.get(limit.resource, "{:,}".format)
    return LimitRow(
        set_by=", ".join(f"{kind} {name}" for kind, name in owners.items() if name) or "the cluster",
        what=_RESOURCES.get(limit.resource, limit.resource),
        per=_PER[limit.per],
        value=say(limit.value),
        used="" if limit.used is None else say(limit.used),
        limit=limit,
    )


def _reservation(reservation: ReservationInfo, now: int, span: float) -> ReservationRow:
    start, end = max((reservation.starts_at or now) - now, 0), min((reservation.ends_at or now + span) - now, span)
    groups = {
        "users": reservation.users,
        "accounts": reservation.accounts,
        "queues": reservation.queues,
        "QoS": reservation.qos,
    }
    return ReservationRow(
        reservation=reservation,
        starts_at=moment(reservation.starts_at),
        ends_at=moment(reservation.ends_at),
        left=round(100 * start / span, 2),
        width=round(max(100 * (end - start) / span, 0.5), 2),
        who="; ".join(f"{kind} {', '.join(names[:10])}" for kind, names in groups.items() if names) or "Not told",
    )
