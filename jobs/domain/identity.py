"""Whether two reports under one id are of one job, and what the later adds to the earlier."""

from dataclasses import replace

from jobs.domain.causes import Cause, Diagnosis
from jobs.domain.info import JobInfo
from jobs.domain.request import with_changes
from jobs.domain.states import State
from jobs.domain.units import MINUTE

# Queue and history may round one moment differently.
_SLACK = 2
_KEPT_FOR_LIFE = ("tag", "submitted_at", "restarts", "eviction", "engine")
_KEPT_AT_THE_END = (*_KEPT_FOR_LIFE, "comment", "started_at", "cores", "memory", "machines", "usage", "progress")


def same_job(known: JobInfo, seen: JobInfo) -> bool:
    """Schedulers reuse ids, and some reset a job's submission time when it is requeued."""
    if known.owner != seen.owner:
        return False
    if known.tag and seen.tag:
        return known.tag == seen.tag
    if known.submitted_at and seen.submitted_at:
        return abs(seen.submitted_at - known.submitted_at) <= _SLACK or _requeued(known, seen)
    return not _began_after_the_end(known, seen) or _requeued(known, seen)


def same_array(known: JobInfo, seen: JobInfo) -> bool:
    """The tasks of one array can differ in their submission times."""
    alike = known.owner == seen.owner and _same_name(known, seen) and not (known.tag and seen.tag)
    return same_job(known, seen) or (alike and known.status.state.live)


def is_outdated(known: JobInfo, record: JobInfo) -> bool:
    """Whether a history record is of an earlier run, or of an earlier job with this id."""
    latest_event = max(known.submitted_at or 0, known.started_at or 0)
    return record.ended_at is not None and record.ended_at < latest_event - _SLACK


def saw_last_run(known: JobInfo, record: JobInfo) -> bool:
    return abs((known.started_at or 0) - (record.started_at or 0)) <= _SLACK


def ran_again(known: JobInfo, seen: JobInfo) -> bool:
    """Whether a job that had ended was requeued, and has begun another run."""
    if not (known.ended_at and seen.started_at) or known.status.state.live or known.groups:
        return False
    requeued = (seen.restarts or 0) > (known.restarts or 0)
    # Some schedulers tell times to the minute.
    return seen.started_at >= known.ended_at + (0 if requeued else MINUTE)


def updated(known: JobInfo, seen: JobInfo) -> JobInfo:
    """Schedulers forget a job's details as it ends, so the last ones seen are kept."""
    ended = not seen.status.state.live
    names = _KEPT_AT_THE_END if ended else _KEPT_FOR_LIFE
    kept = {name: getattr(known, name) for name in names if getattr(seen, name) is None}
    # A machine's reason shows only until the job starts again.
    if known.eviction and seen.eviction and seen.eviction.at == known.eviction.at and not seen.eviction.reason.text:
        kept["eviction"] = known.eviction
    # A scheduler may show a job as running a moment before it counts that start.
    if seen.status.state is State.RUNNING and (known.restarts or 0) > (seen.restarts or 0):
        kept["restarts"] = known.restarts
    if ended:
        kept["effective"] = with_changes(known.effective, seen.effective.given())
    return replace(seen, **kept)


def completed(known: JobInfo, record: JobInfo) -> JobInfo:
    """Adds a history record. What the queue itself said of the job's end and its request is more exact."""
    merged = updated(known, record)
    if known.status.state is not State.PENDING:  # until it starts, a job can be edited unseen
        merged = replace(merged, effective=with_changes(record.effective, known.effective.given()))
    if known.status.state is not record.status.state or known.status.state is State.UNKNOWN or ran_again(known, record):
        return merged
    told_by_queue = known.exit_code is not None or known.signal is not None
    return replace(
        merged,
        exit_code=known.exit_code if told_by_queue else record.exit_code,
        signal=known.signal if told_by_queue else record.signal,
        diagnosis=_refined(known, record),
        reason=record.reason if record.diagnosis or not known.reason.text else known.reason,
    )


def _refined(known: JobInfo, record: JobInfo) -> Diagnosis | None:
    old, new = known.diagnosis, record.diagnosis
    # A record that is unsure of the exit code has nothing to add to one that the queue told.
    if new is None or (new.cause is Cause.EXIT_ERROR and known.exit_code and not (record.exit_code or record.signal)):
        return old
    if old and old.cause is new.cause:
        return Diagnosis(new.cause, old.wording or new.wording, {**old.facts, **new.facts})
    return new


def _requeued(known: JobInfo, seen: JobInfo) -> bool:
    restarted = (seen.restarts or 0) >= max(known.restarts or 0, 1)
    return restarted and (known.status.state.live or _same_name(known, seen))


def _same_name(known: JobInfo, seen: JobInfo) -> bool:
    return known.effective.name == seen.effective.name


def _began_after_the_end(known: JobInfo, seen: JobInfo) -> bool:
    began = seen.submitted_at or seen.started_at
    return bool(known.ended_at and began and began > known.ended_at + _SLACK)
