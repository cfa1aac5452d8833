"""A submit file's commands as request fields."""

import posixpath
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from math import ceil, prod
from typing import Any

from jobs.domain.request import JobRequest
from jobs.domain.tasks import TaskSet
from jobs.domain.units import KIB, MIB
from jobs.schedulers.common.directives import LOGIN_ENVIRONMENT, Draft, at_line, below_home
from jobs.schedulers.dialect import Reading, Translation
from jobs.schedulers.htcondor import requirements
from jobs.schedulers.htcondor.dialect import DIALECT
from jobs.schedulers.htcondor.dialect_syntax import DOLLAR, MACRO, Command, Description, parse, split_arguments, truth
from jobs.schedulers.htcondor.dialect_write import PATH_SEARCHER, SCRIPT_RUNNER, TASK_VARIABLE

_CLUSTER, _PROCESS = "$(Cluster)", "$(Process)"
_AUTOMATIC = {"cluster": _CLUSTER, "clusterid": _CLUSTER, "process": _PROCESS, "procid": _PROCESS}
_ALIASES = {
    **{f"request{what}": f"request_{what}" for what in ("cpus", "memory", "disk", "gpus")},
    **{f"transfer{way}files": f"transfer_{way}_files" for way in ("input", "output")},
    "transferexecutable": "transfer_executable",
    **dict.fromkeys(("initial_dir", "iwd"), "initialdir"),
    **dict.fromkeys(("my.jobbatchname", "jobbatchname", "my.jobdescription", "description"), "batch_name"),
    "stdin": "input",
    "stdout": "output",
    "stderr": "error",
    "args": "arguments",
    "env": "environment",
}
_STREAMS = {"input": "stdin", "output": "stdout", "error": "stderr"}
_LISTS = {"transfer_input_files": "transfer_input", "transfer_output_files": "transfer_output"}
_NUMBERS = {
    "request_cpus": "cpus_per_task",
    "request_gpus": "gpus",
    "allowed_job_duration": "walltime",
    "allowed_execute_duration": "walltime",
}
_SIZES = {"request_memory": ("memory_per_node", MIB), "request_disk": ("disk", KIB)}
_DEVICE = r'DeviceName == "([^"]+)"'
_PROGRAM = ("executable", "shell", "arguments", "environment", "transfer_executable")
# Commands that people also use as macros. Any other name that is used as one is taken to be nothing else.
_COMMAND = re.compile(r"my\.|request_|transfer_|(?:log|universe|rank|priority|requirements|max_retries|\w+_image)$")
_TRANSFERS = re.compile("should_?transfer_?files = yes", re.IGNORECASE)
_NEEDS_CONDOR = re.compile(r"\$\$[(\[]|\$[A-Za-z_]*\(")
_IN_THE_JOB = {_CLUSTER: """$(sed -n 's/^ClusterId = //p' "$_CONDOR_JOB_AD")""", _PROCESS: f"${TASK_VARIABLE}"}


def read(text: str, zone: tzinfo | None) -> Reading:
    draft = Draft(zone)
    description = parse(text)
    draft.unhonoured += description.unread
    rows = _take_queue(draft, description)
    for name in description.names:
        if name in (*_PROGRAM, *_STREAMS, *_LISTS, *_NUMBERS, *_SIZES, *_ALIASES, "initialdir"):
            description.commands[name] = Command(name, f"$({name})", description.queue_line)  # queue arguments from
    commands = {}
    for command in description.commands.values():
        key = re.sub(r"^\+", "my.", command.name.lower())
        with at_line(command.line):
            commands[_ALIASES.get(key, key)] = command._replace(value=_expanded(description, command.value))
    program = {key: commands.pop(key) for key in _PROGRAM if key in commands}
    # A type of GPU needs their number.
    for key, (name, value, line) in sorted(commands.items(), key=lambda item: item[0] == "require_gpus"):
        with at_line(line):
            if value and not _take(draft, key, _per_task(draft, description, key, value)):
                if name.lower() in description.used and not _COMMAND.match(key):
                    continue
                if any(found[1].lower() in description.names for found in MACRO.finditer(value)):
                    draft.unhonoured.append(f"{name}, which differs from job to job")
                else:
                    draft.native.append(f"{name} = {value.replace(DOLLAR, '$(DOLLAR)')}")
    if draft.fields.keys() & {*_LISTS.values(), "container"}:  # the adapter says so by itself
        draft.native = [item for item in draft.native if not _TRANSFERS.fullmatch(item)]
    _take_program(draft, description, program, rows)
    return draft.reading(DIALECT)


def _take_queue(draft: Draft, description: Description) -> list[dict[str, str]]:
    """Returns the values of the queue statement's variables for each task, unless they are the task's number."""
    if not description.queue_line:
        draft.notes.append("It has no queue statement, and was read as one job.")
    rows = [row for row in description.rows for _ in range(description.copies)]
    numbers = [int(row[0]) for row in rows if len(row) == 1 and re.fullmatch(r"0|[1-9][0-9]{0,6}", row[0])]
    if rows and len(description.names) == 1 and len(numbers) == len(rows) and numbers == sorted(set(numbers)):
        draft.set(array=str(TaskSet.of(numbers)))
        return []
    if (total := len(rows) or description.copies) > 1:
        draft.set(array=f"0-{total - 1}")
    return [dict(zip(description.names, [*row, *[""] * len(description.names)], strict=False)) for row in rows]


