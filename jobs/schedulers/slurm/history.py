"""Ended jobs, from sacct."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jobs.domain.causes import Cause, Diagnosis, NativeReason
from jobs.domain.info import Eviction, JobInfo, Usage, fold_array
from jobs.domain.request import JobRequest
from jobs.domain.states import State, Status
from jobs.domain.tasks import TaskSet
from jobs.domain.units import MINUTE
from jobs.schedulers.common.linux import SIGNALS
from jobs.schedulers.slurm import effective, endings, framing, paths, values
from jobs.schedulers.slurm.endings import ENDED, SIGKILL, Ending, with_facts


class Row(NamedTuple):
    """One run of a job, or one step of a run. The names are sacct's."""

    JobID: str
    JobIDRaw: str
    State: str
    ExitCode: str
    User: str
    UID: str
    Submit: str
    Start: str
    End: str
    Partition: str
    Account: str
    QOS: str
    Reservation: str
    TimelimitRaw: str
    ReqTRES: str
    AllocTRES: str
    NodeList: str
    MaxRSS: str
    TRESUsageInTot: str
    TotalCPU: str
    WorkDir: str
    JobName: str
    Comment: str
    SubmitLine: str


FIELDS = Row._fields
_SINGLE_TASK = re.compile(rb"(\d+)_\[?(\d+)(?:%\d+)?\]?")
_THROWN_OFF = ("NODE_FAIL", "PREEMPTED", "BOOT_FAIL")
_REQUEUE_DELAY = 10 * MINUTE
# sacct takes 128 off an exit code. These are the signals whose 128 + N is likelier than a plain N.
_AMBIGUOUS_CODES = (4, 6, 7, 8, 9, 11, 15)


def whose(user: str | None) -> str:
    return f"--user={user}" if user else "--allusers"


def window_argv(since: int, user: str | None, mark: str) -> list[str]:
    """Without --state, a window leaves out jobs that were never eligible. Its end allows for a slow clock."""
    window = [f"--starttime=uts{since}", "--endtime=now+1hour", f"--state={','.join(ENDED)}"]
    return ["sacct", "--allocations", whose(user), *window, *framing.parsable_options(["JobIDRaw"], mark)]


def jobs_argv(ids: Sequence[str], user: str | None, mark: str) -> list[str]:
    jobs = f"--jobs={','.join(ids)}"
    return ["sacct", "--duplicates", "--noconvert", whose(user), jobs, *framing.parsable_options(FIELDS, mark)]


def native_id_of(job_id: bytes, raw_id: bytes) -> str:
    if b"_" not in job_id:
        return raw_id.decode(errors="replace")
    task = _SINGLE_TASK.fullmatch(job_id)
    return (b"_".join(task.groups()) if task else job_id.partition(b"_")[0]).decode(errors="replace")


def cut(rows: Iterable[list[bytes]]) -> dict[str, bytes]:
    """For each job whose last run has ended: its runs in order, then the steps of the last."""
    runs: dict[str, list[list[list[bytes]]]] = {}
    run: list[list[bytes]] = []
    for row in rows:
        if b"." in row[1]:
            run.append(row)
        else:
            run = [row]
            runs.setdefault(native_id_of(row[0], row[1]), []).append(run)
    records = {}
    submit = FIELDS.index("Submit")
    for native_id, found in runs.items():
        *earlier, last = sorted(found, key=lambda run: run[0][submit].zfill(12))
        if last[0][2].decode(errors="replace").partition(" ")[0] in ENDED:
            records[native_id] = b"\0".join(cell for row in (*(run[0] for run in earlier), *last) for cell in row)
    return records


