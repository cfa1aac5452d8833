"""The queue, from squeue."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from jobs.domain.causes import Cause, Diagnosis, NativeReason
from jobs.domain.info import JobInfo, fold_array
from jobs.domain.request import JobRequest
from jobs.domain.states import Flag, Source, State, Status
from jobs.domain.tasks import TaskSet
from jobs.schedulers.slurm import effective, endings, framing, paths, reasons, values
from jobs.schedulers.slurm.endings import ENDED, with_facts

_HEAD = "JobID|ArrayJobID|ArrayTaskID|State|PriorityLong|StartTime|EndTime|RestartCnt"
_CELLS = (
    f"{_HEAD}|SubmitTime|EligibleTime|exit_code|UserName|NodeList",
    *("Reason", "Dependency", "WorkDir", "StdIn", "StdOut", "StdErr", "Command", "Comment", "Name"),
    *effective.CELLS,
)
_NEWER_CELLS = {"ExcNodes": (24, 5), "Exclusive": (26, 5)}

_WAITING = frozenset({"PENDING", "REQUEUED", "REQUEUE_FED", "REQUEUE_HOLD", "SPECIAL_EXIT", "RESV_DEL_HOLD"})
# COMPLETING and STAGE_OUT hide the state that the job will have, which may be pending again.
_ON_NODES = frozenset({"RUNNING", "CONFIGURING", "COMPLETING", "RESIZING", "SIGNALING", "STAGE_OUT"})
_ENDED_BYTES = frozenset(state.encode() for state in ENDED)
_STARTED_BYTES = frozenset(state.encode() for state in (*_ON_NODES, "SUSPENDED", "STOPPED"))

# Slurm has one hold, a priority of 0. Its reason tells whose it is, and so who may lift it.
_USER_HOLD = (Flag.USER_HOLD, None)
_JOB_ERROR = (Flag.SYSTEM_HOLD, Source.JOB_ERROR)
_HOLDS: dict[str, tuple[Flag, Source | None]] = {
    "user_level_hold": _USER_HOLD,
    "requeued_held": _USER_HOLD,
    "special_exit": _JOB_ERROR,
    "launch_failed_held": _JOB_ERROR,
    "login_environment": _JOB_ERROR,
    "reservation_deleted": _JOB_ERROR,
    "requeue_limit": (Flag.SYSTEM_HOLD, Source.POLICY),
    "admin_hold": (Flag.SYSTEM_HOLD, Source.ADMIN),
    "bad_constraints": (Flag.NONE, None),  # no release lifts it, and correcting the request does
}


def cells_for(version: values.Version) -> tuple[str, ...]:
    return (*_CELLS, *(cell for cell, since in _NEWER_CELLS.items() if version >= since))


def argv(cells: Iterable[str], mark: str, *filters: str) -> list[str]:
    return ["squeue", "--noheader", "--all", "--noconvert", *filters, framing.format_option(tuple(cells), mark)]


@dataclass(slots=True)
class Records:
    by_id: dict[str, bytes] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    mixed_arrays: dict[str, int] = field(default_factory=dict)  # with joined reasons, and their task counts
    failed: list[str] = field(default_factory=list)


def cut(rows: Iterable[bytes]) -> Records:
    """Finds each row's id and blanks what drifts. This loop is all the work that an unchanged job costs."""
    records = Records()
    by_id = records.by_id
    for row in rows:
        try:
            job, array, tasks, state, priority, start, end, restarts, rest = row.split(b"|", 8)
        except ValueError:
            job = b""
        if not job.isdigit():
            records.problems.append(f"a row has no job id: {row[:200]!r}")
            continue
        if state not in _ENDED_BYTES:
            end = b""
            if state not in _STARTED_BYTES:
                start = b""
        record = b"|".join((job, array, tasks, state, b"0" if priority == b"0" else b"1", start, end, restarts, rest))
        if tasks == b"N/A":
            native_id = job.decode()
        # The last task to start inherits the array's own id, and keeps it if it is requeued.
        elif tasks.isdigit() and (job != array or state != b"PENDING" or restarts != b"0"):
            native_id = (array + b"_" + tasks).decode(errors="replace")
        else:
            _add_folded(records, array.decode(errors="replace"), tasks, record)
            continue
        by_id[native_id] = record
        if state == b"FAILED":
            records.failed.append(native_id)
    return records