def _expanded(description: Description, text: str, row: Mapping[str, str] | None = None) -> str:
    """With one spelling for each of condor_submit's own macros."""
    automatic = _AUTOMATIC | ({} if description.rows else {"step": _PROCESS})
    return MACRO.sub(lambda found: automatic.get(found[1].lower(), found[0]), description.expanded(text, row))


def _per_task(draft: Draft, description: Description, key: str, value: str) -> str:
    """A field is the same for all tasks, but each task still needs output files of its own."""
    if key not in ("output", "error", "log") or not description.rows:
        return value
    named = MACRO.sub(lambda found: _PROCESS if found[1].lower() in description.names else found[0], value)
    if "/" in named.partition(_PROCESS)[2] or key == "log":
        return value
    if named != value:
        draft.notes.append(f"In {key}, {_PROCESS} takes the place of the queue statement's variable. It counts from 0.")
    return named


def _take(draft: Draft, key: str, value: str) -> bool:
    """Whether fields say all that the command does."""
    literal = not _NEEDS_CONDOR.search(value.replace(_CLUSTER, "").replace(_PROCESS, ""))
    text = value.replace(DOLLAR, "$")
    if key in _STREAMS and literal:
        # What the adapter would name the file anyway.
        if not re.fullmatch(r"condor-\$\(Cluster\)(\.\$\(Process\))?\.(out|err)", text):
            draft.set(**{_STREAMS[key]: text})
    elif key in _LISTS and literal and text != '""':
        draft.set(**{_LISTS[key]: tuple(filter(None, map(str.strip, text.strip('"').split(","))))})
    elif key in _NUMBERS and (number := _product(text)) is not None:
        draft.set(**{_NUMBERS[key]: number})
    elif key in _SIZES and (size := _size(text, _SIZES[key][1])):
        draft.set(**{_SIZES[key][0]: size})
    elif key == "requirements":
        return _take_requirements(draft, value)
    elif key == "initialdir" and not _NEEDS_CONDOR.search(value.removeprefix("$ENV(HOME)")):
        draft.set(working_directory=below_home(text.replace("$ENV(HOME)", "~")))
    elif key in _OTHERS and not _NEEDS_CONDOR.search(value) and (match := re.fullmatch(_OTHERS[key][0], text)):
        draft.set(**_OTHERS[key][1](match))
    elif key == "require_gpus" and draft.fields.get("gpus") and (device := re.fullmatch(_DEVICE, text)):
        draft.set(gpus=draft.fields["gpus"], gpu_type=device[1])
    elif key == "getenv":
        draft.notes += [LOGIN_ENVIRONMENT] * (text.lower() != "false")
    else:
        return False
    return True


# Commands that a field can hold if the value has this form.
_OTHERS: dict[str, tuple[str, Callable[[re.Match[str]], dict[str, Any]]]] = {
    "batch_name": (r'"(.+)"|(.+)', lambda m: {"name": m[2] or m[1].replace('\\"', '"')}),
    "accounting_group": (r"[\w.-]+", lambda m: {"account": m[0]}),
    "container_image": (r".+", lambda m: {"container": m[0]}),
    "docker_image": (r"(?:docker://)?(.+)", lambda m: {"container": f"docker://{m[1]}"}),
    "universe": (r"(?i)vanilla|container|docker", lambda m: {}),
    "hold": (r".+", lambda m: {"hold": truth(m[0])}),
    "request_memory": (r"(?i)(\d{1,9}) ?\* ?RequestCpus", lambda m: {"memory_per_cpu": int(m[1]) * MIB}),
    "my.whyqueuedstartafter": (r"\d{1,10}", lambda m: {"start_after": datetime.fromtimestamp(int(m[0]), UTC)}),
    "max_idle": (r"\d+", lambda m: {}),  # it only spares the queue
}


def _product(text: str) -> int | None:
    """People write hours as 4 * 3600. Other expressions are left to HTCondor."""
    if not re.fullmatch(r"\(? *\d{1,12}(?: *\* *\d{1,12}){0,4} *\)?", text, re.ASCII):
        return None
    return prod(map(int, re.findall(r"\d+", text)))


def _size(text: str, unit: int) -> int | None:
    """Rounded up to `unit`, which is also that of a bare number."""
    if not (match := re.fullmatch(r"(\d{1,15}(?:\.\d{0,9})?) *(?:([KMGT])(?:i?B)?)?", text, re.IGNORECASE | re.ASCII)):
        return (_product(text) or 0) * unit or None
    scale = 1024 ** " KMGT".index(match[2].upper()) if match[2] else unit
    size: int = ceil(Decimal(match[1]) * scale / unit) * unit
    return size if size >= MIB else None


