"""Turns a job's attributes, and Maui's note on it, into a JobInfo."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from urllib.parse import unquote

from jobs.domain.causes import Cause, Diagnosis, NativeReason
from jobs.domain.info import Eviction, JobInfo, Usage
from jobs.domain.request import CpuTime, JobRequest
from jobs.domain.states import Flag, Source, State, Status
from jobs.domain.units import ceil_div
from jobs.schedulers.common.pbs import parse_duration, parse_size
from jobs.schedulers.torque import maui_output, resources
from jobs.schedulers.torque.maui import SILENT, Note
from jobs.schedulers.torque.reasons import SIGNAL_BASE, TERMINATED, diagnose_exit, diagnose_text
from jobs.schedulers.torque.records import Attributes, is_array, split_task, variables

NO_NOTE = Note()

_STARTED = ("R", "S", "E")
_STAGE_IN_FAILED = "37"  # a substate
_MAUI_HOLDS = {
    maui_output.USER_HOLD: (Flag.USER_HOLD, None),
    maui_output.SYSTEM_HOLD: (Flag.SYSTEM_HOLD, Source.ADMIN),
    maui_output.BATCH_HOLD: (Flag.SYSTEM_HOLD, Source.POLICY),
    maui_output.DEFERRED: (Flag.SYSTEM_HOLD, Source.POLICY),
}
_MAUI_STATES = {
    maui_output.IDLE: Diagnosis(Cause.PRIORITY, "eligible"),
    maui_output.BLOCKED: Diagnosis(Cause.SITE_POLICY, "blocked"),
    maui_output.DEFERRED: Diagnosis(Cause.SITE_POLICY, "deferred"),
    maui_output.BATCH_HOLD: Diagnosis(Cause.ADMIN_HOLD, "batch_hold"),
    SILENT: Diagnosis(Cause.UNKNOWN, "maui_silent"),
}
_ENGINES = {"snakejob.": "Snakemake", "nf-": "Nextflow"}  # by how they name jobs
# Resources that a request field expresses, that Torque derives, or that place no job.
_UNDERSTOOD = {"nodes", "neednodes", "nodect", "procct", "ncpus", "mem", "pmem", "walltime", "cput", "pcput", "nice"}


def job_info(native_id: str, job: Attributes, note: Note = NO_NOTE) -> JobInfo:
    state = job["job_state"]
    array_id, task_id = split_task(native_id) or (None, None)
    own = variables(job)
    nodes = resources.parse_nodes(job.get("Resource_List.nodes", "1"))
    effective = _effective(native_id, job, own, nodes, note)
    cores = _cores(job)
    per_core = effective.memory_per_cpu
    info = JobInfo(
        native_id=native_id,
        owner=job["Job_Owner"].partition("@")[0],
        status=Status(State.PENDING),
        native_state=state,
        reason=NativeReason(job.get("comment", "")),
        effective=effective,
        file_patterns=_file_stems(effective, task_id) if array_id or is_array(native_id) else {},
        file_symbols={"task": str(task_id)} if array_id and state == "C" else {},
        tag=own.get(resources.TAG_VARIABLE),
        array_id=array_id,
        task_id=task_id,
        submitted_at=_number(job, "ctime"),
        restarts=_number(job, "start_count") or 0,
        cores=cores,
        memory=_size(job, "Resource_List.mem") or (per_core and per_core * cores),
        engine=next((name for start, name in _ENGINES.items() if job.get("Job_Name", "").startswith(start)), None),
        other_constraints=_other_constraints(job, nodes),
    )
    if state == "C":
        return _ended(info, job)
    if state in _STARTED:
        # A preempted job and one that an operator suspended look the same.
        return replace(
            _started(info, job), status=Status(State.RUNNING, Flag.SYSTEM_SUSPEND if state == "S" else Flag.NONE)
        )
    return _waiting(info, job, note)


def usage(job: Attributes) -> Usage | None:
    used = Usage(cpu_time=_duration(job, "resources_used.cput"), peak_memory=_size(job, "resources_used.mem") or None)
    return None if used == Usage() else used


def real_holds(job: Attributes) -> set[str]:
    """Torque also shows a dependency as the hold `s`, and an array's throttle as `l`."""
    waits_for_another = re.search(r"(?:^|,)(?:after|on:|syncwith)", job.get("depend", ""))
    return set(job.get("Hold_Types", "")) & set("uo" if waits_for_another else "uos")


def _hosts(job: Attributes) -> str | None:
    return ",".join(dict.fromkeys(part.partition("/")[0] for part in job.get("exec_host", "").split("+"))) or None


def _started(info: JobInfo, job: Attributes) -> JobInfo:
    restarts = max((info.restarts or 0) - 1, 0)
    return replace(info, started_at=_number(job, "start_time"), machines=_hosts(job), restarts=restarts)


