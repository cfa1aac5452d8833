"""A request as qsub's options and script, and a change as qalter's options."""

import re
import shlex
import time
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from jobs.domain.request import Condition, InvalidRequest, JobRequest, field_label
from jobs.schedulers.errors import Refused
from jobs.schedulers.gridengine import resources, units
from jobs.schedulers.gridengine.settings import Settings
from jobs.schedulers.script import DEFAULT_INTERPRETER, launcher, user_script

TAG_KEY = "whyqueued"
DEFAULT_ACCOUNT = "sge"
STREAMS = {"stdin": "-i", "stdout": "-o", "stderr": "-e"}
# Grid Engine fills these in wherever a path has them, and has no way to escape one.
PLACEHOLDER = re.compile(r"\$(HOME|USER|JOB_ID|JOB_NAME|HOSTNAME|TASK_ID)")

_NAME_LENGTH = 128
_RESERVED_NAMES = ("NONE", "ALL", "TEMPLATE")
# How many values an option takes, where that is not one.
_ARITY = {
    **dict.fromkeys(("-cwd", "-h", "-hard", "-soft", "-notify", "-terse", "-V", "-clear", "-verify", "-help"), 0),
    **dict.fromkeys(("-pe", "-clears"), 2),
    **dict.fromkeys(("-adds", "-mods"), 3),
}
_NO_JOB = re.compile(r"-verify|-help|-w [vp].*")
_NOT_NATIVE = ("-b", "-sync", "-C", "-S", "-@", "-clear", "-shell", "-sc", "-dc")
_SHAPE = {"nodes", "tasks", "cpus_per_task"}

# Whether a job gets a login shell depends on the queue, so the script sees to it. What the profile prints is
# kept out of the job's output, and it may neither read the job's input nor leave it in another directory.
_LOGIN = """\
if [ "${whyqueued_login-}" != "$$" ]; then
  export whyqueued_login=$$
  case ${SGE_O_SHELL-} in */bash|*/zsh|*/ksh) shell=$SGE_O_SHELL ;; *) shell=/bin/sh ;; esac
  [ -x "$shell" ] || shell=/bin/sh
  SHELL=${SGE_O_SHELL:-$shell} exec "$shell" -l -c 'cd "$1" && exec /bin/sh "$0" <&7 >&8 7<&- 8>&-' \\
    "$0" "$PWD" 7<&0 8>&1 </dev/null >/dev/null
fi
unset whyqueued_login"""

# Accounting keeps no tag, so the id is also noted under the user's home, for a week.
_RECEIPTS = '"$HOME/.local/state/whyqueued/gridengine"'
SUBMIT = f"""\
tag=$1; shift
said=$("$@"); code=$?
printf '%s\\n' "$said"
[ $code != 0 ] || (
  umask 077 && mkdir -p {_RECEIPTS} && cd {_RECEIPTS} &&
  printf '%s\\n' "$said" | sed "s/^/$tag /" >>"$(date +%Y-%m-%d)" && find . -type f -mtime +7 -exec rm -f {{}} +
) >/dev/null 2>&1
exit $code"""
FIND_RECEIPT = f'cat {_RECEIPTS}/* 2>/dev/null | sed -n "s/^$1 //p"'


def parse_id(said: str) -> str | None:
    """A JSV may print lines of its own first, and a wrapper may drop `-terse`."""
    found = re.findall(r"^(?:Your job(?:-array)? )?(\d+)(?:\.\d+-\d+:\d+)?(?: \(.*submitted)?\s*$", said, re.M)
    return found[-1] if found else None


def reduced_name(name: str) -> str:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    plain = re.sub(r"[^\w.+=-]+", "_", plain)[:_NAME_LENGTH]
    return plain if re.match(r"[A-Za-z_]", plain) and plain.upper() not in _RESERVED_NAMES else f"job_{plain}"


def check(request: JobRequest) -> None:
    for name, problem in _problems(request):
        raise InvalidRequest(f"{field_label(name)}: {problem}", name)


