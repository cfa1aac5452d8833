"""One poll of one cluster, and the fresh read of a few jobs around an action."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from jobs.domain.batching import batches
from jobs.models import Cluster, Job
from jobs.models.job import RECENT
from jobs.models.locks import writing_jobs
from jobs.schedulers.contract import Adapter
from jobs.schedulers.errors import SchedulerError
from jobs.services import endings, heartbeat, schedule
from jobs.services.clusters import adapter_for
from jobs.services.inventory import count_running, refresh_inventory, verify_site
from jobs.services.mirror import Observation, fingerprints
from jobs.services.reassessment import reassess

logger = logging.getLogger(__name__)

_MOST_WARNINGS = 5


def sync(cluster: Cluster) -> bool:
    """Returns whether the queue was read. Another poller, or a failure, leaves every job as it was."""
    forced = cluster.refresh_wanted
    if not _take_lease(cluster):
        return False
    observation = Observation(cluster, cluster.sequence)
    mine = Cluster.objects.filter(pk=cluster.pk, lease_holder=observation.number)
    report: dict[str, object] = {}
    problem = ""
    try:
        with heartbeat.renewing(lambda: mine.exclude(lease_until=None).update(lease_until=_lease_end())):
            _poll(observation, adapter_for(cluster), report, forced)
    except SchedulerError as error:
        problem = str(error)
    except Exception as error:
        logger.exception("The sync of %s crashed", cluster)
        problem = f"whyqueued itself failed while reading the queue: {error!r}"
    observation.finish()
    health = {
        "problem": problem,
        "warning": cluster.warning if problem else _summary(observation.problems),
        "disconnected": not settings.SITE_MODE and not adapter_for(cluster).transport.connected,
    }
    if cluster.synced_at is None or any(getattr(cluster, name) != value for name, value in health.items()):
        report["revision"] = F("revision") + 1
    mine.update(lease_until=None, **health, **report)
    return not problem


def refresh(cluster: Cluster, pks: Sequence[int]) -> set[int]:
    """Reads these jobs afresh, arrays with their tasks. Returns those that stay unread. Raises SchedulerError."""
    observation = Observation(cluster)
    adapter = adapter_for(cluster)
    rows = [
        row
        for batch in batches(pks)
        for row in Job.objects.filter(pk__in=batch, current=True).values_list("pk", "native_id", "array", "owner")
    ]
    native_ids = {native_id for _, native_id, _, _ in rows}
    if not native_ids:
        return set()
    # One user's jobs cost a controller far less than everyone's.
    owners = {owner for *_, owner in rows}
    listing = adapter.read_jobs(native_ids, owners.pop() if len(owners) == 1 else cluster.mirrored_user)
    prints = fingerprints(listing)
    arrays = [pk for pk, _, array, _ in rows if array]
    for batch in batches(arrays):
        native_ids.update(Job.objects.filter(parent__in=batch, in_queue=True).values_list("native_id", flat=True))
    # Which new records are an array's tasks shows only once they are parsed.
    wanted = native_ids | (prints.keys() if arrays or not native_ids <= prints.keys() else set())
    known: dict[str, int | None] = {}
    for ids in batches(wanted):
        known.update(observation.jobs.filter(native_id__in=ids, in_queue=True).values_list("native_id", "fingerprint"))
    observation.write_queue(listing, {i: prints[i] for i in prints if i in wanted and known.get(i) != prints[i]})
    unlisted = (known.keys() & native_ids) - prints.keys()
    if listing.problems:
        observation.unread |= unlisted
    else:
        observation.write_gone(unlisted)
    unread = {
        pk
        for ids in batches(observation.unread)
        for row in observation.jobs.filter(native_id__in=ids).values_list("pk", "parent")
        for pk in filter(None, row)
    }
    awaited: dict[int, str] = {}
    for ids in batches(native_ids):
        read = observation.jobs.filter(native_id__in=ids)
        # Also where nothing changed, or a slower and older poll could still overwrite it.
        with writing_jobs(cluster.pk):
            read.filter(observed__lt=observation.number).update(observed=observation.number)
        awaited.update(read.filter(awaited_since__isnull=False).values_list("pk", "native_id"))
    observation.finish()
    with suppress(SchedulerError):  # the next poll looks again, and reports it
        endings.look_up(observation, adapter, awaited, all_since_last=False)
    observation.finish()
    return unread


def _take_lease(cluster: Cluster) -> bool:
    now = timezone.now()
    free = Cluster.objects.filter(Q(lease_until=None) | Q(lease_until__lte=now), pk=cluster.pk)
    # Only if no poll has been made since this one was found to be due.
    free = free.filter(lease_holder=cluster.lease_holder)
    number = F("sequence") + 1
    with transaction.atomic():
        taken = free.update(
            lease_until=_lease_end(), sequence=number, lease_holder=number, attempted_at=now, refresh_wanted=False
        )
        cluster.refresh_from_db()
    return bool(taken)


def _lease_end() -> datetime:
    return timezone.now() + heartbeat.LAPSES_AFTER


def _poll(observation: Observation, adapter: Adapter, report: dict[str, object], forced: bool) -> None:
    cluster, now = observation.cluster, observation.now
    inventory_due = forced or schedule.inventory_due(cluster, now)
    if inventory_due:
        verify_site(cluster, adapter)
        with _optional(observation, "nodes and limits"):
            refresh_inventory(cluster, adapter)
            report["inventory_at"] = now
        _age(observation)

    started = time.monotonic()
    listing = adapter.list_jobs(cluster.mirrored_user)
    report["query_seconds"] = time.monotonic() - started
    prints = fingerprints(listing)
    known = dict(Job.objects.filter(cluster=cluster, in_queue=True).values_list("native_id", "fingerprint"))
    observation.write_queue(listing, {i: new for i, new in prints.items() if known.get(i) != new})
    if not listing.problems:
        observation.write_gone(known.keys() - prints.keys())
    del listing, prints, known
    observation.finish()
    report["synced_at"] = now
    if inventory_due:
        count_running(cluster)
        reassess(Observation(cluster, observation.number))

    with _optional(observation, "the history of ended jobs"):
        history_due = forced or schedule.history_due(cluster, now)
        endings.look_up(observation, adapter, endings.awaited_jobs(observation), all_since_last=history_due)
        if history_due:
            report["history_at"] = now


@contextmanager
def _optional(observation: Observation, what: str) -> Iterator[None]:
    try:
        yield
    except SchedulerError as error:
        observation.problems.append(f"Could not read {what}. {error}")


def _age(observation: Observation) -> None:
    then = observation.now - RECENT
    aged = Job.objects.filter(cluster=observation.cluster, recent=True, ended_at__isnull=False, ended_at__lte=then)
    aged = aged.exclude(end_seen_at__gt=then)
    for batch in batches(aged.values_list("pk", flat=True)):
        with writing_jobs(observation.cluster.pk):
            Job.objects.filter(Q(pk__in=batch) | Q(parent__in=batch)).update(recent=False, stuck=False, attention=False)
        observation.changed = True


def _summary(problems: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(problems))
    more = [f"And {len(distinct) - _MOST_WARNINGS:,} more."] if len(distinct) > _MOST_WARNINGS else []
    return "\n".join(distinct[:_MOST_WARNINGS] + more)