def _waiting(info: JobInfo, job: Attributes, note: Note) -> JobInfo:
    holds = real_holds(job)
    flags, source = _MAUI_HOLDS.get(note.state, (Flag.NONE, None))
    if "u" in holds:
        flags |= Flag.USER_HOLD
    if holds - {"u"}:
        flags, source = flags | Flag.SYSTEM_HOLD, Source.ADMIN
    # Maui's reason for a job that Torque holds is only that Torque holds it.
    maui_decides = info.native_state == "Q" or (source is Source.POLICY and not holds - {"u"})
    if maui_decides and note.reason:
        info = replace(info, reason=NativeReason(note.reason))
    if note.state in _MAUI_HOLDS:
        info = replace(info, native_state=f"{info.native_state} ({note.state})")
    if source is Source.ADMIN or (flags & Flag.USER_HOLD and source is None):
        diagnosis = None
    elif maui_decides and note.state in _MAUI_STATES:
        diagnosis = _maui_diagnosis(note, info.reason.text, job)
    else:
        diagnosis = _torque_diagnosis(info, job)
    # A requeued job keeps the hosts and the exit status of its last run. A negative status is a start that failed.
    eviction = None
    if (status := _number(job, "exit_status") or 0) < 0:
        eviction = Eviction(machine=(_hosts(job) or "").partition(",")[0] or None, reason=_exit_reason(status))
    return replace(info, status=Status(State.PENDING, flags, source), diagnosis=diagnosis, eviction=eviction)


def _maui_diagnosis(note: Note, reason: str, job: Attributes) -> Diagnosis:
    if note.diagnosis:
        return note.diagnosis
    said = diagnose_text(reason)
    if said.wording == "qos_refused" and (asked := resources.parse_extensions(job.get("x", "")).get("QOS")):
        return replace(said, facts={**said.facts, "asked_qos": asked})
    return said if said.recognised or note.reason else _MAUI_STATES[note.state]


def _torque_diagnosis(info: JobInfo, job: Attributes) -> Diagnosis | None:
    holds = job.get("Hold_Types", "")
    if "s" in holds:
        others = info.effective.depends_on
        return Diagnosis(Cause.DEPENDENCY_WAITING, "", {"dependency": others[0].native_id} if others else {})
    if job.get("substate") == _STAGE_IN_FAILED:
        return Diagnosis(Cause.TRANSFER_FAILED, "stage_in_failed")
    if info.native_state == "W":
        return Diagnosis(Cause.BEGIN_TIME)
    if "l" in holds:
        throttle = job.get("job_array_request", "").partition("%")[2]
        return Diagnosis(Cause.USER_LIMIT, "array_throttle", {"limit": int(throttle)} if throttle else {})
    if info.native_state == "T":
        return Diagnosis(Cause.SPOOLING, "in_transit")
    if job.get("queue_type") == "R":
        return Diagnosis(Cause.QUEUE_CLOSED, "not_routed")
    return diagnose_text(info.reason.text) if info.reason.text else None


def _ended(info: JobInfo, job: Attributes) -> JobInfo:
    status = _number(job, "exit_status")
    info = replace(info, ended_at=_number(job, "comp_time") or _number(job, "mtime"))
    said = diagnose_text(info.reason.text) if info.reason.text else None
    # A job that was requeued and then deleted keeps `exit_status = 0`, and lacks these two (6.1.3).
    if status is None or not ("comp_time" in job or usage(job)) or (said and said.cause is Cause.DEPENDENCY_FAILED):
        told = said and said.cause in (Cause.CANCELLED, Cause.DEPENDENCY_FAILED)
        return replace(info, status=Status(State.CANCELLED), diagnosis=said if told else None)

    info = replace(_started(info, job), usage=usage(job))
    limit, elapsed = info.effective.walltime, _duration(job, "resources_used.walltime")
    # Maui ends a job that overruns by deleting it.
    if status > SIGNAL_BASE and limit and elapsed and elapsed >= limit:
        diagnosis = Diagnosis(Cause.TIME_EXCEEDED, "", {"limit": limit, "usage": elapsed})
        return replace(info, status=Status(State.FAILED), diagnosis=diagnosis, signal=status - SIGNAL_BASE)
    if status == TERMINATED or (said and said.cause is Cause.CANCELLED):
        return replace(info, status=Status(State.CANCELLED), diagnosis=said if said and said.recognised else None)
    if status > SIGNAL_BASE:
        return replace(info, status=Status(State.FAILED), signal=status - SIGNAL_BASE)
    if status < 0:
        return replace(info, status=Status(State.FAILED), reason=_exit_reason(status), diagnosis=_failure(info, job))
    if hint := job.get("sched_hint"):
        info = replace(info, reason=NativeReason(hint), diagnosis=None if status else diagnose_text(hint))
    return replace(info, status=Status(State.FAILED if status else State.FINISHED), exit_code=status)


def _exit_reason(status: int) -> NativeReason:
    return NativeReason(f"Exit_status={status}", status)


def _failure(info: JobInfo, job: Attributes) -> Diagnosis:
    diagnosis = diagnose_exit(int(job["exit_status"]))
    used = info.usage or Usage()
    limit, amount = {
        "over_memory": (info.memory, used.peak_memory),
        "over_walltime": (info.effective.walltime, _duration(job, "resources_used.walltime")),
        "over_cpu_time": (_duration(job, "Resource_List.cput"), used.cpu_time),
    }.get(diagnosis.wording, (None, None))
    known = {"limit": limit, "usage": amount, "node": (info.machines or "").partition(",")[0]}
    return replace(diagnosis, facts={**diagnosis.facts, **{name: fact for name, fact in known.items() if fact}})


