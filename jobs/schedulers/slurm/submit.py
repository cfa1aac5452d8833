"""A request as sbatch's options and script, and an edit as scontrol's settings."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import takewhile
from typing import Any

from jobs.domain.request import Dependency, InvalidRequest, JobRequest, field_label, with_changes
from jobs.domain.units import MIB, MINUTE, ceil_div
from jobs.schedulers import script
from jobs.schedulers.errors import NotSent, Refused, SchedulerError
from jobs.schedulers.slurm.dialect_options import read_options
from jobs.schedulers.slurm.effective import CONDITIONS
from jobs.schedulers.transports import Result

# After these, the controller may or may not have acted.
NO_ANSWER = re.compile(
    r"timed out|Unexpected message|Unable to contact|Zero Bytes|Connection re|Transport endpoint|Broken pipe"
    r"|Communication \w+ failure|Message (?:send|receive) failure|Insane message|Header lengths|standby mode",
    re.IGNORECASE,
)
# With these, sbatch would not queue this script on this cluster and return its id.
_BARRED_OPTIONS = ("wrap", "wait", "test-only", "clusters", "cluster", "help", "usage", "version", "quiet", "uid")
_BARRED_LETTERS = re.compile(r"-[HkOsv]*[WMhVQu]")
_LONGEST_NAME = 1000  # bytes
_WORD = re.compile(r"[\w.=+-]+", re.ASCII)
_KEYWORDS = {condition: keyword for keyword, condition in CONDITIONS.items()}


def _mebibytes(size: int) -> int:
    return ceil_div(size, MIB)


def _minutes(seconds: int) -> int:
    return ceil_div(seconds, MINUTE)


def _name(name: str) -> str:
    return name.encode()[:_LONGEST_NAME].decode(errors="ignore")


def _literal_path(path: str) -> str:
    return path.replace("%", "%%")


def _moment(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S}"


def _dependencies(dependencies: Sequence[Dependency]) -> str:
    return ",".join(f"{_KEYWORDS[d.condition]}:{d.native_id}" for d in dependencies)


# Field: sbatch's option, scontrol's setting, and how the value is written.
_FIELDS: dict[str, tuple[str, str | None, Callable[[Any], object]]] = {
    "name": ("job-name", "JobName", _name),
    "queue": ("partition", "Partition", str),
    "account": ("account", "Account", str),
    "qos": ("qos", "QOS", str),
    "reservation": ("reservation", "ReservationName", str),
    "walltime": ("time", "TimeLimit", _minutes),
    "nodes": ("nodes", "NumNodes", lambda count: f"{count}-{count}"),
    "tasks": ("ntasks", "NumTasks", str),
    "cpus_per_task": ("cpus-per-task", "CPUsPerTask", str),
    "memory_per_node": ("mem", "MinMemoryNode", _mebibytes),
    "memory_per_cpu": ("mem-per-cpu", "MinMemoryCPU", _mebibytes),
    "disk": ("tmp", "MinTmpDiskNode", _mebibytes),
    "features": ("constraint", "Features", "&".join),
    "depends_on": ("dependency", "Dependency", _dependencies),
    "start_after": ("begin", "StartTime", _moment),
    "stdin": ("input", None, _literal_path),
    "stdout": ("output", "StdOut", _literal_path),
    "stderr": ("error", None, _literal_path),
    "candidate_machines": ("nodelist", None, ",".join),
    "array": ("array", None, lambda tasks: tasks.replace(" ", "")),
    "container": ("container", None, str),
}
# What clears a setting. The others always have a value.
# Not "now": a job that starts in the second of its requeue fails, with "Job credential revoked" (24.11.5).
_CLEARED = {"reservation": "", "features": "", "depends_on": "", "start_after": "now+2", "disk": "0"}
_MEMORY = {"memory_per_node", "memory_per_cpu"}
_STREAMS = ("stdin", "stdout", "stderr")
# An option overrides the same one in the script, but clashes with another way to ask for the same thing.
_MEMORY_OPTIONS = r"--mem(?:-per-cpu|-per-gpu)?[= ] *\S+"
_GPU_OPTIONS = r"--gpus-per-(?:node|task|socket)[= ] *\S+|--gres[= ] *gpu(?::[\w:.-]*)?"

REQUEST_FIELDS = frozenset(_FIELDS) | {
    *("script", "command", "args", "environment", "working_directory"),
    *("gpus", "gpu_type", "exclusive", "rerunnable", "hold", "cpu_time_limit", "native"),
}
CHANGEABLE_FIELDS = frozenset(name for name, (_, setting, _) in _FIELDS.items() if setting)


def check(request: JobRequest) -> None:
    for name in _STREAMS:
        if "\\" in (getattr(request, name) or ""):
            raise InvalidRequest(f"{field_label(name)}: Slurm drops backslashes from a file's name.", name)
    words = {"features": request.features, "candidate_machines": request.candidate_machines}
    for name, items in (words | {"gpu_type": (request.gpu_type or "any",)}).items():
        if odd := next((item for item in items if not _WORD.fullmatch(item)), None):
            raise InvalidRequest(f"{field_label(name)}: “{odd}” is not a plain name.", name)
    if request.candidate_machines and len(request.candidate_machines) < (least := node_range(request)[0]):
        raise InvalidRequest(f"{least} nodes need at least as many candidates.", "candidate_machines")
    for dependency in request.depends_on:
        if not re.fullmatch(r"\d+(_\d+)?", dependency.native_id):
            raise InvalidRequest(f"Depends on: “{dependency.native_id}” is not a Slurm job id.", "depends_on")
    for name, options in (("native", _native(request)), ("script", _directive_words(request))):
        if barred := next(filter(_is_barred, options), None):
            raise InvalidRequest(f"{field_label(name)}: {barred.partition('=')[0]} cannot be used here.", name)


def _is_barred(option: str) -> bool:
    name = option.partition("=")[0]
    if name.startswith("--"):  # sbatch takes any abbreviation
        return any(barred.startswith(name[2:]) for barred in _BARRED_OPTIONS)
    return bool(_BARRED_LETTERS.match(name))


def _native(request: JobRequest) -> list[str]:
    """Each as one word, so that no value can be taken for the script."""
    options = []
    for item in request.native:
        try:
            words = shlex.split(item)
        except ValueError:
            words = []
        if not 1 <= len(words) <= 2 or not re.match(r"--?[A-Za-z]", words[0]):
            raise InvalidRequest(f"Scheduler options: “{item}” is not one option, such as --mail-type=END.", "native")
        options.append(("=" if words[0].startswith("--") else "").join(words))
    return options


def _directive_words(request: JobRequest) -> list[str]:
    words = []
    for line in script.directives(request, "#SBATCH"):
        try:
            words += shlex.split(line.removeprefix("#SBATCH"), comments=True)
        except ValueError:
            continue  # sbatch will say what is wrong with it
    return words


def _first_directives(request: JobRequest) -> Iterator[str]:
    """Options apply to the first component of a heterogeneous job."""
    return takewhile(lambda line: "hetjob" not in line, script.directives(request, "#SBATCH"))


def own_options(request: JobRequest) -> dict[str, str]:
    """Those of the script and the native ones, by their long names."""
    own: dict[str, str] = {}
    for text in (*(line.removeprefix("#SBATCH") for line in _first_directives(request)), *request.native):
        with suppress(ValueError):
            own.update(read_options(text))
    return own


def options_replaced_by(request: JobRequest) -> set[str]:
    given = request.given()
    replaced = {option for name, (option, _, _) in _FIELDS.items() if name in given}
    if given.keys() & _MEMORY:
        replaced |= {"mem", "mem-per-cpu", "mem-per-gpu"}
    if request.gpus:
        replaced |= {"gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket"}
    return replaced | ({"exclusive"} if request.exclusive else set())


def node_range(request: JobRequest) -> tuple[int, int]:
    """The fewest and the most nodes that the job can use. It may be the script or a native option that says."""
    own = own_options(request)
    if nodes := re.match(r"(\d{1,9})(?:-(\d{1,9})$)?", str(request.nodes or own.get("nodes", ""))):
        return int(nodes[1]), int(nodes[2] or nodes[1])
    tasks = re.match(r"[1-9]\d{0,8}", str(request.tasks or own.get("ntasks", "")))
    return 1, int(tasks[0]) if tasks else 1


def working_directory(request: JobRequest, home: str) -> str:
    """Where the job will run. It may be the script or a native option that says."""
    words = [*_directive_words(request), *_native(request)]
    chosen = ""
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if match := re.fullmatch(r"--chdir(?:=(.*))?|-D(.*)", word):
            chosen = match[1] or match[2] or following
    return posixpath.join(home, request.working_directory or chosen).rstrip("/") or "/"


def options(request: JobRequest, directory: str) -> list[str]:
    # An empty export file and --get-user-env give a login environment and a working srun, and leak nothing.
    fixed = ["--parsable", "--export-file=/dev/null", "--get-user-env", f"--chdir={directory}"]
    # Slurm would expand a % in the directory that it puts before a relative path.
    paths = {name: posixpath.join(directory, path) for name in _STREAMS if (path := getattr(request, name))}
    return [*_native(request), *fixed, *_field_options(with_changes(request, paths))]


def _field_options(request: JobRequest) -> Iterator[str]:
    for name, value in request.given().items():
        if name in _FIELDS:
            option, _, written = _FIELDS[name]
            yield f"--{option}={written(value)}"
    if request.candidate_machines and not request.nodes:
        # Without a count, the list would be machines that the job must have, among others.
        least, most = node_range(request)
        yield f"--nodes={least}-{min(len(request.candidate_machines), most)}"
    if request.gpus:
        kind = request.gpu_type or _directed_gpu_type(request)
        yield f"--gpus={kind}:{request.gpus}" if kind else f"--gpus={request.gpus}"
    if request.rerunnable is not None:
        yield "--requeue" if request.rerunnable else "--no-requeue"
    if request.exclusive:
        yield "--exclusive"
    if request.hold:
        yield "--hold"


def _directed_gpu_type(request: JobRequest) -> str | None:
    """A count in the request replaces the script's count, but not its type."""
    pattern = r"\s(?:--gpus[\w-]*[= ] *|-G *|--gres[= ] *gpu:)([A-Za-z][\w.-]*|\d[\w.-]*(?=:))"
    lines = (line.partition(" #")[0] for line in _first_directives(request))
    return next(reversed([kind for line in lines for kind in re.findall(pattern, line)]), None)


