"""Everything in a job's row that follows from its JobInfo and from the portal's own commands."""

from dataclasses import replace
from datetime import datetime
from operator import attrgetter

import msgspec
from xxhash import xxh3_64_intdigest

from jobs.domain.causes import TOLD_BY_THE_LOG, Cause, Diagnosis
from jobs.domain.cpu_time import total_bounds
from jobs.domain.request import REQUEST_FIELDS, JobRequest
from jobs.domain.states import Flag, Phase, Source, State, Status
from jobs.explain.catalogue import entry_for
from jobs.explain.comparison import Verdict
from jobs.explain.defaults import default_diagnosis
from jobs.explain.real_cause import real_cause
from jobs.models import Cluster, Job
from jobs.models.job import RECENT, moment, node_words
from jobs.queries.clusters import view_of
from jobs.schedulers.outgoing import native_cpu_ceiling
from jobs.schedulers.registry import adapter_class

_SYSTEM_FLAGS = Flag.SYSTEM_HOLD | Flag.SYSTEM_SUSPEND
# SIGKILL and SIGTERM, as a signal or as a shell's exit code.
_KILLED = {(9, None), (15, None), (None, 137), (None, 143), (9, 137), (15, 143)}
_NEEDS_NOBODY = (Cause.USER_HOLD, Cause.CANCELLED)
# The fields that have no say in where or when a job can run.
_LABELS = {"name", "script", "command", "args", "environment", "working_directory", "stdin", "stdout", "stderr"}
_PLACEMENT = attrgetter(*(name for name in REQUEST_FIELDS if name not in _LABELS))


def fingerprint(data: bytes, seed: int = 0) -> int:
    # One bit less fits a signed column.
    return xxh3_64_intdigest(data, seed) >> 1


