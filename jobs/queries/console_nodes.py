"""Nodes on which jobs fail far more often than the same users' jobs do elsewhere."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from jobs.domain.causes import Cause
from jobs.domain.states import Phase
from jobs.explain.hosts import short_names
from jobs.models import Cluster, Job
from jobs.models.job import RECENT
from jobs.models.statistics import FailingNode

_RUNS_READ = 20_000
_WIDEST_JOB = 64  # a wider one's failure says little of any one node
_FEWEST = 5
_DEVIATIONS = 4
_SHOWN = 10
_OWN_DOING = (Cause.TIME_EXCEEDED, Cause.MEMORY_EXCEEDED, Cause.DISK_EXCEEDED)


@dataclass(slots=True)
class _Tally:
    runs: int = 0
    failed: int = 0
    newest_failure: int = 0

    def add(self, pk: int, failed: bool) -> None:
        self.runs += 1
        self.failed += failed
        self.newest_failure = max(self.newest_failure, pk * failed)


def failing_nodes(cluster: Cluster, now: datetime) -> tuple[FailingNode, ...]:
    by_owner: dict[str, _Tally] = defaultdict(_Tally)
    by_node: dict[str, dict[str, _Tally]] = defaultdict(lambda: defaultdict(_Tally))
    for pk, owner, failed, nodes in _runs(cluster, now):
        by_owner[owner].add(pk, failed)
        for node in nodes:
            by_node[node][owner].add(pk, failed)
    everywhere = _total(by_owner.values())
    judged = (_judge(node, here, by_owner, everywhere) for node, here in by_node.items())
    return tuple(sorted(filter(None, judged), key=lambda node: (node.expected - node.failed, node.name))[:_SHOWN])


def _runs(cluster: Cluster, now: datetime) -> Iterator[tuple[int, str, bool, list[str]]]:
    recent = Job.objects.filter(cluster=cluster, recent=True)
    for jobs in (recent, Job.objects.filter(parent__in=recent.filter(array__isnull=False))):
        ended = jobs.filter(array=None, ended_at__gt=now - RECENT, phase__in=(Phase.FINISHED, Phase.FAILED))
        newest = ended.exclude(cause__in=_OWN_DOING).order_by("-ended_at")[:_RUNS_READ]
        for pk, phase, info in newest.values_list("pk", "phase", "info"):
            if info.machines and len(nodes := short_names(info.machines)) <= _WIDEST_JOB:
                yield pk, info.owner, phase == Phase.FAILED, nodes


def _total(tallies: Iterable[_Tally]) -> _Tally:
    total = _Tally()
    for tally in tallies:
        total.runs += tally.runs
        total.failed += tally.failed
        total.newest_failure = max(total.newest_failure, tally.newest_failure)
    return total


def _judge(
    node: str, owners_here: Mapping[str, _Tally], by_owner: Mapping[str, _Tally], everywhere: _Tally
) -> FailingNode | None:
    here = _total(owners_here.values())
    if here.failed < _FEWEST or everywhere.runs - here.runs < _FEWEST:
        return None
    usual = (everywhere.failed - here.failed) / (everywhere.runs - here.runs)
    # Everyone's rate counts as one more run of each user, and so decides for a user who ran nowhere else.
    expected = sum(
        own.runs * (by_owner[owner].failed - own.failed + usual) / (by_owner[owner].runs - own.runs + 1)
        for owner, own in owners_here.items()
    )
    if here.failed < max(2 * expected, expected + _DEVIATIONS * math.sqrt(expected)):
        return None
    owners = sum(bool(own.failed) for own in owners_here.values())
    return FailingNode(node, here.runs, here.failed, round(expected), owners, here.newest_failure)
