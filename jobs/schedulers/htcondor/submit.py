"""Writes submit descriptions. One is a program, so a user's text goes into it only where it cannot be run."""

import re
from collections.abc import Iterator, Mapping
from math import ceil
from posixpath import join
from typing import Any

from jobs.domain.request import InvalidRequest, JobRequest, field_label
from jobs.domain.units import KIB, MIB, ceil_div
from jobs.schedulers.errors import Refused, SchedulerError, UnreadableOutput
from jobs.schedulers.htcondor import requirements
from jobs.schedulers.htcondor.ads import quoted
from jobs.schedulers.script import launcher, quote
from jobs.schedulers.transports import Login, Result

MOST_TASKS = 100_000
# Users expect these in file names, and they can only become numbers.
PLACEHOLDER = re.compile(r"\$\((Cluster|ClusterId|Process|ProcId)\)", re.I)

_PATHS = ("working_directory", "stdin", "stdout", "stderr", "container", "transfer_input", "transfer_output")
_WORDS = ("account", "candidate_machines")
_NATIVE = re.compile(r"((?:\+|MY\.)?[A-Za-z_]\w*)\s*=\s*(.*)", re.I | re.ASCII)
# Commands that would replace the generated script, give the job our environment, or change its ids.
_RESERVED = re.compile(
    r"executable|transfer_executable|arguments2?|args|cmd|shell|getenv|env|environment|queue|include|if|elif|else|endif"
    r"|dollar|task|hold|max_materialize|max_idle|materialize_max_idle|machine_count|initial_?dir|iwd|whyqueued\w*",
    re.I,
)
_RECEIPT = re.compile(r"^(\d+)\.\d+ - \1\.\d+\s*$", re.M)
# The connection failed, possibly after the schedd had committed the job. If it is the answer to the commit
# that was lost, condor_submit says only that the commit failed: a refusal has its reason on a further line.
_IN_DOUBT = re.compile(
    r"timed? ?out|CEDAR|SECMAN|connection (?:reset|closed)|broken pipe|Failed to commit job(?!.*ERROR)", re.I | re.S
)
_POSIX_SHELLS = ("bash", "zsh", "ksh", "dash", "sh")


def check(request: JobRequest) -> None:
    check_values(request.given())
    if request.array_throttle:
        raise InvalidRequest("Array: HTCondor has no limit on the tasks that run at once. Leave out the %.", "array")
    if len(request.array_tasks) > MOST_TASKS:
        raise InvalidRequest(f"Array: HTCondor takes at most {MOST_TASKS:,} tasks at once.", "array")
    for line in request.native:
        if not (match := _NATIVE.fullmatch(line.strip())) or line.rstrip().endswith("\\"):
            raise InvalidRequest(f"“{line[:60]}” is not one submit command, such as priority = 5.", "native")
        if _RESERVED.fullmatch(re.sub(r"(?i)^(\+|MY\.)", "", match[1])):
            raise InvalidRequest(f"{match[1]} cannot be set as a scheduler option. Use the request's fields.", "native")
        if re.fullmatch(r"(?i)(\+|MY\.)Requirements", match[1]) and (request.candidate_machines or request.start_after):
            raise InvalidRequest(
                f"{match[1]} would override the candidate machines and the start time. Write requirements instead.",
                "native",
            )


def check_values(values: Mapping[str, Any]) -> None:
    for name in (*_PATHS, *_WORDS, "gpu_type"):
        value = values.get(name) or ()
        for text in (value,) if isinstance(value, str) else value:
            if problem := _problem(name, text):
                raise InvalidRequest(f"{field_label(name)}: {problem}", name)


def _problem(name: str, text: str) -> str | None:
    if name in _WORDS and not re.fullmatch(r"[\w.-]+", text, re.ASCII):
        return "HTCondor takes only letters, digits, dots, hyphens and underscores here."
    if name == "gpu_type" and re.search(r'["\\$]', text):
        return "give the device's name, such as NVIDIA A100-SXM4-40GB."
    if "$$" in text or text.endswith("\\") or text != text.strip():
        return "HTCondor cannot take $$, a backslash at the end, or a space at either end."
    if name in ("stdin", "stdout", "stderr") and '"' in text:
        return "HTCondor cannot take a double quote in this file's name."
    if name.startswith("transfer") and re.search(r'[,"]', text):
        return "HTCondor cannot transfer a file with a comma or a double quote in its name."
    return None


def reduced_name(name: str) -> str:
    """Without what a submit file cannot hold, or HTCondor would expand when the job is matched."""
    return re.sub(r"\$+", "$", re.sub(r"[\x00-\x1f\x7f\\]", " ", name)).strip() or "job"


def launcher_path(login: Login, tag: str) -> str:
    return join(login.home, ".local/state/whyqueued/htcondor", f"{tag}.sh")


def job_script(request: JobRequest, login: Login) -> str:
    setup = [] if request.container else list(_log_in(login))
    if request.array:
        setup.append('export HTCONDOR_TASK_ID="$1"')
    # New files at the top of the job's scratch directory, which is its TMPDIR, are sent back as output.
    return launcher(request, setup=setup, nested=True)


