"""What a scheduler reports of one job. Times are seconds since the epoch; None is “not known”."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from jobs.domain.causes import Diagnosis, NativeReason
from jobs.domain.request import JobRequest
from jobs.domain.states import Status


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    cpu_time: int | None = None
    peak_memory: int | None = None
    disk: int | None = None


class Sample(NamedTuple):
    at: int
    cpu_time: int | None
    memory: int | None


@dataclass(frozen=True, slots=True)
class Series:
    """What one run has used, over time."""

    run: int  # when it started
    samples: tuple[Sample, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Eviction:
    """The last time that a machine or the scheduler threw the job off."""

    machine: str | None = None
    reason: NativeReason = field(default_factory=NativeReason)
    at: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskGroup:
    """Tasks of an array that the scheduler lists together."""

    tasks: str  # as TaskSet writes it
    status: Status
    native_state: str = ""
    reason: NativeReason = field(default_factory=NativeReason)
    diagnosis: Diagnosis | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Progress:
    """The steps of a workflow that this job manages."""

    total: int
    done: int = 0
    failed: int = 0
    queued: int = 0
    unsubmitted: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Outlook:
    """Values of a waiting job that drift by themselves."""

    priority: float | None = None
    factors: Mapping[str, float] = field(default_factory=dict)  # the parts of the priority, by name
    place: int | None = None  # in its queue's line, from 1
    estimated_start: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class JobInfo:
    """A plain job, one task of an array (`array_id` and `task_id`), or an array's folded tasks (`groups`)."""

    native_id: str  # what the scheduler's commands take; the same for the job's whole life
    owner: str
    status: Status
    native_state: str
    reason: NativeReason = field(default_factory=NativeReason)
    diagnosis: Diagnosis | None = None  # None: nothing to explain, or the status says it all
    effective: JobRequest = field(default_factory=JobRequest)
    # The queue's paths by request field, where they may yet change, and what the history fills them with.
    file_patterns: Mapping[str, str] = field(default_factory=dict)
    file_symbols: Mapping[str, str] = field(default_factory=dict)
    comment: str | None = None  # the user's own label: a comment, batch name or job group
    tag: str | None = None  # from `submit`

    array_id: str | None = None
    task_id: int | None = None
    groups: tuple[TaskGroup, ...] = ()

    submitted_at: int | None = None
    started_at: int | None = None  # of the current run, and never an estimate
    ended_at: int | None = None
    restarts: int | None = None  # how often it went back to the queue after a start or by a requeue
    eviction: Eviction | None = None
    exit_code: int | None = None
    signal: int | None = None

    cores: int | None = None  # for the whole job: allocated, or asked for while it waits
    memory: int | None = None  # likewise
    machines: str | None = None  # allocated, as a host list: node[1-4],gpu7
    usage: Usage | None = None

    engine: str | None = None  # the workflow engine that owns the job: DAGMan, Snakemake, Nextflow
    progress: Progress | None = None  # set on the job that is the engine itself
    # Constraints on where it may run that `effective` cannot express, by the scheduler's names for them.
    other_constraints: Mapping[str, str] = field(default_factory=dict)

    @property
    def has_run(self) -> bool:
        return bool(self.started_at or self.restarts)

    def as_group(self, tasks: str) -> TaskGroup:
        return TaskGroup(
            tasks=tasks,
            status=self.status,
            native_state=self.native_state,
            reason=self.reason,
            diagnosis=self.diagnosis,
        )


def fold_array(rows: Sequence[tuple[JobInfo, str]]) -> JobInfo:
    """One record for an array that the scheduler lists as several rows, each with its task ids."""
    return replace(rows[0][0], groups=tuple(info.as_group(tasks) for info, tasks in rows))
