"""Counting a whole cluster's jobs and machines. Too slow for a page: `services.statistics` keeps the results."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from statistics import median
from typing import NamedTuple

from django.db.models import Count, Max

from jobs.domain.causes import Cause
from jobs.domain.inventory import NodeInfo
from jobs.domain.states import Phase
from jobs.models import Cluster, Job, JobEvent
from jobs.models.job import JobQuerySet
from jobs.models.statistics import DAYS_KEPT, CauseCount, Counts, Machines, Share, Shares, Sighting, Use
from jobs.queries.console_filter import TROUBLES

_ROWS = 10
_OWNERS_OF_A_CAUSE = 2
_REASONS_READ = 2000
_REASON_LENGTH = 300


class Tally(NamedTuple):
    cause: str
    phase: str
    owner: str
    queue: str
    jobs: int


def count_jobs(cluster: Cluster, now: datetime) -> Counts:
    jobs = Job.objects.filter(cluster=cluster)
    by_phase = Counter(dict(jobs.filter(recent=True).values_list("phase").annotate(Count("pk"))))
    rows = jobs.filter(stuck=True).values_list("cause", "phase", "owner", "queue").annotate(Count("pk"))
    stuck = [Tally(*row) for row in rows]
    live = sum(row.jobs for row in stuck if Phase(row.phase).live)
    troubled = {name: jobs.filter(trouble.jobs) for name, trouble in TROUBLES.items()}
    return Counts(
        running=by_phase[Phase.RUNNING],
        waiting=by_phase[Phase.WAITING],
        held=by_phase[Phase.HELD],
        stuck=live,
        failed=sum(row.jobs for row in stuck) - live,
        causes=by_cause(stuck),
        owners=_shares(stuck, "owner", _ROWS),
        queues=_shares(stuck, "queue", _ROWS),
        never=troubled["never"].count(),
        stale_qos=troubled["stale_qos"].count(),
        unrecognised=troubled["unrecognised"].count(),
        strange_reasons=_reasons(troubled["unrecognised"]),
        lifted=_lifted(cluster, now - timedelta(days=DAYS_KEPT)),
    )


def count_machines(nodes: Sequence[NodeInfo]) -> Machines:
    up = [node for node in nodes if node.in_service]
    return Machines(
        nodes=len(nodes),
        out_of_service=len(nodes) - len(up),
        cores=_use((node.cores_used, node.cores) for node in up),
        memory=_use((node.memory_used, node.memory) for node in up),
        gpus=_use((sum(node.gpus_used.values()), sum((node.gpus or {}).values())) for node in up),
    )


def median_wait(cluster: Cluster, since: datetime, until: datetime) -> int | None:
    """In seconds, of the jobs that started in that time."""
    started = Job.objects.filter(cluster=cluster, recent=True, started_at__gt=since, started_at__lte=until)
    waits = [
        (start - sent).total_seconds() for start, sent in started.values_list("started_at", "submitted_at") if start
    ]
    return max(round(median(waits)), 0) if waits else None


def _use(nodes: Iterable[tuple[int | None, int | None]]) -> Use | None:
    known = [(used, total) for used, total in nodes if used is not None and total]
    return Use(sum(used for used, _ in known), sum(total for _, total in known)) if known else None


def by_cause(tallies: Sequence[Tally]) -> tuple[CauseCount, ...]:
    """Live jobs first, since something can still be done for them."""
    groups = defaultdict(list)
    for row in tallies:
        groups[Cause(row.cause), Phase(row.phase)].append(row)
    counts = (
        CauseCount(cause, phase, sum(row.jobs for row in rows), _shares(rows, "owner", _OWNERS_OF_A_CAUSE))
        for (cause, phase), rows in groups.items()
    )
    return tuple(sorted(counts, key=lambda each: (not each.phase.live, -each.count, each.cause, each.phase)))


def _shares(tallies: Sequence[Tally], column: str, most: int) -> Shares:
    every: Counter[str] = Counter()
    live: Counter[str] = Counter()
    for row in tallies:
        every[getattr(row, column)] += row.jobs
        live[getattr(row, column)] += row.jobs * Phase(row.phase).live
    names = sorted(every, key=lambda name: (-live[name], -every[name], name))
    return Shares(tuple(Share(name, every[name], live[name]) for name in names[:most]), len(names[most:]))


def _reasons(jobs: JobQuerySet) -> tuple[Sighting, ...]:
    """Texts that differ only in their numbers are one reason."""
    alike = defaultdict(list)
    newest = sorted(jobs.values_list("pk", flat=True))[-_REASONS_READ:]
    for pk, info in Job.objects.filter(pk__in=newest).order_by("-pk").values_list("pk", "info"):
        text = info.reason.text[:_REASON_LENGTH]
        alike[re.sub(r"\d+", "0", text)].append((text, pk))
    commonest = sorted(alike.values(), key=len, reverse=True)[:_ROWS]
    return tuple(Sighting(found[0][0], len(found), found[0][1]) for found in commonest)


def _lifted(cluster: Cluster, since: datetime) -> tuple[Sighting, ...]:
    events = JobEvent.objects.filter(kind=JobEvent.Kind.LIFTED, at__gte=since, job__cluster=cluster)
    rows = events.values_list("job__owner").annotate(jobs=Count("job", distinct=True), newest=Max("job"))
    return tuple(Sighting(*row) for row in rows.order_by("-jobs", "job__owner")[:_ROWS])
