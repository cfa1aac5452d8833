"""Submissions of many jobs at once: sweeps, and the failed tasks of an array."""

import base64
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from jobs.domain import sweep
from jobs.domain.actions import Ruling
from jobs.domain.batching import batches
from jobs.domain.cpu_time import core_count
from jobs.domain.parameters import Parameter
from jobs.domain.request import InvalidRequest, JobRequest, field_label
from jobs.domain.tasks import TaskSet
from jobs.domain.units import HOUR
from jobs.formats.table import MAX_SIZE, read_table, variable_name
from jobs.models import Cluster, Command, CommandItem, Job, JobTemplate
from jobs.queries.requests import copy_of
from jobs.queries.tasks import failed_tasks
from jobs.schedulers.dialect import Dialect, Meaning, dialects
from jobs.schedulers.outgoing import outgoing
from jobs.schedulers.registry import adapter_class
from jobs.services.commands import NotAllowed, Sender, enqueue, require_submitter, submission


@dataclass(frozen=True, slots=True)
class SweepPlan:
    rows: sweep.Rows
    parts: Sequence[tuple[JobRequest, sweep.Rows | None]]
    core_hours: float | None


def core_hours(request: JobRequest, jobs: int) -> float | None:
    """The most that they could use. None with no time limit."""
    return jobs * core_count(request) * request.walltime / HOUR if request.walltime else None


def plan_sweep(cluster: Cluster, request: JobRequest, parameters: Sequence[Parameter], table: bytes | str) -> SweepPlan:
    """Raises InvalidRequest."""
    adapter = adapter_class(cluster.scheduler)
    read = read_table(table)
    rows = sweep.checked([variable_name(header) for header in read.columns], read.rows, parameters)
    parts = list(sweep.split(request, rows, arrays="array" in cluster.capabilities.request_fields))
    for name in ("stdout", "stderr") if len(rows.values) > 1 else ():
        if path := _shared_file(request, name, dialects().get(cluster.scheduler), len(parts)):
            advice = "Leave it out, and each gets a file of its own."
            raise InvalidRequest(f"{field_label(name)}: the jobs would write over {path}. {advice}", "table")
    for part in (parts[0], parts[-1]):
        outgoing(adapter, *part)
    return SweepPlan(rows, parts, core_hours(request, len(rows.values)))


def _shared_file(request: JobRequest, stream: str, dialect: Dialect | None, submissions: int) -> str | None:
    """The stream's path, if several of a sweep's jobs are sure to get the same file from it."""
    path: str | None = getattr(request, stream)
    if not path and dialect and (option := dialect.stream_options.get(stream)):
        path = next((item.removeprefix(option).strip("'\"") for item in request.native if item.startswith(option)), "")
    if not path or re.search(r"^/dev/|/$", path):
        return None
    if dialect is None or (dialect.stream_options and getattr(request, stream)):  # taken literally
        return path
    pieces = dialect.pieces(path)
    meanings = {piece for piece in pieces if isinstance(piece, Meaning)}
    unknown = any(re.search(r"[%$^]", piece) for piece in pieces if not isinstance(piece, Meaning))
    # Each array numbers its tasks from the start again.
    return None if unknown or Meaning.JOB in meanings or (Meaning.TASK in meanings and submissions == 1) else path


def pack(table: bytes | str) -> str:
    """To carry a table through the preview's form, byte for byte."""
    return base64.b64encode(zlib.compress(table.encode() if isinstance(table, str) else table, 1)).decode()


def unpack(packed: str) -> bytes:
    try:
        return zlib.decompressobj().decompress(base64.b64decode(packed), MAX_SIZE + 1)
    except ValueError, zlib.error:
        raise InvalidRequest("The table was damaged on its way. Give it again.", "table") from None


def submit_sweep(cluster: Cluster, plan: SweepPlan, sender: Sender, template: JobTemplate | None) -> Command:
    require_submitter(cluster)

    def items() -> list[CommandItem]:
        return [submission(request, rows=rows, template=template) for request, rows in plan.parts]

    return enqueue(cluster, Command.SWEEP, (plan.parts[0][0], plan.rows), items, sender)


def rerun_failed(array: Job, sender: Sender, shown: str | None = None) -> Command:
    """`shown` is the failed tasks as the user saw them. Raises NotAllowed or InvalidRequest."""
    require_submitter(array.cluster)

    def items() -> list[CommandItem]:
        if not array.mine:
            raise NotAllowed(Ruling("Only its owner can run a job again.", forbidden=True))
        if array.info.engine:
            raise NotAllowed(Ruling(f"{array.info.engine} runs these jobs. Run them again from there."))
        failed = failed_tasks(array)
        if not (tasks := failed if shown is None else failed & _tasks(shown)):
            raise NotAllowed(Ruling("It has no failed task that has not been run again."))
        if array.tasks_may_differ:
            rows = [row for batch in batches(tasks) for row in array.task_rows.filter(task_id__in=batch)]
            for row in rows:
                row.cluster = array.cluster
            return [submission(copy_of(row, {}), row) for row in rows]
        copy = copy_of(array, {})
        throttle = f"%{copy.array_throttle}" if copy.array_throttle else ""
        return [submission(replace(copy, array=f"{part}{throttle}"), array) for part in _as_arrays(array, tasks)]

    return enqueue(array.cluster, Command.RERUN, (array.pk, shown), items, sender)


def _tasks(text: str) -> TaskSet:
    try:
        return TaskSet.parse(text)
    except ValueError as error:
        raise InvalidRequest(str(error)) from None


def _as_arrays(array: Job, tasks: TaskSet) -> list[TaskSet]:
    """Some schedulers take only one range of task numbers in a submission."""
    try:
        adapter_class(array.cluster.scheduler).check_request(JobRequest(command="true", array=str(tasks)))
    except InvalidRequest:
        return [TaskSet.of(part) for part in tasks.ranges()]
    return [tasks]
