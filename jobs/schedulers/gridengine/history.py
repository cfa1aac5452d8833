"""Ended jobs, from qacct."""

import re
from collections import defaultdict
from datetime import UTC, datetime
from functools import cache

from jobs.domain.causes import Cause, Diagnosis, NativeReason
from jobs.domain.info import JobInfo, Usage
from jobs.domain.request import JobRequest
from jobs.domain.states import State, Status
from jobs.domain.tasks import TaskSet
from jobs.schedulers.errors import SchedulerError, UnreadableOutput
from jobs.schedulers.gridengine import options, paths, reasons, resources, units
from jobs.schedulers.gridengine.listing import Row, task_id
from jobs.schedulers.gridengine.settings import Settings, assignments
from jobs.schedulers.transports import Result

_RULE = re.compile(rb"^={40,}\n", re.M)
_TOTALS = re.compile(rb"^(?:Total System Usage|OWNER +WALLCLOCK)", re.M)
_FIELD = re.compile(rb"^(\w+) +(.*)$", re.M)
_KEY_FIELDS = re.compile(rb"^(jobnumber|taskid|pe_taskid|start_time|failed) +(\S+)", re.M)
_NO_RECORDS = re.compile(r"job (?:id|name) \S+ not found|no jobs running since startup")
_TIME_FORMATS = ("%a %b %d %H:%M:%S %Y", "%m/%d/%Y %H:%M:%S", "%Y-%m-%d %H:%M:%S")

# After these the job went back to the queue: migrated, requeued, or put in error by its exit code 100.
_REQUEUED = (b"24", b"25", b"30")
# Lost with its node or its shepherd, and so recorded with no start time, although it did start.
_LOST = (b"17", b"18", b"19", b"20", b"21", b"22")
_LIMIT, _SIGNALLED = 37, 100
_SIGKILL, _SIGUSR1, _SIGXCPU = 9, 10, 24


def cut_history(result: Result, problems: list[str]) -> tuple[dict[str, bytes], set[str]]:
    """The record of each job's end, and the ids of the jobs that also have one of an earlier attempt."""
    records = _RULE.split(_TOTALS.split(result.stdout)[0])[1:]
    # qacct exits with 1 when it finds nothing.
    if result.returncode and (records or not _NO_RECORDS.search(result.text + result.error_text)):
        raise SchedulerError(f"qacct failed: {result.error_text or 'it stopped without a word.'}")
    if "Permission denied" in result.error_text:
        raise SchedulerError(f"qacct failed: {result.error_text}")
    if records and not re.search(rb"^(maxvmem|category) .*\n", records[-1], re.M):
        raise UnreadableOutput("qacct", "it is cut off", records[-1].rstrip().rpartition(b"\n")[2])
    ends, retried = {}, set()
    for record in records:
        # The first of each, since the category at the end holds text of the user's.
        key = dict(reversed(_KEY_FIELDS.findall(record)))
        if not key.get(b"jobnumber", b"").isdigit():
            problems.append(f"A record of qacct has no job number: {record[:200]!r}")
            continue
        if key.get(b"pe_taskid", b"NONE") not in (b"NONE", b"undefined"):
            continue
        task = key.get(b"taskid", b"")
        native_id = task_id(key[b"jobnumber"].decode(), task.decode() if task.isdigit() and int(task) else "")
        failed = key.get(b"failed")
        # An attempt is never the end: the record of the run that followed may not have been written yet.
        if failed in _REQUEUED or (key.get(b"start_time") == b"-/-" and failed not in _LOST):
            retried.add(native_id)
        else:
            ends[native_id] = record
    return ends, retried


def without_queued(ends: dict[str, bytes], rows: list[Row]) -> dict[str, bytes]:
    queued = defaultdict(list)
    for row in rows:
        queued[row.number].append(row.tasks)

    @cache
    def tasks_of(number: str) -> TaskSet:
        return TaskSet.parse(",".join(queued[number]))

    def is_queued(number: str, _: str, task: str) -> bool:
        try:
            return number in queued and (not task or int(task) in tasks_of(number))
        except ValueError:
            return True

    return {native_id: record for native_id, record in ends.items() if not is_queued(*native_id.partition("."))}


