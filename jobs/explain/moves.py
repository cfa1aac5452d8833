"""Other queues, QoS and accounts under which a job could run."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from jobs.domain.info import JobInfo
from jobs.domain.inventory import QueueInfo
from jobs.domain.request import InvalidRequest
from jobs.explain.cluster_view import ClusterView
from jobs.explain.demand import Demand, demand_of
from jobs.explain.explanation import detail_of
from jobs.explain.prospects import Prospect, has_room_now, prospects
from jobs.explain.rules import broken_rules, refusals
from jobs.explain.sentences import listed, phrase
from jobs.explain.sieve import PLENTY, serves

Changes = dict[str, Any]


class Move(NamedTuple):
    changes: Changes
    prospect: Prospect


def qos_after_move(view: ClusterView, info: JobInfo, queue: str) -> Changes:
    """The changes that move a job without leaving it a QoS that the new queue refuses."""
    if queue not in view.queues:
        raise InvalidRequest(phrase("move.unknown", queue=queue, queues=listed(list(view.queues)[:20])), "queue")
    target = view.queues[queue]
    demand = demand_of(info)._replace(queue=queue)
    options = [demand._replace(qos=qos) for qos in qos_choices(view, demand, target)]
    usable = [moved for moved in options if not _qos_refusal(view, moved, target)]
    if not usable:
        raise InvalidRequest(phrase("move.no_qos", queue=queue, why=_qos_refusal(view, options[0], target)), "qos")
    chosen = usable[0]
    if chosen.qos != demand.qos:
        chosen = next((moved for moved in usable if not broken_rules(view, moved, target)), chosen)
    return {"queue": queue} | ({"qos": chosen.qos} if chosen.qos != demand.qos else {})


def futility(view: ClusterView, info: JobInfo, move: Changes) -> str | None:
    """Why the job could never start after this move, if that is certain."""
    found = prospects(view, demand_of(info).changed(move))
    if not found or not all(prospect.never for prospect in found):
        return None
    return phrase("move.futile", queue=move["queue"], why=detail_of(found[0].obstacles[0].diagnosis))


def qos_choices(view: ClusterView, demand: Demand, queue: QueueInfo) -> list[str | None]:
    """Its own, unless that is not known; then the defaults; then any that the user may have."""
    membership = view.membership(demand.owner, demand.account, queue.name)
    granted = (membership.default_qos, *membership.qos) if membership else ()
    others = [qos for qos in (queue.default_qos, *granted, *queue.qos.allowed) if qos]
    own = demand.qos or queue.default_qos
    return list(dict.fromkeys([own, *others]))


def credentials(view: ClusterView, demand: Demand, queue: QueueInfo) -> Iterator[Changes]:
    """Each account and QoS that this queue admits the job under, the least change first."""
    accounts = [membership.account for membership in view.memberships(demand.owner, queue.name)]
    for account in dict.fromkeys([demand.account, *(accounts if demand.account else ())]):
        charged = demand._replace(account=account)
        for qos in qos_choices(view, charged, queue):
            if not any(refusals(view, charged._replace(qos=qos), queue)):
                wanted = {"account": account, "qos": qos}
                yield {name: value for name, value in wanted.items() if value != getattr(demand, name)}


def other_queues(view: ClusterView, demand: Demand) -> list[QueueInfo]:
    """Those that a job could be moved to, the most fitting first. A job that names no queue may use any already."""
    if not demand.queue:
        return []
    current = demand.queue.split(",")
    queues = [
        queue
        for queue in view.queues.values()
        if queue.accepts_jobs and queue.starts_jobs and not queue.routes_to
        if queue.name not in current and queue.name not in view.reservations
    ]
    return sorted(queues, key=lambda q: (unlikely(view, demand, q), not q.default, q.max_walltime or PLENTY))


def unlikely(view: ClusterView, demand: Demand, queue: QueueInfo) -> bool:
    """It is for certain groups, and we do not know the user's; or it is for GPU jobs, and this is none."""
    return bool(queue.groups.allowed) or (not demand.gpus and view.remembered(_all_have_gpus, queue.name))


def moves(view: ClusterView, demand: Demand) -> list[Move]:
    """Where the request could run with nothing changed but its credentials, the best first."""
    found = []
    for queue in other_queues(view, demand):
        for changes in credentials(view, demand, queue):
            moved = demand.changed(changes)._replace(queue=queue.name)
            if not broken_rules(view, moved, queue):
                if not (prospect := prospects(view, moved)[0]).obstacles:
                    found.append(Move({"queue": queue.name, **changes}, prospect))
                break
    return sorted(found, key=lambda move: "account" in move.changes)


def best_move(view: ClusterView, demand: Demand) -> Move | None:
    """The same for an explanation's words and for its button."""
    return view.remembered(_best_move, demand)


def _best_move(view: ClusterView, demand: Demand) -> Move | None:
    def distance(move: Move) -> tuple[bool, ...]:
        prospect = move.prospect
        unsuited = "account" in move.changes or unlikely(view, demand, prospect.queue)
        return bool(prospect.delays), unsuited, not has_room_now(view, demand.changed(move.changes))

    return min(moves(view, demand), key=distance, default=None)


def _qos_refusal(view: ClusterView, demand: Demand, queue: QueueInfo) -> str:
    found = (obstacle.diagnosis for obstacle in refusals(view, demand, queue))
    return next((detail_of(refusal) for refusal in found if refusal.wording.startswith("qos_")), "")


def _all_have_gpus(view: ClusterView, queue: str) -> bool:
    inside = serves([view.queues[queue]])
    return {any((kind[0].gpus or {}).values()) for kind in view.kinds if inside(kind[0])} == {True}
