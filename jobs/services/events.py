"""The steps of a job's life that lie between two observations."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from jobs.domain.actions import Action
from jobs.domain.identity import ran_again
from jobs.domain.info import JobInfo
from jobs.domain.states import Phase, State
from jobs.models import CommandItem, Job, JobEvent, Outcome
from jobs.models.bulk import new_row
from jobs.models.job import moment

Kind = JobEvent.Kind

_MOST_RESTARTS_AT_ONCE = 50


def events_between(before: JobInfo, job: Job, now: datetime) -> Iterator[JobEvent]:
    after: JobInfo = job.info
    old, new = before.status, after.status

    def event(kind: Kind, epoch: int | None = None, **more: object) -> JobEvent:
        return new_row(JobEvent, job_id=job.pk, kind=kind.value, phase=job.phase, at=moment(epoch) or now, **more)

    # Evictions can fall between two polls, so they are counted from the scheduler's own counter.
    restarts = min((after.restarts or 0) - (before.restarts or 0), _MOST_RESTARTS_AT_ONCE)
    eviction = after.eviction if after.eviction != before.eviction else None
    if job.array is None:
        for _ in range(restarts - bool(eviction)):
            yield event(Kind.REQUEUED, eviction.at if eviction else None)
        if eviction:
            yield event(Kind.EVICTED, eviction.at, place=eviction.machine or "", reason=eviction.reason)
    if old.held and not new.held and new.state is not State.CANCELLED and job.phase != Phase.UNKNOWN:
        yield event(Kind.RELEASED, after.started_at if new.state is not State.PENDING else None)
    if old.state is State.PENDING and _moved(before.effective.queue, after.effective.queue, new.state):
        yield event(Kind.MOVED, place=after.effective.queue)
    if after.started_at != before.started_at and after.started_at and new.state is not State.PENDING:
        yield event(Kind.STARTED, after.started_at, place=after.machines or "")
    if new.held and not old.held:
        yield event(Kind.HELD, reason=after.reason)
    if new.suspended != old.suspended and new.state is State.RUNNING:
        yield event(Kind.SUSPENDED if new.suspended else Kind.RESUMED)
    if not new.state.live and (new.state is not old.state or (job.array is None and ran_again(before, after))):
        yield event(Kind.ENDED, after.ended_at)


def unrecorded_starts(revised: Sequence[tuple[Job, JobInfo]]) -> list[JobEvent]:
    """A run that began before its job was first seen has no event, and a requeue would leave no trace of it."""
    runs = {
        job.pk: before
        for job, before in revised
        if job.array is None and before.started_at and before.started_at != job.info.started_at
        if before.status.state is State.RUNNING and job.info.restarts != before.restarts
    }
    recorded = set(JobEvent.objects.filter(job__in=runs, kind=Kind.STARTED).values_list("job", flat=True))
    started = {"kind": Kind.STARTED.value, "phase": Phase.RUNNING.value}
    return [
        new_row(JobEvent, job_id=pk, at=moment(run.started_at), place=run.machines or "", **started)
        for pk, run in runs.items()
        if pk not in recorded
    ]


def lifted_outside(were_held: Sequence[Job], now: datetime) -> list[JobEvent]:
    """For those that are free of the operator's hold, though no command of the portal released them."""
    freed = {job.pk: job for job in were_held if not job.imposed_by and (job.live or job.started_at)}
    if not freed:
        return []
    releases = CommandItem.objects.filter(action=Action.RELEASE, outcome=Outcome.SENT)
    ours = set(
        releases.filter(job__in={*freed, *(job.parent_id for job in freed.values())}).values_list("job", flat=True)
    )
    outside = [pk for pk, job in freed.items() if not ours & {pk, job.parent_id}]
    return [JobEvent(job_id=pk, kind=Kind.LIFTED.value, phase=freed[pk].phase, at=now) for pk in outside]


def _moved(old_queue: str | None, new_queue: str | None, state: State) -> bool:
    # A job that may run in several queues names just one once it starts.
    return bool(old_queue and new_queue) and old_queue != new_queue and state is State.PENDING