def parse_end(native_id: str, record: bytes, settings: Settings, *, first_attempt: bool) -> JobInfo:
    """`first_attempt` says that no requeue can have reset the submission time."""
    fields = {key.decode(): raw.decode(errors="replace").strip() for key, raw in reversed(_FIELD.findall(record))}
    failed, status = (int(fields[name].split()[0].rstrip(":")) for name in ("failed", "exit_status"))
    slots, host = int(fields.get("slots") or 1), fields.get("hostname")
    request, limits = _request(fields, slots, settings)
    started, ended = _time(fields.get("start_time", "")), _time(fields.get("end_time", ""))
    usage = Usage(
        cpu_time=units.duration(fields.get("cpu", "")), peak_memory=units.size(fields.get("maxvmem", "")) or None
    )
    signal = status - 128 if failed in (_LIMIT, _SIGNALLED) and status > 128 else None

    diagnosis: Diagnosis | None
    if fields.get("deleted_by", "NONE") != "NONE":  # Univa records it
        state, diagnosis = State.CANCELLED, Diagnosis(Cause.CANCELLED, "", {"by": fields["deleted_by"].split("@")[0]})
    elif failed or status:
        ran = ended - started if started and ended else 0
        state = State.FAILED
        diagnosis = _limit_reached(failed, status - 128, limits, ran, usage, host or "")
        if diagnosis is None and failed == _SIGNALLED and signal == _SIGKILL:
            diagnosis = Diagnosis(Cause.EXIT_ERROR, "deleted_or_killed")
        elif diagnosis is None and failed and not (failed == _SIGNALLED and signal):
            diagnosis = reasons.diagnose_failed(failed, {"node": host} if host else {})
    else:
        state, diagnosis = State.FINISHED, None

    number, _, task = native_id.partition(".")
    return JobInfo(
        native_id=native_id,
        owner=fields["owner"],
        status=Status(state),
        native_state=f"failed {failed}, exit_status {status}",
        reason=NativeReason(" ".join(fields["failed"].split()), failed) if failed else NativeReason(),
        diagnosis=diagnosis,
        effective=request,
        file_symbols=paths.symbols(native_id, fields["owner"], request.name or "", host or ""),
        array_id=number if task else None,
        task_id=int(task) if task else None,
        submitted_at=_time(fields.get("qsub_time", "")) if first_attempt and not task else None,
        started_at=started,
        ended_at=ended,
        # With most failures the status is 0 only because there is none.
        exit_code=None if signal or (failed and not status) else status,
        signal=signal,
        cores=slots,
        memory=resources.total_memory(request, slots),
        machines=host if settings.hosts_for(_set(fields, "granted_pe"), slots) == 1 else None,
        usage=usage if started else None,
    )


def _set(fields: dict[str, str], name: str, unset: str = "NONE") -> str | None:
    return None if fields.get(name) == unset else fields.get(name)


def _request(fields: dict[str, str], slots: int, settings: Settings) -> tuple[JobRequest, dict[str, int]]:
    """Also its limits, for the whole job. `category` holds the options that mattered to scheduling."""
    found = re.search(r"(?:^| )-l (\S+)", fields.get("category", "").partition("-soft")[0])
    requested = assignments(found[1]) if found else {}
    asked, _ = resources.read_resources(requested, settings, _set(fields, "granted_pe"), slots, {})
    limits = {}
    for name, amount in requested.items():
        if name[:2] in ("h_", "s_") and name[2:] in ("rt", "cpu", "vmem", "rss"):
            limit = units.duration(amount) if name[2:] in ("rt", "cpu") else units.size(amount)
            limits[name] = (limit or 0) * (1 if name[2:] == "rt" else settings.multiplier(name, slots))
    request = JobRequest(
        name=fields.get("jobname"),
        queue=fields.get("qname"),
        account=_set(fields, "account", options.DEFAULT_ACCOUNT),
        reservation=_set(fields, "arid", "undefined"),
        **asked,
    )
    return request, limits


def _limit_reached(
    failed: int, signal: int, limits: dict[str, int], ran: int, usage: Usage, host: str
) -> Diagnosis | None:
    """The record does not say which limit ended the job, so each is compared with what was used."""
    if failed == _LIMIT or signal == _SIGKILL:
        kind = "h"
    elif signal in (_SIGUSR1, _SIGXCPU):
        kind = "s"
    else:
        return None
    memory = usage.peak_memory or 0
    # A peak between two samples is missed, and times are whole seconds.
    for name, used, slack, cause, wording in (
        ("vmem", memory, memory // 100, Cause.MEMORY_EXCEEDED, "virtual_memory_limit"),
        ("rt", ran, 1, Cause.TIME_EXCEEDED, "" if kind == "h" else "soft_time_limit"),
        ("cpu", usage.cpu_time or 0, 0, Cause.TIME_EXCEEDED, "cpu_time_used_up"),
        ("rss", memory if failed == _LIMIT else 0, 0, Cause.MEMORY_EXCEEDED, ""),
    ):
        if (limit := limits.get(f"{kind}_{name}")) and used + slack >= limit:
            return Diagnosis(cause, wording, {"limit": limit, "usage": used, "node": host})
    if failed == _LIMIT:
        return Diagnosis(Cause.TIME_EXCEEDED, "some_limit", {"ran": ran, "cpu": usage.cpu_time or 0, "peak": memory})
    return None


def _time(text: str) -> int | None:
    if text in ("", "-/-"):
        return None
    for layout in _TIME_FORMATS:
        try:
            moment = datetime.strptime(text.partition(".")[0], layout).replace(tzinfo=UTC)
        except ValueError:
            continue
        return int(moment.timestamp()) or None
    raise ValueError(f"“{text[:40]}” is not a time")