def _effective(
    native_id: str, job: Attributes, own: Attributes, nodes: resources.Nodes | None, note: Note
) -> JobRequest:
    extensions = resources.parse_extensions(job.get("x", ""))
    stdout, stderr = (_stream(native_id, job, own, name) for name in ("stdout", "stderr"))
    joined = {"oe": (stdout, stdout), "eo": (stderr, stderr)}.get(job.get("Join_Path", ""), (stdout, stderr))
    start, cpu_time = _number(job, "Execution_Time"), _duration(job, "Resource_List.cput")
    whole_nodes = job.get("node_exclusive") == "True" or extensions.get("NACCESSPOLICY", "").upper() == "SINGLEJOB"
    request = JobRequest(
        name=job.get("Job_Name"),
        working_directory=job.get("init_work_dir") or own.get("PBS_O_WORKDIR"),
        stdout=joined[0],
        stderr=joined[1],
        queue=job.get("queue"),
        account=job.get("Account_Name"),
        qos=note.qos or extensions.get("QOS") or None,
        reservation=extensions.get("ADVRES") or job.get("Resource_List.advres") or None,
        memory_per_cpu=_size(job, "Resource_List.pmem") or None,
        walltime=_duration(job, "Resource_List.walltime") or None,
        exclusive=whole_nodes or None,
        rerunnable={"True": True, "False": False}.get(job.get("Rerunable", "")),
        array=job.get("job_array_request"),
        depends_on=resources.parse_dependencies(job.get("depend", "")),
        # A start time cannot be removed, only set to one before the submission.
        start_after=datetime.fromtimestamp(start, UTC) if start and start > (_number(job, "ctime") or 0) else None,
        total_cpu_time=CpuTime(ceiling=cpu_time) if cpu_time else None,
        cpu_time_limit=_duration(job, "Resource_List.pcput") or None,
    )
    if nodes is None or "Resource_List.procs" in job:
        return request
    # Torque counts cores, not tasks. Only a job submitted here tells how they are grouped.
    cores, per_task = _cores(job), own.get(resources.TASK_CORES_VARIABLE, "")
    task_cores = int(per_task) if re.fullmatch(r"[1-9]\d{0,8}", per_task) and nodes.cores % int(per_task) == 0 else 1
    memory = _size(job, "Resource_List.mem")
    return replace(
        request,
        nodes=nodes.count,
        tasks=cores // task_cores,
        cpus_per_task=task_cores,
        memory_per_node=ceil_div(memory, nodes.count) if memory else None,
        memory_per_cpu=None if memory else request.memory_per_cpu,
        gpus=nodes.gpus * nodes.count or None,
        candidate_machines=nodes.hosts,
        features=nodes.features,
    )


def _stream(native_id: str, job: Attributes, own: Attributes, name: str) -> str | None:
    """The launcher writes to the paths that Torque would garble, and names them in a variable."""
    if not (path := unquote(own.get(resources.STREAM_VARIABLES[name], ""))):
        return job.get({"stdout": "Output_Path", "stderr": "Error_Path"}[name], "").split(":", 1)[-1] or None
    number, task = native_id.partition("[")[0], split_task(native_id)
    return path.replace("\0", number) + (f"-{task[1]}" if task else "")


def _file_stems(effective: JobRequest, task_id: int | None) -> dict[str, str]:
    """An array's paths, to which each task adds its number."""
    ending = "" if task_id is None else f"-{task_id}"
    found = {"stdout": effective.stdout, "stderr": effective.stderr}
    return {name: path.removesuffix(ending) for name, path in found.items() if path}


def _cores(job: Attributes) -> int:
    nodes, loose = job.get("Resource_List.nodes"), _number(job, "Resource_List.procs") or 0
    return max((resources.count_cores(nodes) if nodes else 0) + loose, _number(job, "Resource_List.ncpus") or 0, 1)


def _other_constraints(job: Attributes, nodes: resources.Nodes | None) -> dict[str, str]:
    listed = {name.partition(".")[2]: text for name, text in job.items() if name.startswith("Resource_List.")}
    others = {name: text for name, text in listed.items() if name not in _UNDERSTOOD and name != "advres"}
    if nodes is None:
        others["nodes"] = listed["nodes"]
    if "mem" in listed and "pmem" in listed:
        others["pmem"] = listed["pmem"]
    if "L_Request" in job:
        others["L_Request"] = job["L_Request"]
    extensions = resources.parse_extensions(job.get("x", ""))
    return others | {name: text for name, text in extensions.items() if name not in ("QOS", "ADVRES", "NACCESSPOLICY")}


def _number(job: Attributes, name: str) -> int | None:
    return int(job[name]) if job.get(name) else None


def _size(job: Attributes, name: str) -> int | None:
    return parse_size(job[name]) if job.get(name) else None


def _duration(job: Attributes, name: str) -> int | None:
    return parse_duration(job[name]) if job.get(name) else None
