"""Moving many jobs or setting their QoS."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from jobs.domain.actions import Action, Actor
from jobs.domain.request import InvalidRequest, JobRequest, field_label, with_changes
from jobs.explain.moves import futility, qos_after_move
from jobs.models import Cluster, Command, CommandItem, Job, Outcome
from jobs.queries.clusters import view_of
from jobs.services.commands import Sender, bulk_refusal, enqueue, require_able


class Retarget:
    """A new queue or QoS for many jobs. With no value yet, it tells only which jobs could be given one."""

    def __init__(self, field: str, value: str) -> None:
        """Raises InvalidRequest."""
        self.field, self.value = field, value
        self._plans: dict[tuple[int, int], dict[str, Any] | str] = {}
        if value:
            with_changes(JobRequest(), {field: value}).check_values()

    def refusal(self, job: Job) -> str | None:
        plan = self.plan(job)
        return plan if isinstance(plan, str) else None

    def plan(self, job: Job) -> dict[str, Any] | str:
        """The job's changes, or why it is left alone."""
        if refusal := bulk_refusal(job, Action.CHANGE):
            return refusal
        if self.field not in job.cluster.capabilities.changeable_fields:
            return f"{field_label(self.field)}: {job.cluster.label} cannot change it after submission."
        if not self.value:
            return {}
        alike = (job.cluster_id, job.shape or -job.pk)
        if alike not in self._plans:
            self._plans[alike] = self._move(job) if self.field == "queue" else self._set_qos(job)
        return self._plans[alike]

    def _move(self, job: Job) -> dict[str, Any] | str:
        if job.queue == self.value:
            return f"It is already in queue {self.value}."
        view = view_of(job.cluster)
        try:
            move = qos_after_move(view, job.info, self.value)
        except InvalidRequest as error:
            return str(error)
        return futility(view, job.info, move) or move

    def _set_qos(self, job: Job) -> dict[str, Any] | str:
        queue = view_of(job.cluster).queues.get(job.queue)
        if queue and not queue.qos.admits(self.value):
            return f"Queue {job.queue} does not allow QoS {self.value}."
        return {"qos": self.value}


def change_many(retarget: Retarget, jobs: Iterable[tuple[Job, str]], sender: Sender, reason: str) -> list[Command]:
    """One command for each cluster. A job that cannot take the change is reported as skipped. Raises NotAllowed."""
    groups: dict[tuple[Cluster, Actor], list[CommandItem]] = defaultdict(list)
    for job, seen in jobs:
        require_able(job.actor)
        plan = retarget.plan(job)
        fields = {"outcome": Outcome.SKIPPED, "message": plan} if isinstance(plan, str) else {"changes": plan}
        groups[job.cluster, job.actor].append(CommandItem(job_id=job.pk, seen=seen, **fields))
    sent = []
    for ((cluster, actor), items), part in zip(groups.items(), sender.for_each_part(), strict=False):
        asked = (retarget.field, retarget.value, tuple((item.job_id, item.seen) for item in items))
        sent.append(enqueue(cluster, Action.CHANGE, asked, items.copy, part, reason, actor=actor))
    return sent
