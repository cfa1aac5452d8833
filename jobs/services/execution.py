"""The worker's side of a command: claim it, look again, record “sent”, call the scheduler, look once more."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Protocol, runtime_checkable

from django.conf import settings
from django.db import IntegrityError, InterfaceError, OperationalError, transaction
from django.db.models import F, Max
from django.utils import timezone

from jobs.domain import codec
from jobs.domain.actions import Action
from jobs.domain.request import InvalidRequest
from jobs.domain.states import Source
from jobs.domain.units import ceil_div
from jobs.models import Cluster, Command, CommandItem, Job, Outcome
from jobs.models.bulk import update_rows
from jobs.models.locks import writing_jobs
from jobs.queries.policies import lapsed_decisions
from jobs.queries.standing import standing_behind
from jobs.schedulers.contract import Adapter, Reply, Target
from jobs.schedulers.errors import NotSent, Refused, SchedulerError
from jobs.schedulers.outgoing import outgoing
from jobs.services import heartbeat, outcomes, submissions
from jobs.services.clusters import adapter_for
from jobs.services.sync import refresh

logger = logging.getLogger(__name__)

Status = Command.Status

# Among the facts of an item's verdict: the machines that its job is to stay away from, with commas between.
AVOID = "avoid"

_LEAST_STEP, _MOST_STEPS = 500, 5
_LAPSED = "Its policy has been changed or switched since, or the decision has waited too long to be trusted."


@runtime_checkable
class KeepsOff(Protocol):
    """An adapter that can keep a waiting or held job off some machines, besides those that it avoids already."""

    def keep_off(self, target: Target, machines: Sequence[str]) -> Reply: ...


class ClaimLost(Exception):
    """The command was taken for abandoned, and is now another worker's."""


def run_queued(cluster: Cluster, lane: str) -> None:
    """Runs a lane's commands in order, unless another worker is at it."""
    while command := _claim(cluster, lane):
        cluster.refresh_from_db()
        command.cluster = cluster
        cluster.standing = standing_behind(command)
        run = Run(command)
        with suppress(ClaimLost), heartbeat.renewing(run.touch):
            run.execute()


def _claim(cluster: Cluster, lane: str) -> Command | None:
    queued = Command.objects.filter(cluster=cluster, lane=lane, status=Status.QUEUED).order_by("pk")
    with suppress(IntegrityError), transaction.atomic():
        command = queued.defer("typed").first()
        if command and queued.filter(pk=command.pk).update(
            status=Status.RUNNING, claims=F("claims") + 1, touched_at=timezone.now()
        ):
            command.refresh_from_db(fields=["status", "claims"])
            return command
    return None


