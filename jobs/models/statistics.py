"""What the console shows, counted in the background since a page could not count it in time."""

from dataclasses import dataclass
from datetime import datetime

from django.db import models

from jobs.domain.causes import Cause
from jobs.domain.inventory import NodeState
from jobs.domain.states import Phase
from jobs.models.cluster import Cluster
from jobs.models.fields import DomainField

SAMPLE_SECONDS = 600
DAYS_KEPT = 7
_LEAST_FLOOD = 100


@dataclass(frozen=True, slots=True)
class Share:
    name: str
    count: int
    live: int  # how many of them are still in the queue

    @property
    def ended(self) -> int:
        return self.count - self.live


@dataclass(frozen=True, slots=True)
class Shares:
    """Some jobs, split by user or by queue."""

    largest: tuple[Share, ...] = ()
    more: int = 0


@dataclass(frozen=True, slots=True)
class CauseCount:
    cause: Cause
    phase: Phase
    count: int
    owners: Shares


@dataclass(frozen=True, slots=True)
class Sighting:
    """Something that is true of several jobs."""

    text: str
    count: int
    example: int  # a job's primary key


@dataclass(frozen=True, slots=True)
class FailingNode:
    name: str
    runs: int
    failed: int
    expected: int  # had its users' jobs failed as often as they did elsewhere
    owners: int  # of the failed jobs
    example: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Counts:
    running: int = 0
    waiting: int = 0
    held: int = 0
    stuck: int = 0  # of the live jobs
    failed: int = 0
    causes: tuple[CauseCount, ...] = ()
    owners: Shares = Shares()
    queues: Shares = Shares()
    never: int = 0
    stale_qos: int = 0
    unrecognised: int = 0
    strange_reasons: tuple[Sighting, ...] = ()
    lifted: tuple[Sighting, ...] = ()  # by owner


@dataclass(frozen=True, slots=True)
class Use:
    """Of the nodes that are in service."""

    used: int
    total: int

    @property
    def percent(self) -> float:
        return min(100 * self.used / self.total, 100)


@dataclass(frozen=True, slots=True, kw_only=True)
class Machines:
    """A use is None where there is none of that, or the scheduler does not tell."""

    nodes: int = 0
    out_of_service: int = 0
    cores: Use | None = None
    memory: Use | None = None
    gpus: Use | None = None

    @property
    def percents(self) -> dict[str, float | None]:
        uses = {"cores": self.cores, "memory": self.memory, "gpus": self.gpus}
        return {name: use.percent if use else None for name, use in uses.items()}


@dataclass(frozen=True, slots=True, kw_only=True)
class Workload:
    """The live jobs of one user or queue. Each task of an array counts."""

    name: str
    running: int
    cores: int
    waiting: int
    held: int
    oldest: datetime | None  # when the first of those that wait was submitted


@dataclass(frozen=True, slots=True)
class QueueLoad:
    work: Workload
    free_cores: int = 0
    cores: int = 0  # in service
    nodes_out: int = 0
    nodes: int = 0

    @property
    def dead(self) -> bool:
        return bool(self.work.waiting) and 0 < self.nodes == self.nodes_out


@dataclass(frozen=True, slots=True)
class Outage:
    """Nodes that are out of service for one reason."""

    names: str
    linked: bool  # `names` is a whole host list, and so a filter of jobs
    state: NodeState
    reason: str
    queues: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Load:
    running: int = 0
    waiting: int = 0
    causes: tuple[CauseCount, ...] = ()
    users: tuple[Workload, ...] = ()  # the longest line first
    queues: tuple[QueueLoad, ...] = ()
    outages: tuple[Outage, ...] = ()

    @property
    def flooder(self) -> Workload | None:
        """Who has most of the waiting jobs, while others wait too."""
        first = self.users[0] if self.users else None
        return first if first and max(_LEAST_FLOOD - 1, self.waiting / 2) < first.waiting < self.waiting else None


class Census(models.Model):
    """The latest count of one cluster."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="+")
    due_at = models.DateTimeField(help_text="No count begins before this.")
    counted_at = models.DateTimeField(null=True)
    revision = models.BigIntegerField(default=-1, help_text="The cluster's, when it was counted.")
    counts = DomainField(Counts, default="{}")
    machines = DomainField(Machines, default="{}")
    load = DomainField(Load, default="{}")
    failing_nodes = DomainField(tuple[FailingNode, ...], default="[]")

    class Meta:
        verbose_name_plural = "censuses"

    def __str__(self) -> str:
        return f"Census of cluster {self.cluster_id}"


class LoadSample(models.Model):
    """One point of the console's charts."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    at = models.BigIntegerField(help_text="Seconds since the epoch, rounded down to the period of sampling.")
    waiting = models.IntegerField()
    median_wait = models.IntegerField(null=True, help_text="Of the jobs that started in the period before.")
    cores = models.FloatField(null=True, help_text="Percent in use, as are memory and GPUs.")
    memory = models.FloatField(null=True)
    gpus = models.FloatField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "at"], name="one_sample_a_period")]

    def __str__(self) -> str:
        return f"Cluster {self.cluster_id} at {self.at}"