def _take_requirements(draft: Draft, expression: str) -> bool:
    clauses = requirements.clauses(expression)
    rest = [clause for clause in clauses if clause != requirements.START_CLAUSE]
    choices = [clause for clause in rest if requirements.machines_in(clause)]
    if len(choices) == 1:
        draft.set(candidate_machines=requirements.machines_in(choices[0]))
        rest.remove(choices[0])
    if rest and rest != clauses:
        draft.native.append("requirements = " + " && ".join(f"({clause})" for clause in rest).replace(DOLLAR, "$"))
    return rest != clauses


def _take_program(
    draft: Draft, description: Description, program: Mapping[str, Command], rows: Sequence[Mapping[str, str]]
) -> None:
    variants = []
    for row in rows or [dict.fromkeys(description.names if description.rows else (), _PROCESS)]:
        values = {}
        for key, (name, value, line) in program.items():
            with at_line(line):
                filled = _expanded(description, description.commands[name.lower()].value, row) if row else value
                filled = filled if "array" in draft.fields else filled.replace(_PROCESS, "0")
                values[key] = _PARSERS.get(key, lambda text: [text])(filled)
        variants.append((_command_line(draft, values), [v for v in values.get("environment", []) if v != _OWN_TASK]))
    words, variables = variants[0]
    if not words:
        draft.notes.append("It names no executable: give a script or a command.")
    elif len(rows) > 1 or any(mark in text for text in (*words, *variables) for mark in _IN_THE_JOB):
        draft.fields["script"] = _script(draft, variants)
        draft.notes.append("Its arguments differ from job to job, so a script now works them out.")
        return
    with at_line(min((command.line for command in program.values()), default=1)):
        draft.set_variables((_literal(draft, text) for text in variables), padded=False)
        words = [_literal(draft, word) for word in words]
        if tuple(words[: len(SCRIPT_RUNNER)]) == SCRIPT_RUNNER:
            draft.fields["script"] = "".join(f"{line}\n" for line in words[len(SCRIPT_RUNNER) :])
        elif words:
            draft.set(command=words[0], args=tuple(words[1:]))


_OWN_TASK = f"{TASK_VARIABLE}={_PROCESS}"
_PARSERS: dict[str, Callable[[str], list[str]]] = {
    "arguments": split_arguments,
    "environment": lambda text: split_arguments(text) if text.startswith('"') else [*map(str.strip, text.split(";"))],
    "transfer_executable": lambda text: [] if truth(text) else ["stays"],
}


def _command_line(draft: Draft, values: Mapping[str, list[str]]) -> list[str]:
    if "shell" in values:
        return ["/bin/sh", "-c", *values["shell"]]
    executable, arguments = "".join(values.get("executable", [])), values.get("arguments", [])
    if executable == PATH_SEARCHER and arguments and not re.search("^-|=", arguments[0]):
        return arguments
    if not executable:
        return []
    sent = draft.fields.get("transfer_input", ())
    transfers = draft.fields.keys() & {*_LISTS.values(), "container"} or any(map(_TRANSFERS.fullmatch, draft.native))
    if values.get("transfer_executable"):
        in_image = "container" in draft.fields
        return [executable if in_image or "/" in executable else f"./{executable}", *arguments]
    if transfers and not ("container" in draft.fields and executable.startswith("/")):
        # The adapter's own script is the executable, so this one travels with the input.
        draft.fields["transfer_input"] = tuple(dict.fromkeys([*sent, executable.replace(DOLLAR, "$")]))
        return [f"./{posixpath.basename(executable)}", *arguments]
    if not executable.startswith(("/", "$ENV")):
        draft.notes.append(
            f"{executable} is sought in the working directory. To send it along, list it as a file to send."
        )
    return [executable if "/" in executable else f"./{executable}", *arguments]


def _literal(draft: Draft, text: str) -> str:
    """Only condor_submit could fill these in, and the adapter does not show it a job's arguments."""
    if left := re.search(r"\$\$?[A-Za-z_]*[(\[][^)]{0,60}\)?", text):
        draft.unhonoured.append(f"the macro {left[0].replace(DOLLAR, '$')}")
    return text.replace(DOLLAR, "$")


def _script(draft: Draft, variants: Sequence[tuple[list[str], list[str]]]) -> str:
    def word(text: str) -> str:
        pieces = filter(None, re.split(f"({'|'.join(map(re.escape, _IN_THE_JOB))})", text))
        quoted = (f'"{_IN_THE_JOB[p]}"' if p in _IN_THE_JOB else shlex.quote(_literal(draft, p)) for p in pieces)
        return "".join(quoted) or "''"

    lines = [
        " ".join(["exec", *["env"] * bool(variables), *map(word, (*variables, *words))])
        for words, variables in variants
    ]
    if len(lines) > 1:
        lines = [f'case "${TASK_VARIABLE}" in', *(f"  {task}) {line} ;;" for task, line in enumerate(lines)), "esac"]
    return "\n".join(["#!/bin/sh", *lines, ""])


def generalise(request: JobRequest) -> Translation:
    """Outside an array, $(Process) is always 0."""
    paths = {name: path for name in _STREAMS.values() if (path := getattr(request, name)) and not request.array}
    return Translation(replace(request, **{name: path.replace(_PROCESS, "0") for name, path in paths.items()}))
