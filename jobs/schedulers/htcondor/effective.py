"""What a job's ad says that it asks for."""

import re
from datetime import UTC, datetime
from functools import lru_cache

from jobs.domain.request import JobRequest
from jobs.domain.units import KIB, MIB
from jobs.schedulers.htcondor import requirements
from jobs.schedulers.htcondor.ads import Ad

_WORD = re.compile(r"(?:'[^']*'|[^\s'])+")
_PER_CPU = re.compile(r"(\d{1,12}) \* RequestCpus", re.I)
_GPU_TYPE = re.compile(r'DeviceName == "([^"\\]+)"')
_LAST_DATE = 253_402_300_799  # the end of the year 9999
_UNIVERSES = {7: "scheduler", 9: "grid", 11: "parallel", 12: "local", 13: "vm"}
_UNMATCHED_UNIVERSES = (7, 9, 12)  # they do not run on the pool's machines


def effective_request(ad: Ad) -> JobRequest:
    command = None if launcher_of(ad) else ad.text("Cmd")
    per_cpu = _PER_CPU.fullmatch(ad.expression("RequestMemory") or "")
    gpu_type = _GPU_TYPE.fullmatch(ad.expression("RequireGPUs") or "")
    start = start_time(ad)
    return JobRequest(
        name=ad.text("JobDescription")
        or ad.text("DAGNodeName")
        or ad.text("JobBatchName")
        or (command and command.rpartition("/")[2])
        or None,
        command=command,
        args=_arguments(ad) if command else (),
        working_directory=ad.text("SUBMIT_Iwd") or ad.text("Iwd"),
        stdin=_stream(ad, "In"),
        stdout=_stream(ad, "Out"),
        stderr=_stream(ad, "Err"),
        account=ad.text("AcctGroup"),
        cpus_per_task=ad.amount("RequestCpus"),
        memory_per_node=ad.amount("RequestMemory", MIB),
        memory_per_cpu=int(per_cpu[1]) * MIB if per_cpu else None,
        disk=ad.amount("RequestDisk", KIB),
        gpus=ad.amount("RequestGPUs"),
        gpu_type=gpu_type[1] if gpu_type else None,
        walltime=min(filter(None, map(ad.amount, ("AllowedJobDuration", "AllowedExecuteDuration"))), default=None),
        candidate_machines=_placement(ad.expression("Requirements") or "")[0],
        container=ad.text("ContainerImage") or ad.text("DockerImage") or ad.text("SingularityImage"),
        transfer_input=_files(ad, "TransferInput"),
        transfer_output=_files(ad, "TransferOutput"),
        array=ad.text("WhyqueuedTasks"),
        start_after=datetime.fromtimestamp(min(start, _LAST_DATE), UTC) if start else None,
    )


def other_constraints(ad: Ad) -> dict[str, str]:
    gpus = ad.expression("RequireGPUs")
    found = {
        "Requirements": _placement(ad.expression("Requirements") or "")[1],
        "RequireGPUs": None if gpus and _GPU_TYPE.fullmatch(gpus) else gpus,
        "ConcurrencyLimits": ad.text("ConcurrencyLimits"),
        "Universe": _UNIVERSES.get(ad.number("JobUniverse") or 0),
    }
    return {name: value for name, value in found.items() if value}


def runs_in_pool(ad: Ad) -> bool:
    return ad.number("JobUniverse") not in _UNMATCHED_UNIVERSES


def launcher_of(ad: Ad) -> str | None:
    """The path of the script that we wrote, if the job still runs that."""
    tag, command = ad.text("WhyqueuedToken"), ad.text("Cmd") or ""
    return command if tag and command.endswith(f"/{tag}.sh") else None


def start_time(ad: Ad) -> int | None:
    return ad.amount("WhyqueuedStartAfter") or ad.amount("DeferralTime")


@lru_cache(maxsize=1024)
def _placement(expression: str) -> tuple[tuple[str, ...], str]:
    """The candidate machines, and the clauses that no request field stands for."""
    machines: tuple[str, ...] = ()
    others = []
    for clause in requirements.clauses(expression):
        if not machines and (machines := requirements.machines_in(clause)):
            continue
        if not requirements.is_ordinary(clause):
            others.append(clause)
    return machines, " && ".join(f"({clause})" if len(others) > 1 else clause for clause in others)


def _arguments(ad: Ad) -> tuple[str, ...]:
    """A transform can leave both syntaxes in the ad, and then the new one counts."""
    if (text := ad.text("Arguments")) is None:
        return tuple((ad.text("Args") or "").split())
    return words_in(text)


def words_in(text: str) -> tuple[str, ...]:
    return tuple(
        re.sub(r"'((?:[^']|'')*)'", lambda quoted: quoted[1].replace("''", "'"), word) for word in _WORD.findall(text)
    )


def _stream(ad: Ad, name: str) -> str | None:
    return None if (path := ad.text(name)) == "/dev/null" else path


def _files(ad: Ad, name: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, (ad.text(name) or "").split(","))))