def batch_script(request: JobRequest) -> str:
    """The user's own script wherever that is enough, since it is what Slurm will show them."""
    request = _without_clashes(request)
    if request.script and not (request.args or request.environment or request.cpu_time_limit):
        return script.user_script(request)
    setup = [f"ulimit -S -t {request.cpu_time_limit}"] if request.cpu_time_limit else []
    # sbatch reads #SBATCH, burst buffer, #PBS and #BSUB lines.
    return script.launcher(request, header=script.directives(request, "#")[1:], setup=setup)


def _without_clashes(request: JobRequest) -> JobRequest:
    asked = ((_MEMORY_OPTIONS, request.memory_per_node or request.memory_per_cpu), (_GPU_OPTIONS, request.gpus))
    if not request.script or not (clashing := "|".join(options for options, value in asked if value)):
        return request
    text = script.user_script(request)
    for line in _first_directives(request):
        kept = re.sub(rf"[ \t](?:{clashing})(?!\S)", "", line)
        text = text.replace(f"\n{line}\n", f"\n{kept}\n", 1)
    return replace(request, script=text)


def job_id(result: Result) -> str:
    """Raises Refused only if there is certainly no job."""
    ids = re.findall(r"^(?:Submitted batch job )?(\d+)(?:;\S+| on cluster \S+)?\s*$", result.text, re.MULTILINE)
    if ids and not result.returncode:
        return str(ids[-1])
    if "Unable to contact slurm controller (connect failure)" in result.error_text:
        raise NotSent(result.complaint)
    said_no = result.returncode in (1, 255) and "sbatch" in result.error_text
    if said_no and not ids and not NO_ANSWER.search(result.error_text):
        raise Refused(result.complaint)
    raise SchedulerError(f"sbatch gave no job id: {result.complaint}")


