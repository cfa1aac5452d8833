"""What fills a cluster's queues, and which of its nodes are out. `services.statistics` keeps the results."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

from django.db.models import Count, Min, Sum

from jobs.domain.arrays import ArraySummary
from jobs.domain.states import Phase, State
from jobs.domain.tasks import TaskSet
from jobs.models import Cluster, Job
from jobs.models.statistics import CauseCount, Load, Outage, QueueLoad, Workload
from jobs.queries.clusters import view_of
from jobs.queries.console_counts import Tally, by_cause
from jobs.queries.overview import hardware

_ROWS = 10


class _Alike(NamedTuple):
    """Live rows that differ in nothing that is counted here."""

    owner: str
    queue: str
    phase: str
    cause: str
    stuck: bool
    recent: bool
    array: ArraySummary | None
    jobs: int
    cores: int
    since: datetime


def count_load(cluster: Cluster) -> Load:
    live = Job.objects.filter(cluster=cluster, in_queue=True, state__in=(State.PENDING, State.RUNNING))
    grouped = live.values_list(*_Alike._fields[:7]).annotate(Count("pk"), Sum("cores"), Min("submitted_at"))
    rows = [_Alike(*row) for row in grouped]
    machines = hardware(view_of(cluster))
    capacities = {row.queue.name: row.capacity for row in machines.queues}
    users = _workloads(rows, attrgetter("owner"))
    queues = [
        QueueLoad(work, has.free_cores, has.cores, has.out_of_service, has.nodes)
        if (has := capacities.get(work.name))
        else QueueLoad(work)
        for work in _workloads(rows, attrgetter("queue"))
        if work.name
    ]
    queues.sort(key=lambda queue: not queue.dead)
    outages = [
        Outage(kind.names, kind.linked, kind.example.state, kind.example.reason, kind.example.queues)
        for kind in machines.node_kinds
        if kind.capacity.out_of_service
    ]
    return Load(
        running=sum(work.running for work in users),
        waiting=sum(work.waiting for work in users),
        causes=_why_they_wait(rows),
        users=_busiest(users),
        queues=tuple(queues[:_ROWS]),
        outages=tuple(outages[:_ROWS]),
    )


def _why_they_wait(rows: Sequence[_Alike]) -> tuple[CauseCount, ...]:
    """As the list counts them. A cause whose jobs are all stuck is shown with the stuck jobs."""
    waiting = [row for row in rows if row.recent and row.phase == Phase.WAITING]
    passing = {row.cause for row in waiting if row.cause and not row.stuck}
    return by_cause([Tally(r.cause, r.phase, r.owner, r.queue, r.jobs) for r in waiting if r.cause in passing])


def _workloads(rows: Sequence[_Alike], name_of: Callable[[_Alike], str]) -> list[Workload]:
    """The longest line first."""
    groups = defaultdict(list)
    for row in rows:
        groups[name_of(row)].append(row)
    found = [_workload(name, group) for name, group in groups.items()]
    return sorted(found, key=lambda work: (-work.waiting, -work.cores, work.name))


def _workload(name: str, rows: Sequence[_Alike]) -> Workload:
    tasks: Counter[Phase] = Counter()
    waiting_since = []
    for row in rows:
        for phase, number in _tasks(row):
            tasks[phase] += number
            if phase is Phase.WAITING:
                waiting_since.append(row.since)
    return Workload(
        name=name,
        running=tasks[Phase.RUNNING],
        cores=sum(int(row.cores) for row in rows if row.phase == Phase.RUNNING and row.array is None),
        waiting=tasks[Phase.WAITING],
        held=tasks[Phase.HELD],
        oldest=min(waiting_since, default=None),
    )


def _tasks(row: _Alike) -> Iterator[tuple[Phase, int]]:
    """An array stands for the tasks that have no row of their own."""
    if row.array is None:
        yield Phase(row.phase), row.jobs
    else:
        for group in row.array.folded:
            yield group.status.phase, row.jobs * len(TaskSet.parse(group.tasks))


def _busiest(users: Sequence[Workload]) -> tuple[Workload, ...]:
    """One user floods the queue, and another fills the machines with a few large jobs."""
    by_cores = sorted((work for work in users if work.cores), key=lambda work: -work.cores)[: _ROWS // 2]
    by_line = [work for work in users if work not in by_cores][: _ROWS - len(by_cores)]
    return tuple(work for work in users if work in by_cores or work in by_line)