def _problems(request: JobRequest) -> Iterator[tuple[str, str]]:
    if request.array and (len(ranges := list(request.array_tasks.ranges())) > 1 or ranges[0].start == 0):
        yield "array", "Grid Engine takes one range that starts at 1 or above, such as 1-100 or 2-50:2."
    for dependency in request.depends_on:
        if dependency.condition is not Condition.END:
            yield "depends_on", "Grid Engine can only wait for a job to end, however it ends. Use the condition “end”."
        if not dependency.native_id.isdigit():
            yield "depends_on", "Grid Engine waits for whole jobs, named by their numbers."
    if request.total_cpu_time and request.total_cpu_time.floor:
        yield "total_cpu_time", "Grid Engine has a ceiling, but no floor."
    if request.reservation and not re.fullmatch(r"[0-9]+", request.reservation):
        yield "reservation", "Grid Engine knows a reservation by its number."
    if request.queue and not re.fullmatch(r"[\w*][\w.*@,+-]*", request.queue, re.ASCII):
        yield "queue", "it is not the name of a queue."
    if request.account and not re.fullmatch(r"\w[\w.+=-]*", request.account, re.ASCII):
        yield "account", "Grid Engine takes only letters, digits and _ . + = - here."
    for name in ("features", "candidate_machines"):
        if not all(map(resources.HOST_NAME.fullmatch, getattr(request, name))):
            yield name, "each must be a plain name."
    for name in STREAMS:
        if "," in (getattr(request, name) or ""):
            yield name, "Grid Engine reads a comma in this path as the start of another."
    if found := PLACEHOLDER.search(request.working_directory or ""):
        yield "working_directory", f"Grid Engine would replace {found[0]}. Write the path out."
    yield from _option_problems(request)


def _option_problems(request: JobRequest) -> Iterator[tuple[str, str]]:
    for item in request.native:
        try:
            options = list(_grouped(shlex.split(item)))
        except ValueError as error:
            yield "native", f"“{item[:60]}” cannot be read. {error}."
            return
        for option in options:
            if option[0] in _NOT_NATIVE or _NO_JOB.fullmatch(" ".join(option)):
                yield "native", f"{option[0]} would change how the portal submits the job."
    for option in _directive_options(request):
        if _NO_JOB.fullmatch(" ".join(option)):
            yield "script", f"with its directive {' '.join(option)}, Grid Engine would submit nothing."


def _grouped(words: list[str]) -> Iterator[list[str]]:
    """Each option with its values. qsub would take a stray word for the script to run."""
    while words:
        count = _ARITY.get(words[0], 1) + (words[0] == "-binding" and words[1:2] in (["env"], ["pe"], ["set"]))
        if not words[0].startswith("-") or words[0] in ("-", "--"):
            raise ValueError(f"“{words[0][:40]}” is not an option")
        if len(words) <= count:
            raise ValueError(f"{words[0]} needs a value")
        yield words[: count + 1]
        words = words[count + 1 :]


def _directives(request: JobRequest) -> list[str]:
    # Unlike other schedulers, Grid Engine obeys these anywhere in a script.
    return [line for line in user_script(request).split("\n") if line.startswith("#$")]


def _directive_options(request: JobRequest) -> Iterator[list[str]]:
    for line in _directives(request):
        try:
            yield from _grouped(shlex.split(line[2:], comments=True))
        except ValueError:
            continue  # qsub itself says what is wrong with it


def _native_options(request: JobRequest) -> list[list[str]]:
    return [option for item in request.native for option in _grouped(shlex.split(item))]


def own_environment(request: JobRequest) -> tuple[str, int] | None:
    """The parallel environment that the user named, and the least slots asked of it."""
    for option in reversed([*_directive_options(request), *_native_options(request)]):
        if option[0] == "-pe":
            least = re.match(r"[1-9][0-9]{0,8}", option[2])
            return option[1], int(least[0]) if least else 1
    return None


def last_values(request: JobRequest, home: str) -> dict[str, str]:
    """The value that wins for each option. qsub runs in the home directory."""
    fields = _grouped(_plain_options(request.given(), home))
    given = (*_directive_options(request), *_native_options(request), *fields)
    return dict(("-wd", home) if option == ["-cwd"] else (option[0], option[-1]) for option in given)


def job_script(request: JobRequest) -> bytes:
    header = _directives(request)
    if request.depends_on:  # the only option that adds to a directive's value, and does not replace it
        header = [re.sub(r"(?<![^\s$])-hold_jid\s+\S+", "", line) for line in header]
    shells = [option[1] for option in _directive_options(request) if option[0] == "-S"]
    if shells and request.script and not request.script.lstrip("\ufeff\r\n").startswith("#!"):
        request = replace(request, script=user_script(request).replace(DEFAULT_INTERPRETER, f"#!{shells[-1]}", 1))
    # qsub runs in UTC when it has a start time to read, and a -V of the user's would pass that on.
    setup = ["unset TZ"] if request.start_after else []
    return launcher(request, header=header, setup=[*setup, _LOGIN]).encode()