def parse(native_id: str, record: bytes) -> JobInfo:
    cells = framing.cells(record)
    rows = [Row(*cells[start : start + len(FIELDS)]) for start in range(0, len(cells), len(FIELDS))]
    steps = [row for row in rows if "." in row.JobIDRaw]
    runs = _runs_of_last_job(rows[: len(rows) - len(steps)])
    job = runs[-1]
    machines = None if job.NodeList == "None assigned" else values.text(job.NodeList)
    asked = values.tres(job.ReqTRES)
    given = values.tres(job.AllocTRES) or asked
    memory, nodes = values.size(given.get("mem", "")), values.number(given.get("node", ""))
    walltime = values.scaled(job.TimelimitRaw, MINUTE)
    usage = Usage(cpu_time=values.duration(job.TotalCPU), peak_memory=peak_memory(steps)) if steps else None
    end = _ending(job, steps, memory and memory // (nodes or 1), nodes or 1, walltime)
    array_id, _, task = native_id.partition("_")
    folded = "_" in job.JobID and not task
    tag = effective.TAG.search(job.SubmitLine)
    info = JobInfo(
        native_id=native_id,
        owner=job.User,
        status=end.status,
        native_state=job.State.partition(" ")[0],
        diagnosis=end.diagnosis,
        effective=JobRequest(
            name=job.JobName,
            working_directory=values.text(job.WorkDir),
            queue=values.text(job.Partition),
            account=values.text(job.Account),
            qos=values.text(job.QOS),
            reservation=values.text(job.Reservation),
            walltime=walltime,
            nodes=nodes if machines else None,
            gpus=values.number(asked.get("gres/gpu", "")),
        ),
        file_symbols=paths.symbols(native_id, job.JobIDRaw, job.User, job.JobName, machines, folded=folded),
        comment=values.text(job.Comment),
        tag=tag[1] if tag else None,
        array_id=array_id if task else None,
        task_id=int(task) if task else None,
        submitted_at=values.number(runs[0].Submit),
        started_at=values.number(job.Start) if machines else None,
        ended_at=values.number(job.End),
        restarts=sum(run.State != "RESIZING" for run in runs) - 1,
        eviction=next((_eviction(run) for run in reversed(runs[:-1]) if run.State in _THROWN_OFF), None),
        exit_code=end.exit_code,
        signal=end.signal,
        cores=values.number(given.get("cpu", "")),
        memory=memory,
        machines=machines,
        usage=usage,
        engine=effective.engine(job.JobName, job.Comment, job.SubmitLine),
    )
    if not folded:
        return info
    return fold_array([(info, str(TaskSet.parse(job.JobID.partition("_")[2].strip("[]"))))])


def _runs_of_last_job(runs: list[Row]) -> list[Row]:
    """A requeue begins a new record with a new submit time, and so does another job that reuses the id."""
    chain = [runs[-1]]
    for run in reversed(runs[:-1]):
        gap = (values.number(chain[0].Submit) or 0) - (values.number(run.End) or 0)
        went_on = run.State in ("REQUEUED", "RESIZING") or (run.State in _THROWN_OFF and gap < _REQUEUE_DELAY)
        if not went_on or run.User != chain[0].User:
            break
        chain.insert(0, run)
    return chain


def _eviction(run: Row) -> Eviction:
    return Eviction(machine=run.NodeList, reason=NativeReason(run.State), at=values.number(run.End))


def step_memory(largest_task: str, totals: str) -> int:
    return max(values.size(largest_task, 1) or 0, values.size(values.tres(totals).get("mem", ""), 1) or 0)


def peak_memory(steps: Iterable[Row]) -> int | None:
    """Of the step that used most. A job shorter than one sample has none."""
    return max((step_memory(step.MaxRSS, step.TRESUsageInTot) for step in steps), default=0) or None


def _ending(job: Row, steps: list[Row], node_memory: int | None, nodes: int, walltime: int | None) -> Ending:
    state, _, canceller = job.State.partition(" by ")
    code, signal = values.exit_status(job.ExitCode)
    end = endings.ending(state, code, signal)

    # Without cgroups the only trace is a step that was killed while over the limit.
    killed = [step for step in steps if SIGKILL in values.exit_status(step.ExitCode) or step.State == "CANCELLED by 0"]
    reached = max((_on_one_node(step, nodes) for step in (steps if state == "OUT_OF_MEMORY" else killed)), default=0)
    over = node_memory is not None and reached > node_memory
    by_slurm = state == "FAILED" or canceller == "0"
    if state == "OUT_OF_MEMORY" or (by_slurm and (over or any(step.State == "OUT_OF_MEMORY" for step in steps))):
        # Memory is sampled, so a peak below the limit is not what the job had reached.
        diagnosis = with_facts(Diagnosis(Cause.MEMORY_EXCEEDED), limit=node_memory, usage=reached if over else None)
        return Ending(Status(State.FAILED), diagnosis, signal=end.signal)
    if canceller:
        by = job.User if canceller == job.UID else "an admin"
        return end._replace(diagnosis=Diagnosis(Cause.CANCELLED, facts={"by": by}))
    if state == "TIMEOUT" and end.diagnosis:
        ran = (values.number(job.End) or 0) - (values.number(job.Start) or 0)
        if walltime and ran < walltime - MINUTE:
            return end._replace(diagnosis=Diagnosis(Cause.TIME_EXCEEDED, "timed_out_early"))
        return end._replace(diagnosis=with_facts(end.diagnosis, limit=walltime))
    if end.exit_code in _AMBIGUOUS_CODES:
        facts = {"low": str(code), "high": str(code + 128), "signal_name": SIGNALS[code]}
        return end._replace(diagnosis=Diagnosis(Cause.EXIT_ERROR, "exit_code_or_signal", facts), exit_code=None)
    return end


def _on_one_node(step: Row, nodes: int) -> int:
    """The least that the fullest node can have held."""
    return max(values.size(step.MaxRSS, 1) or 0, step_memory("", step.TRESUsageInTot) // nodes)