def _add_folded(records: Records, array_id: str, tasks: bytes, record: bytes) -> None:
    earlier = records.by_id.get(array_id)
    records.by_id[array_id] = earlier + b"\0" + record if earlier else record
    reason = record.partition(b"\0")[2].partition(b"\0")[0]
    if b"," in reason and reasons.split_joined(reason.decode(errors="replace"))[1]:
        with suppress(ValueError):
            records.mixed_arrays[array_id] = len(TaskSet.parse(tasks.decode()))


def refold(rows: Iterable[bytes]) -> list[bytes]:
    """Folds the output of `squeue --array` again, but leaves apart each task that has a record of its own."""
    apart: list[bytes] = []
    folded: dict[tuple[bytes, bytes], list[int]] = {}
    for row in rows:
        match row.split(b"|", 3):
            case [job, array, task, rest] if job == array and task.isdigit() and rest.startswith(b"PENDING|"):
                folded.setdefault((array, rest), []).append(int(task))
            case _:
                apart.append(row)
    return apart + [b"|".join((a, a, str(TaskSet.of(ids)).encode(), rest)) for (a, rest), ids in folded.items()]


def parse(native_id: str, record: bytes, width: int, now: float) -> JobInfo:
    cells = framing.cells(record)
    if len(cells) == width:
        return _parse_row(native_id, cells, now)
    if len(cells) % width:
        raise ValueError(f"its row has {len(cells)} cells instead of {width}")
    parts = [_parse_row(native_id, cells[start : start + width], now) for start in range(0, len(cells), width)]
    parts.sort(key=lambda part: not part.status.state.live)
    return fold_array([(part, part.groups[0].tasks) for part in parts])


def _parse_row(native_id: str, cells: list[str], now: float) -> JobInfo:
    head, reason, dependency, directory, stdin, stdout, stderr, command, comment, name, *common = cells
    job, array, tasks, state, priority, start, end, restarts, submit, eligible, exited, owner, nodes = head.split("|")
    machines = values.text(nodes)
    verdict = _verdict(state, reason, priority == "0", exited, machines is not None)
    waiting = verdict.status.state is State.PENDING
    if waiting:
        machines = None
    shape = effective.shape(machines is not None, *common)
    needs = effective.dependencies(dependency)
    is_task = "_" in native_id
    folded = tasks != "N/A" and not is_task

    # A requeue resets SubmitTime, and EligibleTime is a start time only while it lies ahead.
    restart_count = int(restarts)
    begins = values.number(eligible) if waiting else None
    if begins and begins <= now and reason != "BeginTime":
        begins = None
    patterns = paths.patterns(directory, stdin, stdout, stderr, None if tasks == "N/A" else job)
    by_machine = bool(paths.MACHINE.search(stdin + stdout + stderr))
    symbols = paths.symbols(native_id, job, owner, name, machines if by_machine else None, folded=folded)
    files = paths.filled_in(patterns, symbols)
    tag = effective.TAG.search(command)
    request = JobRequest(
        name=name,
        command=None if tag else values.text(command),
        working_directory=values.text(directory),
        stdin=files.get("stdin"),
        stdout=files.get("stdout"),
        stderr=files.get("stderr"),
        array=tasks if folded else None,
        depends_on=needs.expressible,
        start_after=datetime.fromtimestamp(begins, UTC) if begins else None,
        **shape.fields,
    )
    diagnosis = verdict.diagnosis
    if diagnosis and diagnosis.cause in _REFINED:
        diagnosis = _refine(diagnosis, request, shape, needs, restart_count)
    info = JobInfo(
        native_id=native_id,
        owner=owner,
        status=verdict.status,
        native_state=state,
        reason=verdict.reason,
        diagnosis=diagnosis,
        effective=request,
        file_patterns=patterns if tasks != "N/A" or by_machine else {},
        comment=values.text(comment),
        tag=tag[1] if tag else None,
        array_id=array if is_task else None,
        task_id=int(tasks) if is_task else None,
        submitted_at=None if restart_count else values.number(submit),
        started_at=values.number(start) if machines else None,
        ended_at=values.number(end),
        restarts=restart_count,
        exit_code=verdict.exit_code,
        signal=verdict.signal,
        cores=shape.cores,
        memory=shape.memory,
        machines=machines,
        engine=effective.engine(name, comment, command),
        other_constraints=shape.constraints if needs.complete else {**shape.constraints, "Dependency": dependency},
    )
    return fold_array([(info, str(TaskSet.parse(tasks)))]) if folded else info