def submit_options(request: JobRequest, tag: str, settings: Settings, home: str, offered: list[str]) -> list[str]:
    """`offered` is the parallel environments of the request's queue. Later options win over earlier ones."""
    given = request.given()
    own = [*_directive_options(request), *_native_options(request)]
    if not any(option[0] == "-N" for option in own):
        given.setdefault("name", (request.command or "job").rpartition("/")[2])
    options = [word for option in _native_options(request) for word in option]
    options += ["-hard", "-terse", "-sync", "n", "-b", "n", "-S", "/bin/sh", *_plain_options(given, home)]

    environment, slots = own_environment(request) or (None, 1)
    if given.keys() & _SHAPE and (environment or resources.slots_of(request) > 1):
        slots = resources.slots_of(request)
        environment = environment or resources.choose_environment(request, settings, offered)
        options += ["-pe", environment, str(slots)]
    if wanted := resources.write_resources(request, settings, environment, slots):
        options += ["-l", _joined(wanted)]
    if request.array:
        tasks = next(request.array_tasks.ranges())
        options += ["-t", f"{tasks[0]}-{tasks[-1]}:{tasks.step}"]
        options += ["-tc", str(request.array_throttle)] if request.array_throttle else []
    return [*options, *["-h"] * request.hold, "-ac", _joined({TAG_KEY: tag, **resources.terms(request)})]


def alter_options(
    changes: Mapping[str, Any],
    current: JobRequest,
    *,
    requested: Mapping[str, str],
    environment: str | None,
    settings: Settings,
    home: str,
    offered: list[str],
) -> list[str]:
    """`requested` is the job's whole `-l` list, which qalter replaces and so must be given again."""
    options = _plain_options(changes, home)
    if changes.get("memory_per_node") or changes.get("memory_per_cpu"):
        changes = {"memory_per_node": None, "memory_per_cpu": None, **changes}
    wanted = replace(current, **changes)
    before = resources.write_resources(current, settings, environment, resources.slots_of(current))
    slots = resources.slots_of(wanted)
    if changes.keys() & _SHAPE and (environment or slots > 1):
        # Its own environment stays while that gives the layout: a site's may carry an MPI library's settings.
        hosts = settings.hosts_for(environment, slots)
        if not environment or (wanted.nodes or (None if wanted.tasks else 1)) not in (None, hosts):
            environment = resources.choose_environment(wanted, settings, offered)
        options += ["-pe", environment, str(slots)]
    after = resources.write_resources(wanted, settings, environment, slots)
    if after != before:
        edited = {name: amount for name, amount in after.items() if before.get(name) != amount}
        kept = {name: amount for name, amount in requested.items() if name in after or name not in before}
        if "h_rt" in edited and "h_rt" not in requested and "s_rt" in kept:
            edited["s_rt"] = edited.pop("h_rt")  # the soft limit was its only one
        options += ["-l", _joined(kept | edited)]
    if changes.keys() & _SHAPE or (slots > 1 and resources.terms(wanted) != resources.terms(current)):
        options += ["-ac", _joined({resources.TASKS_KEY: "", **resources.terms(wanted)})]
    return options


def _plain_options(fields: Mapping[str, Any], home: str) -> list[str]:
    """The options that stand for one field each. An empty value clears the field."""
    options = []
    for name, setting in fields.items():
        match name:
            case "name":
                options += ["-N", reduced_name(setting or "job")]
            case "queue":
                options += ["-q", setting or "*"]
            case "account":
                options += ["-A", setting or DEFAULT_ACCOUNT]
            case "reservation":
                options += ["-ar", setting or "0"]
            case "rerunnable" if setting is not None:
                options += ["-r", "y" if setting else "n"]
            case "working_directory":
                options += ["-wd", absolute(setting or "~", home, home)]
            case "stdin" | "stdout" | "stderr":
                # After a leading colon, no part of the path is taken for a host. A directory gets the default name.
                path = setting or ("/dev/null" if name == "stdin" else ".")
                options += [STREAMS[name], f":{path}", *(["-j", "n"] if name == "stderr" else [])]
            case "depends_on":
                options += ["-hold_jid", _numbers(dependency.native_id for dependency in setting or ())]
            case "start_after":
                options += ["-a", units.write_time(setting.timestamp() if setting else time.time() - 60)]
    return options


def absolute(path: str, directory: str, home: str) -> str:
    if path == "~" or path.startswith("~/"):
        return home + path[1:]
    return path if path.startswith("/") else f"{directory.rstrip('/')}/{path}"


def _numbers(ids: Iterable[str]) -> str:
    return ",".join(ids) or "0"  # NONE is accepted, and does nothing


def _joined(settings: Mapping[str, str]) -> str:
    if any("," in amount for amount in settings.values()):
        raise Refused("One of the job's resource requests holds a comma, so they cannot be given again.")
    return ",".join(f"{name}={amount}" for name, amount in settings.items())