def _log_in(login: Login) -> Iterator[str]:
    """HTCondor gives a job an almost empty environment. Where the user's home is, the script starts again in theirs."""
    shell = login.environment.get("SHELL", "")
    usable = shell if shell.rpartition("/")[2] in _POSIX_SHELLS else "/bin/sh"
    # A profile's greeting is not the job's output, nor may a profile read the job's input.
    aside = "8<&0 9>&1 </dev/null >/dev/null"
    again = 'cd "$1" && exec /bin/sh "$0" "$2" logged-in <&8 >&9 8<&- 9>&-'
    user = quote(login.user)
    yield f'if [ "${{2-}}" != logged-in ] && [ -O {quote(login.home)} ] && [ -x {quote(usable)} ]; then'
    yield f"  export HOME={quote(login.home)} USER={user} LOGNAME={user} SHELL={quote(shell or usable)}"
    yield f'  exec {quote(usable)} -l -c {quote(again)} "$0" "$PWD" "${{1-}}" {aside}'
    yield "fi"


def description(request: JobRequest, login: Login, tag: str) -> str:
    native = [match.groups() for line in request.native if (match := _NATIVE.fullmatch(line.strip()))]
    stem = "condor-$(Cluster)" + (".$(task)" if request.array else "")
    name = request.name and _literal(quoted(reduced_name(request.name)))
    named_batch = any(re.fullmatch(r"(?i)batch_name|(\+|MY\.)JobBatchName", key) for key, _ in native)
    wanted = [value for key, value in native if key.lower() == "requirements" and value]
    resources = [(key, value) for key, value in _resources(request) if value]
    # +RequestMemory beats request_memory wherever it stands.
    outranked = {_attribute(key) for key, _ in resources}
    native = [(key, value) for key, value in native if _attribute(key) not in outranked]
    # A later line overrides an earlier one: defaults, then the user's own commands, then the request's fields.
    commands = [
        ("output", f"{stem}.out"),
        ("error", f"{stem}.err"),
        *((key, value) for key, value in native if key.lower() != "requirements"),
        ("executable", _literal(launcher_path(login, tag))),
        ("getenv", "false"),
        ("initialdir", _literal(join(login.home, request.working_directory or "").rstrip("/") or "/")),
        ("MY.WhyqueuedToken", quoted(tag)),
        ("MY.JobDescription", name),
        ("MY.JobBatchName", None if named_batch else name),
        *_files(request),
        *resources,
        *_placement(request, wanted),
        ("hold", request.hold and "true"),
        ("MY.WhyqueuedTasks", request.array and quoted(request.array)),
        ("arguments", request.array and "$(task)"),
    ]
    lines = [f"{key} = {value}" for key, value in commands if value or (key, value) in native]
    queue = ["queue task from (", *map(str, request.array_tasks), ")"] if request.array else ["queue"]
    return "\n".join([*lines, *queue, ""])


def _attribute(command: str) -> str:
    return re.sub(r"^\+|^my\.|_", "", command.lower())


def _files(request: JobRequest) -> Iterator[tuple[str, object]]:
    paths = {
        "input": request.stdin,
        "output": request.stdout,
        "error": request.stderr,
        "transfer_input_files": ",".join(request.transfer_input),
        "transfer_output_files": ",".join(request.transfer_output),
    }
    yield from ((key, _literal(path, keep=PLACEHOLDER)) for key, path in paths.items() if path)
    # Left to decide, HTCondor transfers nothing to a machine that shares our file system, and says nothing.
    yield "should_transfer_files", (request.transfer_input or request.transfer_output or request.container) and "YES"
    yield "container_image", request.container and _literal(request.container)


def _resources(request: JobRequest) -> Iterator[tuple[str, object]]:
    yield "request_cpus", request.cpus_per_task
    # A site that sets SUBMIT_REQUEST_MISSING_UNITS refuses a bare number.
    memory = memory_request(request.memory_per_node, request.memory_per_cpu)
    yield "request_memory", f"{memory}M" if memory and memory.isdigit() else memory
    yield "request_disk", request.disk and f"{ceil_div(request.disk, KIB)}K"
    yield "request_gpus", request.gpus
    yield "require_gpus", request.gpu_type and f"DeviceName == {quoted(request.gpu_type)}"
    # allowed_execute_duration never fires for a job that transfers no files.
    yield "allowed_job_duration", request.walltime
    yield "accounting_group", request.account


def memory_request(per_node: int | None, per_cpu: int | None) -> str | None:
    if per_cpu:
        return f"{ceil_div(per_cpu, MIB)} * RequestCpus"
    return str(ceil_div(per_node, MIB)) if per_node else None


def _placement(request: JobRequest, wanted: list[str]) -> Iterator[tuple[str, object]]:
    clauses = list(wanted)
    if request.candidate_machines:
        clauses.append(requirements.machines_clause(request.candidate_machines))
    if request.start_after:
        # Not deferral_time: that takes a slot early, and never starts a job whose moment has passed.
        clauses.append(requirements.START_CLAUSE)
        yield "MY.WhyqueuedStartAfter", ceil(request.start_after.timestamp())
    yield "requirements", " && ".join(f"({clause})" for clause in clauses)


def _literal(text: str, keep: re.Pattern[str] | None = None) -> str:
    return re.sub(r"\$", lambda sign: "$" if keep and keep.match(text, sign.start()) else "$(DOLLAR)", text)


def submitted_id(result: Result, array: bool) -> str:
    if receipt := _RECEIPT.search(result.text):
        return receipt[1] if array else f"{receipt[1]}.0"
    if result.returncode == 0:
        raise UnreadableOutput(result.argv, "it names no job", result.text)
    if result.returncode == 1 and "ERROR" in result.complaint and not _IN_DOUBT.search(result.complaint):
        raise Refused(result.complaint)
    raise SchedulerError(f"condor_submit failed: {result.complaint}")
