"""Looks past a scheduler's first reason, which names one obstacle and not always the fatal one."""

from dataclasses import dataclass, replace

from jobs.domain.causes import Cause, Diagnosis
from jobs.domain.info import JobInfo
from jobs.domain.states import State
from jobs.explain.catalogue import FATAL_CAUSES, with_also
from jobs.explain.cluster_view import ClusterView
from jobs.explain.demand import Demand, demand_of
from jobs.explain.obstacles import lasting_obstacles, with_better_queue
from jobs.explain.preview import preview
from jobs.explain.prospects import prospects
from jobs.explain.turn import turn

__all__ = ["preview", "real_cause", "turn"]

_SOON = 600  # seconds
_IN_LINE = frozenset({Cause.PRIORITY, Cause.RESOURCES_BUSY})
_LIMITS = frozenset({Cause.USER_LIMIT, Cause.GROUP_LIMIT, Cause.ALLOCATION_EXHAUSTED})
_AWAY = frozenset({Cause.RESERVATION, Cause.NODES_UNAVAILABLE})
_LOOKED_PAST = _IN_LINE | _LIMITS | _AWAY | {*FATAL_CAUSES, Cause.QUEUE_CLOSED, Cause.LICENSE}
# True in themselves, but the job may be unable to start even when they are over.
_KEPT = frozenset(
    {Cause.USER_HOLD, Cause.ADMIN_HOLD, Cause.DEPENDENCY_WAITING, Cause.DEPENDENCY_FAILED, Cause.BEGIN_TIME}
)


@dataclass(frozen=True, slots=True)
class _Findings:
    never: Diagnosis | None = None
    first: Diagnosis | None = None  # the same, without a second obstacle
    suspected: tuple[Diagnosis, ...] = ()
    delays: tuple[Diagnosis, ...] = ()

    @property
    def nodes_down(self) -> Diagnosis | None:
        return next((delay for delay in self.delays if delay.cause is Cause.NODES_UNAVAILABLE), None)


def real_cause(view: ClusterView, info: JobInfo, diagnosis: Diagnosis | None) -> Diagnosis | None:
    """Takes the scheduler's diagnosis, and returns it or a truer one."""
    if diagnosis is None or info.status.state is not State.PENDING:
        return diagnosis
    cause = diagnosis.cause
    unknown = cause is Cause.UNKNOWN and not info.status.held
    if cause not in _LOOKED_PAST and cause not in _KEPT and not unknown:
        return diagnosis
    found = view.remembered(_findings, demand_of(info))
    if cause is Cause.BEGIN_TIME and _about_to_join(view, info) and (down := found.nodes_down):
        return down  # as when it was requeued because its only node died
    if cause in _KEPT:
        return with_also(diagnosis, found.first) if found.first else diagnosis
    if cause is Cause.QOS_OR_ACCOUNT_INVALID and info.status.held and diagnosis.wording:
        return diagnosis  # the adapter knows what else it takes to lift this hold
    if found.never:
        return found.never
    for suspected in found.suspected:
        if suspected.cause is cause:
            return suspected
    for delay in found.delays:
        if _explains(delay, diagnosis):
            return delay
    return diagnosis


def _about_to_join(view: ClusterView, info: JobInfo) -> bool:
    return (start := info.effective.start_after) is not None and start.timestamp() < view.now + _SOON


def _explains(delay: Diagnosis, reported: Diagnosis) -> bool:
    if reported.cause in _LIMITS:
        resource = reported.facts.get("resource")
        same_kind = delay.cause is reported.cause or (resource is not None and delay.cause in _LIMITS)
        return same_kind and resource in (None, delay.facts["resource"])
    if reported.cause in _IN_LINE:
        # Not every site holds back a job that its allocation may not cover.
        return delay.cause is not Cause.ALLOCATION_EXHAUSTED
    return delay.cause is reported.cause or (delay.cause in _AWAY and reported.cause in _AWAY)


def _findings(view: ClusterView, demand: Demand) -> _Findings:
    found = prospects(view, demand)
    if obstacles := lasting_obstacles(view, demand):
        sure = [obstacle.diagnosis for obstacle in obstacles if obstacle.sure]
        if not all(prospect.never for prospect in found):
            return _Findings(suspected=tuple(with_better_queue(view, demand, o.diagnosis) for o in obstacles))
        first = with_better_queue(view, demand, sure[0])
        if len(found) > 1:
            first = replace(first, facts={**first.facts, "queues": len(found)})
        second = next((other for other in sure if _subject(other) != _subject(first)), None)
        return _Findings(with_also(first, second) if second else first, first)
    possible = [prospect for prospect in found if not prospect.obstacles]
    # With a choice of queues, it is delayed only if it is delayed in each.
    return _Findings(delays=possible[0].delays if possible and all(p.delays for p in possible) else ())


def _subject(obstacle: Diagnosis) -> object:
    return obstacle.facts.get("resource", obstacle.wording)