class Deriver:
    """Fills in the rows of one cluster."""

    def __init__(self, cluster: Cluster, now: datetime) -> None:
        self.cluster = cluster
        self.now = now
        self._real_causes: dict[int, Diagnosis | None] = {}

    def derive(self, job: Job) -> None:
        info = job.info
        status = _status(job)
        phase = status.phase
        job.state, job.flags, job.phase = status.state.value, status.flags.value, phase.value
        job.source = status.source.value if status.source else ""
        job.owner = info.owner
        job.name, job.comment = _short(job.full_name, 1000), _short(info.comment, 500)
        job.search = f"{job.native_id} {job.name} {job.comment}".lower()
        if (machines := info.machines or (info.eviction and info.eviction.machine)) and job.array is None:
            job.nodes = node_words(machines)
        job.directory = _short(info.effective.working_directory, 2000)
        job.queue, job.account = _short(info.effective.queue, 300), _short(info.effective.account, 200)
        job.qos = _short(info.effective.qos, 200)
        job.guarded = phase.live and job.requested is not None and self._keeps_ceiling(job.requested)
        job.cores, job.memory, job.walltime = info.cores or 0, info.memory or 0, info.effective.walltime or 0
        # The first time seen stays: a requeue that resets it must not move the job in the list.
        job.submitted_at = job.submitted_at or moment(info.submitted_at or info.started_at) or self.now
        job.started_at = moment(info.started_at)
        was_open = job.ended_at is None
        job.ended_at = None if phase.live else moment(info.ended_at) or job.ended_at or self.now
        if was_open and job.ended_at and self.cluster.synced_at:
            job.end_seen_at = self.now
        lately = job.ended_at is None or max(job.ended_at, job.end_seen_at or job.ended_at) > self.now - RECENT
        job.recent = job.task_id is None and lately
        job.rewritten = job.requested is not None and _rewritten(job)
        if phase is not Phase.FAILED:
            job.log_diagnosis = None
        job.diagnosis = diagnosis = self._diagnosis(job, status)
        job.cause = diagnosis.cause.value if diagnosis else ""
        job.subject = (
            _short(str(diagnosis.facts.get("path") or diagnosis.facts.get("node") or ""), 2000) if diagnosis else ""
        )
        job.waits_for = ""
        if status.state is State.PENDING and (awaited := info.effective.depends_on):
            job.waits_for = str((diagnosis and diagnosis.facts.get("dependency")) or awaited[0].native_id)
        # An array answers only for the tasks that have no row of their own.
        own = job.array is None or any(group.status == info.status for group in job.array.folded)
        job.stuck = lately and own and not job.rerun and diagnosis is not None and self._is_stuck(diagnosis, phase)
        job.attention = job.stuck or (lately and job.stuck_tasks > 0)

    def _diagnosis(self, job: Job, status: Status) -> Diagnosis | None:
        info = job.info
        if job.verdict and (status.held if job.imposed_by else status.state in (State.FAILED, State.CANCELLED)):
            job.shape = None
            verdict: Diagnosis = job.verdict
            return verdict
        diagnosis = (status.state is info.status.state and not job.imposed_by and info.diagnosis) or None
        if diagnosis is None or (diagnosis.cause is Cause.USER_HOLD and job.own_flags and not info.status.source):
            diagnosis = default_diagnosis(status, info.reason, info.exit_code, info.signal)
        if diagnosis and self.cluster.wording.messages:
            diagnosis = self.cluster.wording.diagnose(info.reason.text) or diagnosis
        if diagnosis and job.note and (diagnosis.cause in _NEEDS_NOBODY or job.imposed_by):
            diagnosis = replace(diagnosis, facts={**diagnosis.facts, "note": job.note})
        if diagnosis and job.log_diagnosis and diagnosis.cause in TOLD_BY_THE_LOG:
            diagnosis = job.log_diagnosis
        if status.state is not State.PENDING:
            job.shape = None
            return diagnosis
        placement = (_PLACEMENT(info.effective), info.owner, info.cores, info.memory, info.other_constraints)
        job.shape = shape = fingerprint(msgspec.json.encode((status, diagnosis, placement)))
        if shape not in self._real_causes:
            self._real_causes[shape] = real_cause(view_of(self.cluster), info, diagnosis)
        return self._real_causes[shape]

    def _keeps_ceiling(self, request: JobRequest) -> bool:
        adapter = adapter_class(self.cluster.scheduler)
        return bool(total_bounds(request).ceiling) and not native_cpu_ceiling(adapter, request)

    def _is_stuck(self, diagnosis: Diagnosis, phase: Phase) -> bool:
        if diagnosis.cause in _NEEDS_NOBODY or phase in (Phase.RUNNING, Phase.FINISHED, Phase.CANCELLED):
            return False
        helps = entry_for(self.cluster.scheduler, diagnosis).waiting_helps
        return not phase.live or helps is False or (helps is None and phase is Phase.HELD)


def _short(text: str | None, most: int) -> str:
    """To that many bytes, since PostgreSQL refuses a long index entry, and any NUL."""
    if not text or (len(text) * 4 <= most and "\0" not in text):
        return text or ""
    return text.replace("\0", "").encode()[:most].decode(errors="ignore")


def _rewritten(job: Job) -> bool:
    return any(difference.verdict is Verdict.REWRITTEN for difference in job.differences)


def _status(job: Job) -> Status:
    """The scheduler's word, with what it does not record filled in from our commands."""
    info = job.info
    status: Status = info.status
    by_a_signal = (info.signal, info.exit_code) in _KILLED and (
        not info.diagnosis or info.diagnosis.cause is Cause.EXIT_ERROR
    )
    killed = status.state is State.UNKNOWN or (status.state is State.FAILED and by_a_signal)
    if job.cancelled_here and not status.state.live:
        job.imposed_by, job.note, job.verdict = "", job.cancel_note, job.cancel_verdict
    if job.cancelled_here and (killed or status.state is State.CANCELLED):
        return Status(State.FAILED if job.verdict and job.verdict.cause is Cause.TIME_EXCEEDED else State.CANCELLED)
    if job.imposed_by and (status.held or status.suspended or any(group.status.held for group in info.groups)):
        return status.imposed_by(Source(job.imposed_by))
    if job.imposed_by:
        job.imposed_by, job.note, job.verdict = "", "", None
    if job.own_flags:
        job.own_flags &= status.flags.value
        if not job.own_flags:
            job.note = ""
        elif status.source is None and not status.flags & _SYSTEM_FLAGS:
            return replace(status, source=Source.OWNER)
    return status