def settings(current: JobRequest, changes: Mapping[str, Any]) -> list[str]:
    """All for one call, so that a job is never in a new partition with its old QoS."""
    given = JobRequest(**{name: value for name, value in changes.items() if value})
    given.check_values()
    check(given)
    if given.stdout and current.working_directory:
        changes = {**changes, "stdout": posixpath.join(current.working_directory, given.stdout)}
    found = []
    for name, value in changes.items():
        if name not in CHANGEABLE_FIELDS:
            raise InvalidRequest(f"{field_label(name)}: Slurm cannot change this in a queued job.", name)
        _, setting, written = _FIELDS[name]
        if value and not (name == "start_after" and value <= datetime.now(UTC)):
            found.append(f"{setting}={written(value)}")
        elif name in _CLEARED:
            found.append(f"{setting}={_CLEARED[name]}")
        elif not (name in _MEMORY and any(changes.get(other) for other in _MEMORY)):
            raise InvalidRequest(f"{field_label(name)}: Slurm can change this, but not clear it.", name)
    if changes.keys() & {"tasks", "cpus_per_task"}:
        # Slurm worked these out at submission, and would keep the old ones.
        per_task = changes.get("cpus_per_task") or current.cpus_per_task or 1
        found += [f"NumCPUs={per_task * (changes.get('tasks') or current.tasks or 1)}", f"MinCPUsNode={per_task}"]
    return found
