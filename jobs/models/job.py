from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.db.models.base import ModelState
from django.db.models.fetch_modes import FetchMode
from django.urls import reverse

from jobs.domain import codec
from jobs.domain.actions import Action, Actor, Ruling, Subject
from jobs.domain.arrays import ArraySummary
from jobs.domain.causes import Cause, Diagnosis, NativeReason
from jobs.domain.info import JobInfo, Outlook, Series, Usage
from jobs.domain.request import JobRequest, with_changes
from jobs.domain.standing import Reach
from jobs.domain.states import Flag, Phase, Source, State, Status
from jobs.explain.comparison import Difference, compare
from jobs.explain.hosts import short_names
from jobs.models.cluster import Cluster
from jobs.models.fields import DomainField, choices
from jobs.schedulers.contract import Analysis, Origin, Target

RECENT = timedelta(hours=24)
SORT_COLUMNS = ("submitted_at", "name", "phase", "queue", "cores", "memory", "walltime")
LABELS = ("name", "comment", "directory")  # a job may have none
GROUPINGS = (*LABELS, "owner")


def moment(epoch: int | None) -> datetime | None:
    return datetime.fromtimestamp(epoch, UTC) if epoch else None


def node_words(machines: str) -> str:
    return f" {' '.join(short_names(machines))} ".replace("\0", "")


class JobQuerySet(models.QuerySet["Job"]):
    def visible(self, clusters: Mapping[int, Cluster], *, own: bool = False) -> JobQuerySet:
        """The one place that decides which jobs may be shown to the person whom these clusters were read for."""
        if not settings.SITE_MODE:  # only their own are mirrored
            return self.exclude(cluster__in=Cluster.objects.exclude(pk__in=clusters))
        allowed = Q(pk__in=[])
        for pk, cluster in clusters.items():
            username, sees = cluster.standing.username, Reach() if own else cluster.standing.sees
            whose = Q() if sees.everyone else Q(owner__in=[username] if username else []) | Q(account__in=sees.accounts)
            allowed |= Q(cluster=pk) & whose
        return self.filter(allowed)


