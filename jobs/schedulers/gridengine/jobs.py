"""One record of the queue as a JobInfo."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from jobs.domain.causes import Cause, Diagnosis, NativeReason
from jobs.domain.info import JobInfo, Outlook, TaskGroup, Usage
from jobs.domain.request import Condition, Dependency, JobRequest
from jobs.domain.states import Flag, Source, State, Status
from jobs.domain.tasks import TaskSet
from jobs.schedulers.gridengine import options, paths, reasons, resources, units
from jobs.schedulers.gridengine.listing import Record, Row
from jobs.schedulers.gridengine.markup import leaves, named, pairs, section, text, value, values
from jobs.schedulers.gridengine.settings import Settings

_HOLD_FLAGS = {"u": Flag.USER_HOLD, "o": Flag.SYSTEM_HOLD, "s": Flag.SYSTEM_HOLD}
# Why a queue is suspended, by the letter of its state.
_QUEUE_SUSPENSIONS = {
    "s": (Source.ADMIN, Diagnosis(Cause.ADMIN_HOLD, "queue_suspended_by_admin")),
    "C": (Source.POLICY, Diagnosis(Cause.QUEUE_CLOSED, "queue_suspended_by_calendar")),
    "S": (Source.PREEMPTION, Diagnosis(Cause.PREEMPTED, "preemption_suspend")),
}
_BINARY = 0x40  # a bit of JB_type
_ENGINES = {"Nextflow": re.compile(r"nf-.*|.*/?\.command\.run"), "Snakemake": re.compile(r"(.*/)?snakejob[._].*")}
# The parts of the priority, and the scheduler's setting that weighs each.
_FACTORS = {
    "urgency": ("JB_nurg", "weight_urgency"),
    "fairshare": ("JAT_ntix", "weight_ticket"),
    "user priority": ("JB_nppri", "weight_priority"),
}


class _Standing(NamedTuple):
    status: Status
    reason: str = ""
    diagnosis: Diagnosis | None = None


def parse_job(native_id: str, record: Record, settings: Settings, now: float) -> JobInfo:
    row = record.rows[0]
    listed, detail = leaves(row.xml), leaves(record.detail)
    state, slots = listed["state"], int(listed["slots"])
    context = context_of(record.detail)
    number, _, task = native_id.partition(".")
    host = listed.get("queue_name", "").partition("@")[2]
    folded = bool(row.tasks and not task)
    patterns = _file_patterns(record, detail)
    symbols = paths.symbols(native_id, listed["JB_owner"], detail.get("JB_job_name", ""), host, folded=folded)
    effective, constraints = _request(record, task, settings, context, paths.filled_in(patterns, symbols))

    groups: list[TaskGroup] = []
    if folded:
        for part in record.rows:
            for tasks, holds in _by_holds(TaskSet.parse(part.tasks), record):
                status, words, diagnosis = _standing(part, holds, record, effective, now)
                groups.append(
                    TaskGroup(
                        tasks=str(tasks),
                        status=status,
                        native_state=value(part.xml, "state"),
                        reason=NativeReason(words),
                        diagnosis=diagnosis,
                    )
                )
        groups.sort(key=lambda group: (group.status.held, group.tasks))
        standing = _Standing(groups[0].status, groups[0].reason.text, groups[0].diagnosis)
        state = groups[0].native_state
    else:
        holds = {kind for kind, tasks in record.holds if not task or int(task) in TaskSet.parse(tasks)}
        standing = _standing(row, holds, record, effective, now)

    # A requeue resets the submission time, and that of a task resets its whole array's.
    requeued = "R" in state
    untouched = not row.tasks or TaskSet.union(TaskSet.parse(g.tasks) for g in groups) == effective.array_tasks
    submitted = units.epoch(detail.get("JB_submission_time", ""))
    names = (effective.name or "", detail.get("JB_script_file", ""))
    return JobInfo(
        native_id=native_id,
        owner=listed["JB_owner"],
        status=standing.status,
        native_state=state,
        reason=NativeReason(standing.reason),
        diagnosis=standing.diagnosis,
        effective=effective,
        file_patterns=patterns,
        tag=context.get(options.TAG_KEY),
        array_id=number if task else None,
        task_id=int(task) if task else None,
        groups=tuple(groups),
        submitted_at=submitted if untouched and not requeued and not task else None,
        started_at=None if row.pending else units.iso_time(listed.get("JAT_start_time", "")),
        restarts=int(requeued),  # it tells whether, not how often
        cores=slots,
        memory=resources.total_memory(effective, slots),
        machines=",".join(record.machines) or host or None,
        engine=next((name for name, mark in _ENGINES.items() if any(map(mark.fullmatch, names))), None),
        other_constraints=constraints,
    )


def context_of(detail: bytes) -> dict[str, str]:
    return pairs(section(detail, "JB_context"), "VA_variable", "VA_value")


def is_early(record: Record, now: float) -> bool:
    start = section(record.detail, "JB_execution_time")
    return start.isdigit() and (units.epoch(start.decode()) or 0) > now


def _by_holds(tasks: TaskSet, record: Record) -> Iterator[tuple[TaskSet, set[str]]]:
    """One row `hqw` may fold tasks with different kinds of hold."""
    parts: list[tuple[TaskSet, set[str]]] = [(tasks, set())]
    for kind in _HOLD_FLAGS:
        held = TaskSet.union(TaskSet.parse(listed) for held_by, listed in record.holds if held_by == kind)
        parts = [split for part, kinds in parts for split in ((part & held, kinds | {kind}), (part - held, kinds))]
    return ((part, kinds) for part, kinds in parts if part)


def _standing(row: Row, holds: set[str], record: Record, request: JobRequest, now: float) -> _Standing:
    state = value(row.xml, "state")
    holds = holds if "h" in state else set()  # they come from later snapshots
    flags = Flag(sum({_HOLD_FLAGS[kind] for kind in holds}))
    if not row.pending:
        return _running(state, flags, record.queue_state)
    error = (record.errors or ("Job is in error state",))[-1] if "E" in state else ""
    if flags & Flag.SYSTEM_HOLD:
        wording = "manager_hold" if "s" in holds else "operator_hold"
        return _Standing(Status(State.PENDING, flags, Source.ADMIN), error, Diagnosis(Cause.ADMIN_HOLD, wording))
    if error:
        status = Status(State.PENDING, flags | Flag.SYSTEM_HOLD, Source.JOB_ERROR)
        return _Standing(status, error, reasons.diagnose_error(error, request))
    status = Status(State.PENDING, flags)
    if flags:
        return _Standing(status)
    awaited = values(row.xml, "predecessor_jobs") + values(row.xml, "ad_predecessor_jobs")
    if awaited and "h" in state:
        return _Standing(status, "", Diagnosis(Cause.DEPENDENCY_WAITING, "hold_jid", {"dependency": awaited[0]}))
    if is_early(record, now):
        return _Standing(status, "", Diagnosis(Cause.BEGIN_TIME))
    lines = reasons.concerning(record.messages, values(row.xml, "hard_req_queue"))
    return _Standing(status, "\n".join(lines), reasons.diagnose_messages(lines))


def _running(state: str, flags: Flag, queue_state: str) -> _Standing:
    flags |= Flag.USER_SUSPEND if "s" in state else Flag.NONE
    if "S" in state:
        known = (why for letter, why in _QUEUE_SUSPENSIONS.items() if letter in queue_state)
        source, diagnosis = next(known, (None, None))
    elif "T" in state:
        source, diagnosis = Source.MACHINE, Diagnosis(Cause.PREEMPTED, "threshold_suspend")
    else:
        return _Standing(Status(State.RUNNING, flags))
    return _Standing(Status(State.RUNNING, flags | Flag.SYSTEM_SUSPEND, source), "", diagnosis)


def environment_of(row: Row) -> tuple[str | None, str]:
    """The parallel environment, and the slots or range of slots asked of it."""
    return next(iter((named(row.xml, "granted_pe") or named(row.xml, "requested_pe")).items()), (None, "1"))


def _request(
    record: Record, task: str, settings: Settings, context: Mapping[str, str], files: Mapping[str, str]
) -> tuple[JobRequest, dict[str, str]]:
    row = record.rows[0]
    listed, detail = leaves(row.xml), leaves(record.detail)
    environment, slot_range = environment_of(row)
    requested = named(row.xml, "hard_request")
    fields, others = resources.read_resources(requested, settings, environment, int(listed["slots"]), context)
    constraints = {f"-l {name}": amount for name, amount in others.items()}
    native = [shlex.join(["-l", f"{name}={amount}"]) for name, amount in others.items()]

    queues = values(row.xml, "hard_req_queue")
    queue = listed.get("queue_name", "").partition("@")[0]
    if len(queues) == 1 and resources.HOST_NAME.fullmatch(queues[0]):
        queue = queue or queues[0]
    elif queues not in ([], ["*"]):
        constraints["-q"] = ",".join(queues)
    if masters := values(row.xml, "master_hard_req_queue"):
        constraints["-masterq"] = ",".join(masters)
    if environment and (environment not in settings.allocation_rules or not slot_range.isdigit()):
        constraints["-pe"] = f"{environment} {slot_range}"
    if checkpointing := detail.get("JB_checkpoint_name"):
        constraints["-ckpt"] = checkpointing
    if project := detail.get("JB_project"):
        native.append(shlex.join(["-P", project]))

    awaited = values(row.xml, "predecessor_jobs")
    request = JobRequest(
        name=listed.get("full_job_name") or listed.get("JB_name"),
        queue=queue or None,
        depends_on=tuple(Dependency(number, Condition.END) for number in awaited),
        native=tuple(native),
        **fields,
    )
    if record.detail:
        request = replace(request, **{**_from_detail(record, detail, task), **files})
    return request, constraints


def _from_detail(record: Record, detail: Mapping[str, str], task: str) -> dict[str, Any]:
    start = units.epoch(detail.get("JB_execution_time", ""))
    fields: dict[str, Any] = {
        "account": None if (account := detail.get("JB_account")) == options.DEFAULT_ACCOUNT else account,
        "reservation": None if (reservation := detail.get("JB_ar")) == "0" else reservation,
        "rerunnable": {"1": True, "2": False}.get(detail.get("JB_restart", "")),
        "start_after": datetime.fromtimestamp(start, UTC) if start else None,
    }
    if int(detail.get("JB_type", 0)) & _BINARY:
        fields["command"] = detail.get("JB_script_file")
        fields["args"] = tuple(values(section(record.detail, "JB_job_args"), "ST_name"))
    if record.rows[0].tasks and not task:
        bounds = leaves(section(record.detail, "JB_ja_structure"))
        tasks = TaskSet.parse("{RN_min}-{RN_max}:{RN_step}".format_map(bounds))
        throttle = int(detail.get("JB_ja_task_concurrency", 0))
        fields["array"] = f"{tasks}%{throttle}" if throttle else str(tasks)
    return fields


def _file_patterns(record: Record, detail: Mapping[str, str]) -> dict[str, str]:
    given = {"-wd": detail.get("JB_cwd", ""), "-j": detail.get("JB_merge_stderr", "")}
    for name, option in options.STREAMS.items():
        given[option] = value(section(record.detail, f"JB_{name}_path_list"), "PN_path")
    return paths.patterns(given, text(record.home), array=bool(record.rows[0].tasks)) if record.detail else {}


def parse_usage(task: bytes) -> Usage | None:
    used = pairs(section(task, "JAT_scaled_usage_list"), "UA_name", "UA_value")
    if "cpu" not in used:
        return None
    peak = round(float(used.get("maxvmem") or 0))
    return Usage(cpu_time=round(float(used["cpu"])), peak_memory=peak or None)


def parse_outlooks(rows: list[Row], weights: Mapping[str, str], user: str | None) -> dict[str, Outlook]:
    """qstat lists waiting jobs in the order in which the scheduler takes them. There is one line for all queues."""
    outlooks: dict[str, Outlook] = {}
    seen = set()
    for row in rows:
        listed = leaves(row.xml)
        if listed.get("state") not in ("qw", "Rq") or row.number in seen:
            continue
        seen.add(row.number)
        if user in (None, listed.get("JB_owner")):
            factors = {
                name: float(listed[tag]) * float(weights[weight])
                for name, (tag, weight) in _FACTORS.items()
                if tag in listed and weight in weights
            }
            outlooks[row.number] = Outlook(priority=float(listed["JAT_prio"]), factors=factors, place=len(seen))
    return outlooks
