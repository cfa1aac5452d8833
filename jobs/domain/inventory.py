"""What a cluster has and allows. None is “no limit” for a limit, and otherwise “not known”."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto


class NodeState(StrEnum):
    UP = auto()  # idle or busy
    DRAINING = auto()  # takes no new job
    DOWN = auto()
    ASLEEP = auto()  # powered off or in a cloud, and started on demand


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeInfo:
    name: str
    state: NodeState
    native_state: str = ""
    reason: str = ""
    queues: tuple[str, ...] = ()  # empty: it serves any queue
    features: tuple[str, ...] = ()
    cores: int | None = None
    cores_used: int | None = None
    memory: int | None = None
    memory_used: int | None = None
    disk: int | None = None
    gpus: Mapping[str, int] | None = None  # by type; "" for untyped
    gpus_used: Mapping[str, int] = field(default_factory=dict)

    @property
    def in_service(self) -> bool:
        return self.state in (NodeState.UP, NodeState.ASLEEP)


@dataclass(frozen=True, slots=True, kw_only=True)
class Access:
    """Who may use a queue or reservation. An empty `allowed` admits all but the denied."""

    allowed: tuple[str, ...] = ()
    denied: tuple[str, ...] = ()

    def admits(self, name: str) -> bool:
        return name not in self.denied and (not self.allowed or name in self.allowed)


@dataclass(frozen=True, slots=True, kw_only=True)
class QueueInfo:
    name: str
    default: bool = False
    accepts_jobs: bool = True
    starts_jobs: bool = True
    routes_to: tuple[str, ...] = ()
    default_walltime: int | None = None
    max_walltime: int | None = None
    min_nodes: int | None = None
    max_nodes: int | None = None
    max_cores: int | None = None  # for one job
    max_cores_per_node: int | None = None
    default_memory_per_cpu: int | None = None
    max_memory_per_cpu: int | None = None
    max_memory_per_node: int | None = None
    users: Access = field(default_factory=Access)
    groups: Access = field(default_factory=Access)
    accounts: Access = field(default_factory=Access)
    qos: Access = field(default_factory=Access)
    default_qos: str | None = None  # what a job gets when it is submitted here
    limits_qos: str | None = None  # a QoS whose limits bind every job in this queue


@dataclass(frozen=True, slots=True, kw_only=True)
class ReservationInfo:
    name: str
    starts_at: int | None = None
    ends_at: int | None = None
    machines: str = ""  # a host list
    whole_nodes: bool = True
    maintenance: bool = False
    users: tuple[str, ...] = ()
    accounts: tuple[str, ...] = ()
    queues: tuple[str, ...] = ()
    qos: tuple[str, ...] = ()


class Per(StrEnum):
    """What a limit is counted over."""

    JOB = auto()
    NODE = auto()  # one job's share of one node
    USER = auto()
    GROUP = auto()  # every job that the limit applies to


@dataclass(frozen=True, slots=True, kw_only=True)
class Limit:
    """Applies to jobs that match each of `qos`, `account`, `queue` and `user` that is set."""

    resource: str  # jobs, submitted, cores, nodes, memory, gpus, walltime, core_time, or a native name
    per: Per
    value: int  # bytes and seconds
    used: int | None = None
    qos: str | None = None
    account: str | None = None
    queue: str | None = None
    user: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Membership:
    """A user's right to run under an account."""

    user: str
    account: str
    default: bool = False
    queue: str | None = None  # set if it holds in that queue only
    parents: tuple[str, ...] = ()  # accounts above it, whose limits bind it too
    qos: tuple[str, ...] = ()
    default_qos: str | None = None
    share: float | None = None  # the account's fair share of the cluster, 0 to 1
    share_used: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Inventory:
    nodes: tuple[NodeInfo, ...] = ()
    queues: tuple[QueueInfo, ...] = ()
    reservations: tuple[ReservationInfo, ...] = ()
    limits: tuple[Limit, ...] = ()
    memberships: tuple[Membership, ...] = ()
    # False where machines come and go or the site hides some: “no node fits” is then only true for now.
    nodes_complete: bool = True
    # False where memory is not what places a job, so that a node's size does not bound the request.
    schedules_memory: bool = True
