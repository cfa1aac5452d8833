"""A job's request, as far as squeue's fields tell it."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from jobs.domain.request import Condition, Dependency
from jobs.schedulers.slurm import values

COUNTS = "TimeLimit|NumNodes|MaxNodes|NumCPUs|NumTasks|cpus-per-task|NTPerNode|MinCPUs|MinMemory|MinTmpDisk|Requeue"
# Fields that narrow where or when a job may run, each with what it shows when it does not.
_NARROWING = {
    "Contiguous": "0",
    "SCT": "*:*:*",
    "NTPerCore": "N/A",
    "NTPerSocket": "N/A",
    "CoreSpec": "N/A",
    "ReqSwitch": "0",
    "MinTime": "0:00",
    "Deadline": "N/A",
    "HetJobID": "N/A",
}
CELLS = (
    f"{COUNTS}|OverSubscribe|{'|'.join(_NARROWING)}|tres-alloc",
    "tres-per-job|tres-per-node|tres-per-task|tres-per-socket|cpus-per-tres|mem-per-tres",
    "Partition|QOS|Reservation",
    "Account",
    "Feature",
    "Licenses",
    "ReqNodes",
    "Container",
)

CONDITIONS = {
    "afterok": Condition.SUCCESS,
    "afternotok": Condition.FAILURE,
    "afterany": Condition.END,
    "after": Condition.START,
}
_DEPENDENCY = re.compile(r"(\w+):(\d+(?:_\d+)?)(?:_\*)?(\+\d+)?(?:\((\w+)\))?")
_PLAIN_FEATURES = re.compile(r"[\w.=+-]+(?:[&,][\w.=+-]+)*")
TAG = re.compile(r"/whyqueued-([0-9a-f]{32})\.\w+/job\b")


class Shape(NamedTuple):
    """What many jobs have in common, so it is worked out once."""

    fields: Mapping[str, Any]  # of JobRequest
    constraints: Mapping[str, str]
    cores: int | None
    memory: int | None


@lru_cache(maxsize=4096)
def shape(started: bool, counts: str, gres: str, place: str, *texts: str) -> Shape:
    account, feature, licenses, wanted, container, *newer = texts
    limit, nodes, most, cpus, tasks, per_task, per_node, least, memory, disk, requeue, *rest = counts.split("|")
    sharing, *narrowing, allocated = rest
    if newer[1:]:  # From 26.05, OverSubscribe no longer tells of --exclusive.
        sharing = {"NODE": "NO", "NO": "OK"}.get(newer[1], newer[1])
    queue, qos, reservation = place.split("|")
    totals, machines = values.tres(allocated), values.hosts(wanted)
    total = values.size(totals.get("mem", ""))
    if not started and tasks == totals.get("node") == "1":
        nodes = "1"  # 22.05 may estimate two for a single task
    node_count, core_count = int(nodes), int(cpus)
    task_count, tasks_per_node = values.number(tasks) or None, values.number(per_node)
    cores_per_task = values.number(per_task) or None

    constraints = {
        name: value
        for (name, unset), value in zip(_NARROWING.items(), narrowing, strict=True)
        if value not in (unset, "0", "N/A", "UNLIMITED")
    }
    constraints |= {
        name: value for name, value in (("Licenses", licenses), ("ExcNodes", "".join(newer[:1]))) if values.text(value)
    }
    fields: dict[str, Any] = {
        "queue": values.text(queue),
        "qos": values.text(qos),
        "account": values.text(account),
        "reservation": values.text(reservation),
        "container": values.text(container),
        "walltime": values.duration(limit),
        "nodes": node_count or None,
        "tasks": task_count,
        "cpus_per_task": cores_per_task,
        "disk": values.size(disk) or None,
        "rerunnable": requeue == "1",
        "exclusive": _EXCLUSIVE.get(sharing),
    }
    if sharing in ("USER", "MCS", "TOPO"):
        constraints["OverSubscribe"] = sharing
    if not started:
        # With no --nodes, Slurm shows the fewest that its largest nodes would need, and may use more. Its
        # totals then count one node, or those of --nodelist. So a count of 1 cannot be told from no count.
        counted = tasks_per_node or (totals.get("node") == nodes and node_count not in (1, len(machines)))
        if int(most) > node_count or ((task_count or 0) > node_count and not counted):
            fields["nodes"] = None
            if node_count > 1 or int(most) > node_count:
                constraints["NumNodes"] = f"{nodes}-{most}" if int(most) > node_count else f"at least {nodes}"
        if (values.number(least) or 0) > (cores_per_task or 1) * (tasks_per_node or 1):
            constraints["MinCPUsNode"] = least
        if tasks_per_node and task_count != tasks_per_node * node_count:
            constraints["NtasksPerNode"] = per_node

    _add_gpus(fields, constraints, gres, node_count, task_count or 1)
    if "mem-per-tres" not in constraints:
        fields |= _memory(values.size(memory), total, node_count, core_count)
    if values.text(feature):
        if _PLAIN_FEATURES.fullmatch(feature):
            fields["features"] = tuple(re.split("[&,]", feature))
        else:
            constraints["Features"] = feature
    if machines:
        # Fewer than it needs are machines that it must have, among others.
        if len(machines) >= node_count and (fields["nodes"] or started):
            fields["candidate_machines"] = machines
        else:
            constraints["ReqNodes"] = wanted
    return Shape(fields, constraints, core_count or None, total)


_EXCLUSIVE = {"NO": True, "OK": False, "YES": False}


def _memory(least: int | None, total: int | None, nodes: int, cores: int) -> dict[str, int]:
    """MinMemory does not say what it is counted over, but the total does. With one core a node both are true."""
    if not least:
        return {}
    per_core = total is not None and abs(total - least * cores) < abs(total - least * nodes)
    return {"memory_per_cpu" if per_core else "memory_per_node": least}


def _add_gpus(fields: dict[str, Any], constraints: dict[str, str], gres: str, nodes: int, tasks: int) -> None:
    times = {"tres-per-job": 1, "tres-per-node": nodes, "tres-per-task": tasks}
    for name, value in zip(CELLS[1].split("|"), gres.split("|"), strict=True):
        for item in values.generic_resources(value):
            gpu = values.gpu(item)
            if gpu and name in times and "gpus" not in fields:
                fields["gpu_type"], fields["gpus"] = gpu[0] or None, gpu[1] * times[name]
                if name == "tres-per-node" and not fields["nodes"]:
                    constraints[name] = value
            elif not item.startswith(("cpu=", "cpu:")):
                constraints[name] = value


class Dependencies(NamedTuple):
    expressible: tuple[Dependency, ...] = ()
    complete: bool = True  # False: JobRequest cannot say all of it
    waiting_for: str | None = None
    failed: str | None = None


@lru_cache(maxsize=1024)
def dependencies(text: str) -> Dependencies:
    """`afterok:12(unfulfilled),afterany:7_*(failed)`. With `?` for the comma, any one is enough."""
    if not values.text(text):
        return Dependencies()
    items = re.split("[,?]", text)
    found = [match for item in items if (match := _DEPENDENCY.fullmatch(item))]
    plain = tuple(Dependency(m[2], CONDITIONS[m[1]]) for m in found if m[1] in CONDITIONS and not m[3])
    return Dependencies(
        plain,
        len(plain) == len(items) and "?" not in text,
        next((match[2] for match in found if match[4] != "failed"), None),
        next((match[2] for match in found if match[4] == "failed"), None),
    )


def engine(name: str, comment: str, command: str) -> str | None:
    if name.startswith("nf-") and ".command.run" in command:
        return "Nextflow"
    # Snakemake's Slurm executor names jobs by the UUID of the run, and its generic one by their script.
    if (
        name.startswith("snakejob.")
        or "/.snakemake/" in command
        or (comment.startswith("rule_") and name.count("-") >= 4)
    ):
        return "Snakemake"
    return None
