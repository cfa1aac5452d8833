"""Writes what one observation saw into the job rows, in short transactions."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from django.db import DataError, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from jobs.domain import identity
from jobs.domain.arrays import ArraySummary
from jobs.domain.batching import batches
from jobs.domain.causes import NativeReason
from jobs.domain.info import JobInfo, TaskGroup
from jobs.domain.states import Phase, State, Status
from jobs.models import Cluster, Job, JobEvent
from jobs.models.bulk import insert_rows, new_row, update_rows
from jobs.models.locks import writing_jobs
from jobs.models.planner import renew_plans_if_new
from jobs.schedulers.contract import Listing
from jobs.schedulers.errors import SchedulerError, UnreadableOutput
from jobs.schedulers.output import arrays_request, with_files
from jobs.schedulers.registry import adapter_class
from jobs.services.arrays import roll_up
from jobs.services.events import events_between, lifted_outside, unrecorded_starts
from jobs.services.rows import Deriver, fingerprint

logger = logging.getLogger(__name__)

_BATCHES_TO_JUDGE_BY = 5
# Only a record that has changed is parsed. Change this when parsers learn more, and each is parsed once again.
_READING = 2

Report = tuple[JobInfo, int | None]  # with the fingerprint of its record


def fingerprints(listing: Listing) -> dict[str, int]:
    return {native_id: fingerprint(raw, _READING) for native_id, raw in listing.records.items()}


class Observation:
    """Make one before asking the scheduler. Its number keeps it from overwriting what a later one saw."""

    def __init__(self, cluster: Cluster, number: int | None = None) -> None:
        self.cluster = cluster
        self.number = number or self._take_number()
        self.now = timezone.now()
        self.deriver = Deriver(cluster, self.now)
        self.problems: list[str] = []
        self.unread: set[str] = set()  # ids whose rows are as they were, for want of a usable record
        self.changed = False
        self._touched_arrays: set[int] = set()
        self._adapter = adapter_class(cluster.scheduler)

    @property
    def jobs(self) -> QuerySet[Job]:
        return Job.objects.filter(cluster=self.cluster, current=True)

    def write_queue(self, listing: Listing, prints: Mapping[str, int]) -> None:
        """Parses and stores the records that `prints` names."""
        self._write(listing, prints, self._from_queue)

    def write_history(self, listing: Listing, prints: Mapping[str, int]) -> None:
        self._write(listing, prints, self._from_history)

    def write_submitted(self, info: JobInfo, last_job_before: int) -> Job:
        """Gives a new job its row, unless a sync has been quicker."""
        known = self.jobs.filter(native_id=info.native_id).first()
        # The id comes from a program on the user's own PATH, which could name anyone's job.
        if known and known.owner != info.owner and (known.live or known.in_queue or known.pk > last_job_before):
            raise SchedulerError(f"The answer named job {info.native_id}, which is someone else's.")
        if known and known.pk <= last_job_before and known.info.tag != info.tag:
            self._retire(known)
            known = None
        if known is None:
            self._store([(info, None)], self._from_queue)
        return known or self.jobs.get(native_id=info.native_id)

    def write_gone(self, native_ids: Collection[str]) -> None:
        """These are no longer listed. How they ended is for the history to say."""

        def leave(job: Job) -> None:
            job.in_queue, job.fingerprint, job.observed = False, None, self.number
            if job.live:
                job.awaited_since, job.lookups = self.now, 0

        for batch in batches(native_ids):
            self.revise(self.jobs.filter(native_id__in=batch, observed__lt=self.number), leave)

    def revise(self, jobs: QuerySet[Job], change: Callable[[Job], None]) -> None:
        """Applies a change to a batch of rows, and derives again all that follows from it."""
        with writing_jobs(self.cluster.pk):
            revised = [(job, job.info) for job in jobs.all()]
            for job, _ in revised:
                change(job)
            self._update(revised)

    def finish(self) -> None:
        """Brings arrays into line with their tasks, and tells open pages."""
        while self._touched_arrays:
            touched, self._touched_arrays = self._touched_arrays, set()
            for batch in batches(touched, 50):
                self.revise(Job.objects.filter(pk__in=batch), lambda array: roll_up(array, self.now))
            self._touched_arrays -= touched
        if self.changed:
            Cluster.objects.filter(pk=self.cluster.pk).update(revision=F("revision") + 1)
            self.changed = False

    def _take_number(self) -> int:
        cluster = Cluster.objects.filter(pk=self.cluster.pk)
        with transaction.atomic():
            cluster.update(sequence=F("sequence") + 1)
            return cluster.values_list("sequence", flat=True).get()

    def _write(self, listing: Listing, prints: Mapping[str, int], apply: Apply) -> None:
        self.problems += listing.problems
        # Schedulers list by priority, and jobs that were submitted in one second are shown in the order of their rows.
        for number, batch in enumerate(batches(sorted(sorted(prints), key=len))):
            if number == _BATCHES_TO_JUDGE_BY:
                renew_plans_if_new(Job)
            reports: list[Report] = []
            for native_id in batch:
                try:
                    reports.append((listing.parse(native_id), prints[native_id]))
                except UnreadableOutput as error:
                    self.problems.append(str(error))
                    self.unread.add(native_id)
            self._store_what_fits(reports, apply)

    def _store_what_fits(self, reports: Sequence[Report], apply: Apply) -> None:
        """A value that no column can hold costs only its own job."""
        try:
            self._store(reports, apply)
        except (ValueError, TypeError, OverflowError, DataError) as error:
            if len(reports) == 1:
                logger.warning("Could not store job %s", reports[0][0].native_id, exc_info=True)
                self.problems.append(f"Could not store job {reports[0][0].native_id}: {error}")
                self.unread.add(reports[0][0].native_id)
                return
            for report in reports:
                self._store_what_fits([report], apply)

    def _store(self, reports: Sequence[Report], apply: Apply) -> None:
        with writing_jobs(self.cluster.pk, repeatable=True):
            # Arrays first, so that their tasks find them.
            self._store_rows([report for report in reports if report[0].array_id is None], apply)
            self._store_rows([report for report in reports if report[0].array_id is not None], apply)

    def _store_rows(self, reports: Sequence[Report], apply: Apply) -> None:
        if not reports:
            return
        arrays = self._arrays_of([info for info, _ in reports if info.array_id is not None])
        known = {job.native_id: job for job in self.jobs.filter(native_id__in=[info.native_id for info, _ in reports])}
        created, revised = [], []
        for info, mark in reports:
            job = known.get(info.native_id)
            if job and (job.observed > self.number or self._superseded(job, info, apply)):
                continue
            if job and not (identity.same_array if job.array else identity.same_job)(job.info, info):
                self._retire(job)
                job = None
            before = job.info if job else None
            job = job or new_row(Job, cluster_id=self.cluster.pk, native_id=info.native_id)
            if before is None and apply == self._from_history and (array := arrays.get(info.array_id or "")):
                info = replace(info, file_patterns=array.info.file_patterns)
            apply(job, info, mark)
            job.observed = self.number
            job.array = (job.array or ArraySummary()) if info.groups else None
            if info.array_id is not None:
                if (array := arrays.get(info.array_id)) is None:
                    continue
                job.parent_id, job.task_id = array.pk, info.task_id
                job.cancelled_here |= before is None and array.cancelled_here
                if before is None and array.imposed_by and info.status.held:
                    job.imposed_by, job.note, job.verdict = array.imposed_by, array.note, array.verdict
            if before is None:
                created.append(job)
            else:
                revised.append((job, before))
        self._insert(created)
        self._update(revised)

    def _superseded(self, job: Job, info: JobInfo, apply: Apply) -> bool:
        """The history also holds earlier runs, and earlier jobs with the same id."""
        if apply != self._from_history:
            return False
        return (job.in_queue and job.live) or (job.array is None and identity.is_outdated(job.info, info))

    def _from_queue(self, job: Job, info: JobInfo, mark: int | None) -> None:
        known = job.info
        ended = not info.status.state.live
        if not ended:
            job.awaited_since = job.record_fingerprint = None
        elif known is None or known.status.state is not info.status.state or identity.ran_again(known, info):
            job.record_fingerprint, job.lookups = None, 0
            job.awaited_since = self.now if self.cluster.capabilities.has_history else None
        job.info = identity.updated(known, info) if known else info
        if known and job.record_fingerprint is not None:
            job.info = identity.completed(job.info, known)
        job.in_queue, job.fingerprint = True, mark

    def _from_history(self, job: Job, info: JobInfo, mark: int | None) -> None:
        known = job.info
        patterns = (known or info).file_patterns
        record = identity.completed(known, info) if known else info
        if not (known and identity.saw_last_run(known, info)):
            record = with_files(self._adapter, record, patterns)
        job.info = replace(record, file_patterns=patterns, file_symbols={})
        job.record_fingerprint, job.awaited_since = mark, None

    def _arrays_of(self, tasks: Sequence[JobInfo]) -> dict[str, Job]:
        """The row of each task's array, made if all its tasks had started before it was first seen."""
        examples = {str(task.array_id): task for task in tasks}
        arrays = {job.native_id: job for job in self.jobs.filter(native_id__in=examples)} if examples else {}
        for array_id, task in examples.items():
            array = arrays.get(array_id)
            if array and not identity.same_array(array.info, task):
                if not task.status.state.live and identity.is_outdated(array.info, task):
                    del arrays[array_id]
                    continue
                self._retire(array)
                array = None
            if array is None:
                info = replace(task, native_id=array_id, array_id=None, task_id=None, machines=None, usage=None)
                info = replace(info, effective=arrays_request(self._adapter, task), file_symbols={})
                array = arrays[array_id] = Job(cluster=self.cluster, native_id=array_id, info=info)
                self.deriver.derive(array)
            if array.array is None:
                array.array = ArraySummary()
                array.save()
        return arrays

    def _retire(self, job: Job) -> None:
        """Its id now means another job, so nothing more can be learnt of it."""

        def retire(row: Job) -> None:
            row.current = row.in_queue = False
            row.awaited_since = None
            if row.live:
                row.info = unaccounted(row.info)

        self.revise(Job.objects.filter(parent=job), retire)
        self.revise(Job.objects.filter(pk=job.pk), retire)

    def _insert(self, jobs: Sequence[Job]) -> None:
        self._prepare(jobs)
        insert_rows(jobs)
        if arrays := [job.native_id for job in jobs if job.array]:
            self._touched_arrays.update(self.jobs.filter(native_id__in=arrays).values_list("pk", flat=True))

    def _update(self, revised: Sequence[tuple[Job, JobInfo]]) -> None:
        jobs = [job for job, _ in revised]
        imposed = [job for job in jobs if job.imposed_by and job.phase == Phase.HELD]
        for job, before in revised:
            if job.log_diagnosis and identity.ran_again(before, job.info):
                job.log_diagnosis = None
        self._prepare(jobs)
        update_rows(jobs)
        self._touched_arrays.update(job.pk for job in jobs if job.array)
        # An array's own record is only part of it: its events come from the roll-up.
        events: list[JobEvent] = [
            event
            for job, before in revised
            if job.array is None or job.info.status in job.array.statuses[:1]
            for event in events_between(before, job, self.now)
        ]
        insert_rows([*unrecorded_starts(revised), *events, *lifted_outside(imposed, self.now)])

    def _prepare(self, jobs: Sequence[Job]) -> None:
        if not jobs:
            return
        latest = Job.objects.filter(cluster=self.cluster).order_by("-changed").values_list("changed", flat=True).first()
        for job in jobs:
            job.changed = (latest or 0) + 1
            self.deriver.derive(job)
            if job.parent_id:
                self._touched_arrays.add(job.parent_id)
            self.changed = True


Apply = Callable[[Job, JobInfo, int | None], None]


def unaccounted(info: JobInfo) -> JobInfo:
    """The job has left the queue, and nothing says how it ended."""
    unknown = Status(State.UNKNOWN)
    groups = tuple(
        TaskGroup(tasks=group.tasks, status=unknown) if group.status.state.live else group for group in info.groups
    )
    return replace(info, status=unknown, diagnosis=None, native_state="", reason=NativeReason(), groups=groups)