class Job(models.Model):
    """The mirror of one job, array or array task. Only `jobs.services` changes it."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="jobs", db_index=False)
    native_id = models.TextField()
    current = models.BooleanField(default=True, help_text="False once the scheduler has reused its id.")
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="task_rows", db_index=False)
    task_id = models.IntegerField(null=True)
    origin = models.ForeignKey(
        "self", models.SET_NULL, null=True, related_name="copies", db_index=False, help_text="The job that it reruns."
    )
    template = models.ForeignKey("JobTemplate", models.SET_NULL, null=True, related_name="+", db_index=False)

    # Derived from `info` and what the portal itself did, to filter and sort by. Zero is "not known".
    recent = models.BooleanField(default=True, help_text="No task, and live or lately ended.")
    state = models.CharField(max_length=10, choices=choices(State))
    flags = models.SmallIntegerField(default=0)
    source = models.CharField(max_length=12, blank=True, choices=choices(Source))
    phase = models.CharField(max_length=10, choices=choices(Phase))
    cause = models.CharField(max_length=30, blank=True, choices=choices(Cause))
    stuck = models.BooleanField(default=False, help_text="Waiting will not help it, or it failed lately.")
    stuck_tasks = models.IntegerField(default=0)
    attention = models.BooleanField(default=False, help_text="It or one of its tasks is stuck.")
    subject = models.TextField(blank=True, help_text="The file or machine that its cause is about.")
    shape = models.BigIntegerField(null=True, help_text="The same for pending jobs that must have the same cause.")
    rewritten = models.BooleanField(default=False, help_text="The site changed its request.")
    guarded = models.BooleanField(default=False, help_text="Live, with a ceiling of CPU time that the portal keeps.")
    owner = models.TextField()
    name = models.TextField(blank=True)
    comment = models.TextField(blank=True)
    search = models.TextField(blank=True, help_text="Its id, name and comment, in lower case.")
    nodes = models.TextField(blank=True, help_text="Where it runs or last ran: short names, each between spaces.")
    waits_for = models.TextField(blank=True, help_text="The id of the first dependency that is not met.")
    directory = models.TextField(blank=True)
    queue = models.TextField(blank=True)
    account = models.TextField(blank=True)
    qos = models.TextField(blank=True)
    cores = models.BigIntegerField(default=0)
    memory = models.BigIntegerField(default=0)
    walltime = models.BigIntegerField(default=0)
    submitted_at = models.DateTimeField()
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    end_seen_at = models.DateTimeField(null=True, help_text="It is recent for a day from then, however late that was.")

    # What the portal's own commands did, for schedulers that do not record who acted.
    own_flags = models.SmallIntegerField(default=0)
    cancelled_here = models.BooleanField(default=False)
    # They become `note` and `verdict` once it has ended: a cancellation may fail, and leave a hold as it was.
    cancel_note = models.TextField(blank=True)
    cancel_verdict = DomainField(Diagnosis, null=True)
    imposed_by = models.CharField(
        max_length=12,
        blank=True,
        choices=choices(Source),
        help_text="Behind the portal's hold or suspension as operator.",
    )
    verdict = DomainField(Diagnosis, null=True)  # why the portal held or ended it, if not at a person's word
    rerun = models.BooleanField(default=False, help_text="A copy of it has been submitted.")
    note = models.TextField(blank=True, help_text="The reason given with a hold, suspension or cancellation.")

    # The sync's bookkeeping.
    observed = models.BigIntegerField(default=0, help_text="The number of the last observation written.")
    changed = models.BigIntegerField(default=0, help_text="Rises with each write, in the order of their commits.")
    in_queue = models.BooleanField(default=False)
    fingerprint = models.BigIntegerField(null=True)
    record_fingerprint = models.BigIntegerField(null=True)
    awaited_since = models.DateTimeField(null=True, help_text="Set while its history record is looked for.")
    lookups = models.SmallIntegerField(default=0)

    diagnosis = DomainField(Diagnosis, null=True)
    log_diagnosis = DomainField(Diagnosis, null=True)  # what the end of its error output showed
    array = DomainField(ArraySummary, null=True)
    info = DomainField(JobInfo)
    # As submitted, less the script, which its command item holds.
    requested = DomainField(JobRequest, null=True)
    edits = models.JSONField(null=True, help_text="Request fields that the portal has changed since.")

    objects = JobQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "native_id"], condition=Q(current=True), name="one_job_per_id")
        ]
        indexes = [
            models.Index(
                fields=["cluster", "native_id", "fingerprint", "in_queue"],
                condition=Q(in_queue=True),
                name="job_in_queue",
            ),
            models.Index(fields=["cluster"], condition=Q(awaited_since__isnull=False), name="job_awaited"),
            models.Index(fields=["parent", "task_id"], condition=Q(parent__isnull=False), name="job_tasks"),
            models.Index(fields=["cluster", "shape"], condition=Q(shape__isnull=False), name="job_shapes"),
            models.Index(
                fields=["cause", "phase", "subject", "cluster", "stuck"], condition=Q(stuck=True), name="job_stuck"
            ),
            models.Index(fields=["template"], condition=Q(template__isnull=False), name="job_runs"),
            models.Index(fields=["cluster", "guarded"], condition=Q(guarded=True), name="job_guarded"),
            models.Index(fields=["owner", "recent", "submitted_at", "id"], name="job_by_owner"),
            models.Index(fields=["cluster", "changed"], name="job_changes"),
            models.Index(fields=["origin"], condition=Q(origin__isnull=False), name="job_copies"),
            models.Index(fields=["ended_at"], condition=Q(recent=True, ended_at__isnull=False), name="job_ageing"),
            models.Index(fields=["submitted_at", "id"], name="job_history"),
            # Holds all that is filtered and counted, so that those queries never read the wide rows.
            models.Index(
                fields=[
                    "phase",
                    "attention",
                    "cluster",
                    "cause",
                    "queue",
                    "account",
                    "search",
                    "recent",
                ],
                condition=Q(recent=True),
                name="job_counts",
            ),
            *(
                models.Index(fields=[column, "id"], condition=Q(recent=True), name=f"job_by_{column}")
                for column in SORT_COLUMNS
            ),
            # With no id in them, PostgreSQL stores each distinct entry once.
            *(
                models.Index(
                    fields=[column, "phase", "attention", "cluster", "recent"],
                    condition=Q(recent=True),
                    name=f"job_groups_{column}",
                )
                for column in GROUPINGS
            ),
        ]

    def __str__(self) -> str:
        return f"{self.native_id} {self.name}".strip()

    def get_absolute_url(self) -> str:
        return reverse("job", args=[self.pk])

    @classmethod
    def from_db(
        cls,
        db: str | None,
        field_names: Collection[str],
        values: Collection[Any],
        *,
        fetch_mode: FetchMode | None = None,
    ) -> Self:
        """Twice as fast as the constructor, which a bulk action would call tens of thousands of times."""
        job = cls.__new__(cls)
        job.__dict__.update(zip(field_names, values, strict=True), _state=ModelState())
        job._state.adding, job._state.db = False, db
        if fetch_mode:
            job._state.fetch_mode = fetch_mode
        return job

    @property
    def status(self) -> Status:
        return Status(State(self.state), Flag(self.flags), Source(self.source) if self.source else None)

    @property
    def live(self) -> bool:
        return State(self.state).live

    @property
    def leaving(self) -> bool:
        """Gone from the queue, with its end not yet on record."""
        return self.live and self.awaited_since is not None and self.array is None

    @property
    def phases(self) -> set[Phase]:
        return set(self.array.counts) if self.array else {Phase(self.phase)}

    @property
    def seen(self) -> str:
        """What a command freezes of the job: the state that the user saw, and which run it was."""
        return f"{self.phase}.{self.flags}.{self.info.restarts or 0}"

    @property
    def target(self) -> Target:
        return Target(self.native_id, self.status, self.array.live_statuses if self.array else ())

    @property
    def asked_for(self) -> JobRequest | None:
        """The request with our own later edits."""
        if self.requested and self.edits:
            return with_changes(self.requested, codec.changes_from_plain(self.edits))
        requested: JobRequest | None = self.requested
        return requested

    @property
    def differences(self) -> list[Difference]:
        return compare(self.asked_for, self.info) if self.asked_for else []

    @property
    def full_name(self) -> str:
        """The column is cut short, to fit an index."""
        return (self.requested and self.requested.name) or self.info.effective.name or ""

    @property
    def tasks_may_differ(self) -> bool:
        """An array whose request, as the scheduler tells it, has the arguments and files of just one task."""
        return self.array is not None and self.requested is None and self.cluster.adapter_class.tasks_differ

    @property
    def actor(self) -> Actor:
        return self.cluster.standing.actor(self.owner)

    @property
    def mine(self) -> bool:
        return self.owner == self.cluster.standing.username

    @property
    def readable(self) -> bool:
        """Whether the viewer may see its script, environment and output."""
        return self.cluster.standing.may_read(self.owner, self.account)

    @property
    def rulings(self) -> dict[Action, Ruling]:
        target = self.target
        subject = Subject(
            owner=self.owner,
            status=target.status,
            task_statuses=target.task_statuses,
            rerunnable=self.info.effective.rerunnable,
        )
        return self.cluster.rulings_on(subject)


class JobEvent(models.Model):
    """A change that the sync saw."""

    class Kind(models.TextChoices):
        HELD = "held"
        RELEASED = "released"
        STARTED = "started"
        SUSPENDED = "suspended"
        RESUMED = "resumed"
        REQUEUED = "requeued", "Went back to the queue"
        EVICTED = "evicted"
        MOVED = "moved"
        ENDED = "ended"
        LIFTED = "lifted", "The operator's hold was lifted outside the portal"

    job = models.ForeignKey(Job, models.CASCADE, related_name="events")
    at = models.DateTimeField()
    kind = models.CharField(max_length=12, choices=Kind)
    phase = models.CharField(max_length=10, choices=choices(Phase))
    place = models.TextField(blank=True, help_text="The machine, or the new queue.")
    reason = DomainField(NativeReason, null=True)

    class Meta:
        ordering = ["pk"]
        indexes = [models.Index(fields=["at"], condition=Q(kind="lifted"), name="event_lifted")]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} at {self.at:%Y-%m-%d %H:%M:%S}"


class Drift(models.Model):
    """Values that change by themselves, kept out of the job's wide row."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="+")
    outlook = DomainField(Outlook, null=True)
    usage = DomainField(Usage, null=True)
    series = DomainField(Series, null=True)

    def __str__(self) -> str:
        return f"Drift of job {self.job_id}"


class Detail(models.Model):
    """Something costly, fetched when a page asks for it and kept briefly."""

    class Kind(models.TextChoices):
        SCRIPT = "script"
        ERRORS = "errors"
        ANALYSIS = "analysis"

    job = models.ForeignKey(Job, models.CASCADE, related_name="+", db_index=False)
    kind = models.CharField(max_length=10, choices=Kind)
    seen = models.TextField()
    asked_at = models.DateTimeField()
    ready = models.BooleanField(default=False)
    text = models.TextField(blank=True)
    origin = DomainField(Origin, null=True)  # comes with a script
    analysis = DomainField(Analysis, null=True)
    problem = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "kind"], name="one_detail_per_kind")]

    def __str__(self) -> str:
        return f"{self.kind} of job {self.job_id}"