class _Verdict(NamedTuple):
    status: Status
    reason: NativeReason
    diagnosis: Diagnosis | None = None
    exit_code: int | None = None
    signal: int | None = None


@lru_cache(maxsize=4096)
def _verdict(state: str, reason: str, no_priority: bool, exited: str, has_nodes: bool) -> _Verdict:
    if state in ENDED:
        end = endings.ending(state, *values.exit_status(exited), reason)
        return _Verdict(end.status, NativeReason(end.reason), end.diagnosis, end.exit_code, end.signal)

    native = NativeReason("" if reason == "None" else reason)
    own_reason = reasons.split_joined(reason)[0]
    said = reasons.diagnose("SPECIAL_EXIT" if state == "SPECIAL_EXIT" and "Admin" not in reason else own_reason)
    hold = _HOLDS.get(said.wording or said.cause) if no_priority else None
    if state in _WAITING or not (has_nodes or state in _ON_NODES or state in ("SUSPENDED", "STOPPED")):
        status = Status(State.PENDING, *(hold or (Flag.SYSTEM_HOLD, None))) if no_priority else Status(State.PENDING)
        # The portal may know who placed a plain hold, and then words it better.
        return _Verdict(status, native, None if own_reason in ("None", "JobHeldUser", "JobHeldAdmin") else said)

    flags, source = hold or (Flag.NONE, None)
    if state == "STOPPED":
        return _Verdict(Status(State.RUNNING, flags | Flag.USER_SUSPEND), native)
    if state == "SUSPENDED":
        # An admin's suspension sets the priority to 0 and preemption does not. A hold hides the difference.
        source = None if hold else Source.ADMIN if no_priority else Source.PREEMPTION
        return _Verdict(Status(State.RUNNING, flags | Flag.SYSTEM_SUSPEND, source), native)
    return _Verdict(Status(State.RUNNING, flags, source), native)


_REFINED = frozenset(
    {
        Cause.DEPENDENCY_WAITING,
        Cause.DEPENDENCY_FAILED,
        Cause.BEGIN_TIME,
        Cause.LICENSE,
        Cause.MEMORY_EXCEEDED,
        Cause.TIME_EXCEEDED,
        Cause.DIRECTORY_PROBLEM,
    }
)


def _refine(
    diagnosis: Diagnosis, request: JobRequest, shape: effective.Shape, needs: effective.Dependencies, restarts: int
) -> Diagnosis:
    """Adds what the job's other fields tell."""
    match diagnosis.cause:
        case Cause.DEPENDENCY_WAITING if not needs.waiting_for and not needs.complete:
            return Diagnosis(diagnosis.cause, "singleton")
        case Cause.DEPENDENCY_WAITING:
            return with_facts(diagnosis, dependency=needs.waiting_for)
        case Cause.DEPENDENCY_FAILED:
            return with_facts(diagnosis, dependency=needs.failed)
        case Cause.BEGIN_TIME if restarts:
            return Diagnosis(diagnosis.cause, "requeue_pause")
        case Cause.LICENSE:
            return with_facts(diagnosis, license=re.sub(r"[:*]\d+", "", shape.constraints.get("Licenses", "")))
        case Cause.MEMORY_EXCEEDED:
            return with_facts(diagnosis, limit=shape.memory and shape.memory // (request.nodes or 1))
        case Cause.TIME_EXCEEDED if not diagnosis.wording:
            return with_facts(diagnosis, limit=request.walltime)
        case Cause.DIRECTORY_PROBLEM if not request.stdin and request.stderr == request.stdout:
            return with_facts(diagnosis, path=request.stdout)
    return diagnosis
