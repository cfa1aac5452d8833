"""Gauges for Prometheus. They are read from the database, so every web process gives the same."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from django.core.cache import cache
from django.db.models import Count, Min, Q
from django.utils import timezone
lazy from prometheus_client.core import GaugeMetricFamily

from jobs.domain.states import Phase
from jobs.models import Cluster, Command, Job
from jobs.models.notification import Delivery, Outlet

Row = tuple[Any, ...]

_OPEN = [status for status in Command.Status.values if status != Command.Status.DONE]
_OF_A_CLUSTER: dict[str, tuple[str, Callable[[Cluster], object]]] = {
    "cluster_up": ("1 if the data is fresh and the last sync worked.", lambda c: bool(c.synced_at) and not c.stale),
    "last_sync_timestamp_seconds": ("When the queue was last read.", lambda c: c.synced_at and c.synced_at.timestamp()),
    "queue_query_seconds": ("How long the scheduler took to list its jobs.", lambda c: c.query_seconds),
}


@dataclass(frozen=True)
class Metrics:
    clusters: Mapping[int, Cluster]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for name, (meaning, read) in _OF_A_CLUSTER.items():
            yield self._by_cluster(name, meaning, [], [(pk, read(each)) for pk, each in self.clusters.items()])
        phases, stuck = self._job_counts()
        yield self._by_cluster("jobs", "Jobs that are live or ended in the last day.", ["phase"], phases)
        yield self._by_cluster("stuck_jobs", "Jobs and tasks that waiting will not help.", ["phase", "cause"], stuck)
        commands = Command.objects.filter(status__in=_OPEN, cluster__in=self.clusters).values_list("cluster", "status")
        counted = _with_zeros(self.clusters, _OPEN, commands.annotate(Count("pk")))
        yield self._by_cluster("open_commands", "Commands with no outcome yet.", ["status"], counted)
        yield from self._outlets()

    def _job_counts(self) -> tuple[list[Row], list[Row]]:
        revisions = "-".join(f"{pk}.{cluster.revision}" for pk, cluster in self.clusters.items())
        counts: tuple[list[Row], list[Row]] | None = cache.get(f"metrics-{revisions}")
        if counts is None:
            # No filter by cluster, so that each query reads just one narrow index.
            recent = Job.objects.filter(recent=True).values_list("cluster", "phase").annotate(n=Count("*"))
            stuck = Job.objects.filter(stuck=True).values_list("cluster", "phase", "cause").annotate(n=Count("*"))
            counts = _with_zeros(self.clusters, Phase, recent), list(stuck)
            cache.set(f"metrics-{revisions}", counts)
        return counts

    def _outlets(self) -> Iterator[GaugeMetricFamily]:
        outlets = Outlet.objects.filter(Q(webhook__cluster=None) | Q(webhook__cluster__in=self.clusters))
        failures = dict(outlets.exclude(webhook__active=False).values_list("name", "failures"))
        unsent = Delivery.objects.filter(notice__cluster__in=self.clusters).values_list("outlet")
        rows = list(unsent.annotate(Count("pk"), Min("notice__created_at")))
        waiting = {name: count for name, count, _ in rows}
        ages = {name: (timezone.now() - oldest).total_seconds() for name, _, oldest in rows}
        for name, meaning, values in (
            ("outlet_failures", "Failures in a row to send to the mail server or a webhook.", failures),
            ("unsent_notices", "Notices still to be sent.", waiting),
            ("oldest_unsent_notice_seconds", "The age of the oldest of them.", ages),
        ):
            gauge = GaugeMetricFamily(f"whyqueued_{name}", meaning, labels=["outlet"])
            for outlet in failures:
                gauge.add_metric([outlet], values.get(outlet, 0))
            yield gauge

    def _by_cluster(self, name: str, meaning: str, labels: list[str], rows: Iterable[Row]) -> GaugeMetricFamily:
        """Each row is a cluster's id, the other labels and the value."""
        gauge = GaugeMetricFamily(f"whyqueued_{name}", meaning, labels=["cluster", *labels])
        alike = Counter(cluster.name for cluster in self.clusters.values())
        names = {pk: c.name if alike[c.name] == 1 else f"{c.name} #{pk}" for pk, c in self.clusters.items()}
        for pk, *others, value in rows:
            if pk in names and value is not None:
                gauge.add_metric([names[pk], *others], float(value))
        return gauge


def _with_zeros(clusters: Iterable[int], labels: Iterable[str], rows: Iterable[Row]) -> list[Row]:
    found = {(pk, label): count for pk, label, count in rows}
    return [(pk, str(label), found.get((pk, label), 0)) for pk in clusters for label in labels]