class Run:
    def __init__(self, command: Command) -> None:
        self.command = command
        self.cluster = command.cluster
        self._mine = Command.objects.filter(pk=command.pk, status=Status.RUNNING, claims=command.claims)

    @cached_property
    def adapter(self) -> Adapter:
        return adapter_for(self.cluster, self.command.username or None)

    def touch(self) -> bool:
        return bool(self._mine.update(touched_at=timezone.now()))

    def execute(self) -> None:
        unsent = self.command.items.filter(outcome=Outcome.UNSENT)
        read_back = False
        try:
            self._send_all(list(unsent))
            read_back = self._read_back()
        except SchedulerError as error:
            unsent.update(outcome=Outcome.FAILED, message=f"Nothing was sent. {error}")
        except ClaimLost, OperationalError, InterfaceError:  # another worker takes it up
            raise
        except Exception as error:
            logger.exception("Command %s crashed", self.command.pk)
            unsent.update(outcome=Outcome.FAILED, message=f"Nothing was sent: whyqueued itself failed. {error!r}")
        with transaction.atomic():
            self._mine.update(status=Status.VERIFYING, touched_at=timezone.now())
            if not settings.SITE_MODE:  # a site polls often enough
                Cluster.objects.filter(pk=self.cluster.pk).update(acted_at=timezone.now())
        outcomes.settle(self.command, read_at=timezone.now() if read_back else None)
        who = {"command": self.command.pk, "cluster": self.cluster.name, "account": self.command.username}
        logger.info("Ran a command: %s", self.command.action, extra=who)

    def _send_all(self, items: Sequence[CommandItem]) -> None:
        standing = self.cluster.standing
        if self.command.as_operator and not standing.operator:
            raise NotSent("Its sender may no longer act as an operator here.")
        if not self.command.as_operator and standing.barred:
            raise NotSent(standing.barred)
        if items and self.adapter.transport.login.user != (self.command.username or self.cluster.username):
            raise NotSent(f"It would have run as {self.adapter.transport.login.user}.")
        actions = [item for item in items if item.request is None]
        self._look_again(actions)
        self._edit([item for item in actions if item.open and item.changes])
        for item in actions:
            if item.open and item.verdict and AVOID in item.verdict.facts:
                self._keep_off(item, item.verdict.facts[AVOID].split(","))

        # A copy replaces a live job: neither the copy nor the cancellation goes ahead alone.
        left_alone = {item.job_id: item.message for item in actions if not item.open}
        for item in items:
            if item.request is not None and item.job_id in left_alone:
                _skip([(item, left_alone[item.job_id])])
            elif item.request is not None and submissions.repeats_a_rerun(item):
                _skip([(item, "It has been run again already.")])
            elif item.request is not None:
                self._submit(item)
        not_copied = self.command.items.filter(request__isnull=False).exclude(outcome=Outcome.DONE)
        kept = set(not_copied.values_list("job", flat=True)) if actions else set()
        _skip([(item, "It was kept, as it has no copy.") for item in actions if item.open and item.job_id in kept])

        by_action = defaultdict(list)
        for item in actions:
            # A job is released only once its change has taken, or it would fail just as before.
            if item.action and item.open and not outcomes.unapplied(item):
                by_action[Action(item.action)].append(item)
        for action, group in by_action.items():
            self._send_in_steps(action, group)

    def _look_again(self, items: Sequence[CommandItem]) -> None:
        if not items:
            return
        unread, lapsed = self._read(items), lapsed_decisions(self.command)
        # A person who wants a job gone does so whatever its state.
        blind = [i for i in items if i.job_id in unread and not (self.command.user_id and i.action == Action.CANCEL)]
        _skip([(item, "The scheduler's record of it could not be read, so it was left alone.") for item in blind])
        _skip([(item, _LAPSED) for item in items if item.job_id in lapsed])
        _skip([(item, objection) for item in items if item.open and (objection := _objection(item))])

    def _read(self, items: Sequence[CommandItem]) -> set[int]:
        unread = refresh(self.cluster, [item.job_id for item in items if item.job_id])
        outcomes.attach_jobs(items, self.cluster)
        return unread

    def _edit(self, items: Sequence[CommandItem]) -> None:
        for item in items:
            self._change(item)
        if followed := [item for item in items if item.action and item.open]:
            self._read(followed)

    def _change(self, item: CommandItem) -> None:
        assert item.job
        assert item.changes is not None
        self._mark_sent([item])
        try:
            reply = self.adapter.change(
                item.job.target, item.job.info.effective, codec.changes_from_plain(item.changes)
            )
        except (SchedulerError, InvalidRequest) as error:
            self._record_error([item], error)
        else:
            self._record_replies([item], {item.job.native_id: reply})

    def _keep_off(self, item: CommandItem, machines: Sequence[str]) -> None:
        assert item.job
        assert isinstance(self.adapter, KeepsOff)
        self._mark_sent([item])
        try:
            reply = self.adapter.keep_off(item.job.target, machines)
        except SchedulerError as error:
            reply = Reply(True, str(error))
        if reply.refused:
            self._record_error([item], Refused(reply.words))

    def _send_in_steps(self, action: Action, items: Sequence[CommandItem]) -> None:
        """So that its sender sees progress, and a scheduler that has stopped answering is asked no more."""
        step = max(_LEAST_STEP, ceil_div(len(items), _MOST_STEPS))
        for start in range(0, len(items), step):
            if start:
                Cluster.objects.filter(pk=self.cluster.pk).update(revision=F("revision") + 1)
            if error := self._send(action, items[start : start + step]):
                self._record_error(items[start + step :], NotSent(f"It was not sent, as a call failed. {error}"))
                break

    def _send(self, action: Action, items: Sequence[CommandItem]) -> SchedulerError | None:
        self._mark_sent(items)
        targets = [item.job.target for item in items if item.job]
        # A hold that the owner may lift must be of the owner's kind, or the scheduler would not let them.
        as_operator = self.command.as_operator and self.command.source != Source.JOB_ERROR
        try:
            replies = self.adapter.act(action, targets, as_operator=as_operator, reason=self.command.reason)
        except SchedulerError as error:
            # A bulk action takes several calls, and an earlier one may have worked.
            self._record_error(items, error if len(items) == 1 else SchedulerError(str(error)))
            return error
        self._record_replies(items, replies)
        return None

    def _submit(self, item: CommandItem) -> None:
        try:
            item.request = submissions.complete(self.adapter, item)
            request = outgoing(type(self.adapter), item.request, item.rows)
        except InvalidRequest as error:
            return self._record_error([item], error)
        item.last_job_before = Job.objects.aggregate(last=Max("pk"))["last"] or 0
        self._mark_sent([item])
        try:
            submissions.record(self.command, item, self.adapter, self.adapter.submit(request, item.tag))
        except (SchedulerError, InvalidRequest) as error:
            self._record_error([item], error)

    def _mark_sent(self, items: Sequence[CommandItem]) -> None:
        """Before the call, so that after a crash nothing is sent twice."""
        now = timezone.now()
        for item in items:
            item.outcome, item.sent_at = Outcome.SENT, now
            if item.request is None and item.job:
                item.run = item.job.info.restarts or 0
        with writing_jobs(self.cluster.pk):
            if not self.touch():
                raise ClaimLost
            update_rows(items, ["outcome", "sent_at", "run", "last_job_before"])
            outcomes.mark_cancelled(items, True, self.command.reason)

    def _record_replies(self, items: Sequence[CommandItem], replies: dict[str, Reply]) -> None:
        answered = []
        for item in items:
            reply = replies.get(item.job.native_id) if item.job else None
            if reply is not None and (item.objected, item.message) != (reply.refused, reply.words):
                item.objected, item.message = reply.refused, reply.words
                answered.append(item)
        if answered:
            with writing_jobs(self.cluster.pk):
                update_rows(answered, ["objected", "message"])
                outcomes.mark_cancelled([item for item in answered if item.objected], False)

    def _record_error(self, items: Sequence[CommandItem], error: Exception) -> None:
        for item in items:
            item.message = str(error)
            if isinstance(error, Refused | InvalidRequest):
                item.outcome, item.field = Outcome.REFUSED, getattr(error, "field", None) or ""
            elif isinstance(error, NotSent):
                item.outcome = Outcome.FAILED
        with writing_jobs(self.cluster.pk):
            update_rows(items, ["outcome", "message", "field"])
            outcomes.mark_cancelled([item for item in items if not item.open], False)

    def _read_back(self) -> bool:
        rows = self.command.items.filter(outcome__in=(Outcome.SENT, Outcome.DONE))
        pks = [made or acted_on for made, acted_on in rows.values_list("submitted", "job") if made or acted_on]
        with suppress(SchedulerError):
            if pks:
                refresh(self.cluster, pks)
                return True
        return False


def _skip(skipped: Sequence[tuple[CommandItem, str]]) -> None:
    for item, why in skipped:
        item.outcome, item.message = Outcome.SKIPPED, why
    if skipped:  # on SQLite, even an empty transaction waits for a sync's
        with transaction.atomic():
            update_rows([item for item, _ in skipped], ["outcome", "message"])


def _objection(item: CommandItem) -> str | None:
    """Why the job, as it is now, must be left alone."""
    job = item.job
    assert job
    if job.leaving or not job.current:
        return "It has left the queue."
    if item.seen and item.seen != job.seen:
        now = f"is now {job.phase}" if item.seen.partition(".")[0] != job.phase else "was held anew or restarted"
        return f"It has changed since you saw it: it {now}."
    rulings = job.rulings
    needed = [Action.CHANGE] * bool(item.changes) + ([Action(item.action)] if item.action else [])
    return next((rulings[action].refusal for action in needed if not rulings[action].allowed), None)
