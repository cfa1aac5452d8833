"""The fixes on offer for a job: planned by `explain`, and allowed or not by the one set of rules."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from django.utils import timezone

from jobs.domain import codec
from jobs.domain.actions import Action, Ruling
from jobs.domain.request import JobRequest, field_label
from jobs.domain.states import Phase
from jobs.explain.comparison import say_value
from jobs.explain.fixes import Fix, plan_fixes
from jobs.models import Job
from jobs.queries.clusters import view_of
from jobs.queries.earlier_output import outputs_kept
from jobs.queries.explanations import diagnosis_for_viewer
from jobs.queries.requests import copy_of

_UNKNOWN_ENVIRONMENT = (
    "It was submitted outside the portal, so its environment is unknown. The copy gets your login environment."
)


@dataclass(frozen=True, slots=True)
class Change:
    label: str
    before: str
    after: str


@dataclass(frozen=True, slots=True)
class Offer:
    job: Job
    fix: Fix
    ruling: Ruling
    copy: Callable[[], JobRequest] | None  # for a fix that submits one

    @property
    def mark(self) -> str:
        """Stands for the job's state and the fix's values, so that a click does only what was shown."""
        shown = (self.job.seen, self.fix.name, codec.changes_to_plain(self.fix.changes), self.fix.resubmit)
        return hashlib.sha256(codec.encode(shown).encode()).hexdigest()[:12]

    @property
    def ready(self) -> bool:
        """Whether it can be applied with nothing more from the user."""
        return self.ruling.allowed and not self.fix.needs

    @property
    def core_seconds(self) -> int | None:
        """The most that a copy could use. None if it has no time limit."""
        job = self.job
        walltime = self.fix.changes.get("walltime") or job.walltime
        tasks = job.array.counts.get(Phase(job.phase), 1) if job.array else 1
        return walltime * (job.cores or 1) * tasks if walltime else None

    @property
    def changes(self) -> list[Change]:
        zone = timezone.get_current_timezone()
        values = {**(outputs_kept(self.job) if self.fix.resubmit else {}), **self.fix.changes}
        return [
            Change(
                field_label(name),
                say_value(name, getattr(self.job.info.effective, name), zone),
                say_value(name, value, zone),
            )
            for name, value in values.items()
        ]

    @property
    def warnings(self) -> list[str]:
        outside = self.fix.resubmit and (self.job.parent or self.job).requested is None
        return list(filter(None, (self.fix.warning, _UNKNOWN_ENVIRONMENT if outside else None, self.ruling.cost)))


def offers(job: Job, given: Mapping[str, str] | None = None) -> list[Offer]:
    # An array whose stuck tasks have rows of their own is fixed through those.
    by_tasks = job.array and not any(group.status == job.info.status for group in job.array.folded)
    if (diagnosis := diagnosis_for_viewer(job)) is None or job.rerun or job.leaving or (by_tasks and job.stuck_tasks):
        return []
    cluster = job.cluster
    planned = plan_fixes(
        view_of(cluster),
        cluster.scheduler,
        job.info,
        diagnosis,
        cluster.capabilities,
        usage=job.info.usage,
        given=given,
    )
    rulings = job.rulings
    return [
        Offer(job, fix, _ruling(job, fix, rulings), partial(copy_of, job, fix.changes) if fix.resubmit else None)
        for fix in planned
    ]


def _ruling(job: Job, fix: Fix, rulings: Mapping[Action, Ruling]) -> Ruling:
    if not fix.actionable:
        return Ruling(f"The portal cannot do this for you: {fix.label}.", applies=False)
    if why := job.actor.barred:
        return Ruling(why, forbidden=True)
    if fix.resubmit and (not job.mine or job.actor.operator):
        return Ruling("Only its owner can run a job again.", forbidden=True)
    if fix.resubmit and job.tasks_may_differ:
        return Ruling("Each task may have its own arguments and files, so one copy cannot stand for them all.")
    if fix.resubmit and not job.cluster.adapter_class.offers("origin") and (job.parent or job).requested is None:
        return Ruling(f"{job.cluster.label} does not give back all of its request. Use “Run again with changes”.")
    if fix.resubmit:
        # A copy must not be a way round a hold that its owner may not lift.
        needed = [Action.CANCEL] * job.live + [Action.RELEASE] * (job.phase == Phase.HELD)
    else:
        needed = [Action.CHANGE] * bool(fix.changes) + ([fix.action] if fix.action else [])
    ruled = [rulings[action] for action in needed]
    return next((ruling for ruling in ruled if not ruling.allowed or ruling.cost), Ruling())
