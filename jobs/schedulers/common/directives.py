"""What the dialects share: taking directives out of a script and into fields, and putting a script together."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, NamedTuple

from jobs.domain.request import MAX_ITEMS, CpuTime, InvalidRequest, JobRequest, field_label
from jobs.schedulers.common import pbs
from jobs.schedulers.dialect import Dialect, Reading, Written
from jobs.schedulers.script import launcher, quote, user_script

LONGEST_LINE = 65_536
LOGIN_ENVIRONMENT = "A job sent from the portal gets your login environment, not that of a terminal."

_COMMENTS = re.compile(r"(?:[ \t]*+(?:#.*)?\n)*+")
_HERE_DOCUMENT = re.compile(r"(?<!<)<<-?[ \t]*['\"\\]?([A-Za-z_]\w*)")
_POSIX_SHELL = re.compile(r"#!.*\b(?:ba|da|k|z)?sh\b")
_ANY_SHELL = re.compile(r"#!.*\b(?:ba|da|k|z|t?c)?sh\b")
_PBS_TEXTS = {"-N": "name", "-q": "queue", "-A": "account"}
_PBS_TIMES = {"walltime": "walltime", "cput": "total_cpu_time", "pcput": "cpu_time_limit"}
_BEGIN, _END = "# From the request's fields:\n", "# End of the request's fields.\n"
_NEWLINE = "nl='\n'"
_QUOTED_PIECE = re.compile(r"""'([^']*)'|"(')"|("\$nl")|([^\s'"]+)""")


class Option(NamedTuple):
    flag: str
    value: str
    line: int


@contextmanager
def at_line(number: int) -> Iterator[None]:
    """Turns a parser's complaint into one that names the line."""
    try:
        yield
    except ValueError as error:
        raise InvalidRequest(f"Line {number}: {str(error).rstrip('.')}.", "script") from None


@dataclass(slots=True)
class Draft:
    """A request while it is being read."""

    zone: tzinfo | None = None  # the cluster's, if it is known
    fields: dict[str, Any] = field(default_factory=dict)
    native: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unhonoured: list[str] = field(default_factory=list)

    def set(self, **fields: Any) -> None:
        """Checks the values at once, while their line is known."""
        JobRequest(**fields).check_values()
        self.fields |= fields

    def set_start(self, parts: Sequence[int], second: int = 0) -> None:
        """`[[[year] month] day] hour minute`. What is left out is that of the next such moment."""
        written = _coming_time(parts, second, now=datetime.now(self.zone))
        moment = written if self.zone else written.astimezone()
        self.set(start_after=moment)
        if not self.zone:
            self.notes.append(f"The start time was read in this machine's time zone: {moment:%Y-%m-%d %H:%M %Z}.")

    def set_variables(self, items: Iterable[str], *, padded: bool = True) -> list[str]:
        """Takes each NAME=value, and returns the bare names, which stand for the submitter's own values."""
        pairs = [(item.strip() if padded else item).partition("=") for item in items]
        given = {name: value for name, equals, value in pairs if equals}
        JobRequest(environment=given).check_values()
        self.fields.setdefault("environment", {}).update(given)
        return [name for name, equals, _ in pairs if name and not equals]

    def set_shell(self, shell: str) -> None:
        """The portal runs a script as its first line says, so a directive's choice of shell goes there."""
        script = self.fields.get("script") or ""
        first, _, rest = script.partition("\n")
        if not first.startswith("#!"):
            self.fields["script"] = f"#!{shell}\n{script}"
        elif _ANY_SHELL.match(first) and posixpath.basename(shell) not in re.split(r"[/\s]", first):
            self.fields["script"] = f"#!{shell}\n{rest}"
            self.notes.append(f"The script's first line now names {shell}, as its -S did.")

    def keep(self, *words: str) -> None:
        self.native.append(shlex.join(filter(None, words)))

    def reading(self, dialect: Dialect) -> Reading:
        request = _with_setup_read(JobRequest(**self.fields, native=tuple(dict.fromkeys(self.native))))
        notes, unhonoured = tuple(dict.fromkeys(self.notes)), tuple(dict.fromkeys(self.unhonoured))
        return Reading(request=request, source=dialect.name, notes=notes, unhonoured=unhonoured)


def head_length(script: str) -> int:
    """Of what comes before the first command."""
    comments = _COMMENTS.match(f"{script}\n")
    return min(comments.end(), len(script)) if comments else 0


def take_directives(text: str, dialect: Dialect, draft: Draft, until: str | None = None) -> list[tuple[int, str]]:
    """Each directive's line number and words. The draft gets the script without them, up to one that has `until`."""
    start = re.compile(dialect.directive or "(?!)")
    found: list[tuple[int, str]] = []
    kept, ignored = [], []
    in_head, here_end = True, None
    lines = enumerate(text.split("\n"), 1)
    for number, line in lines:
        if not (prefix := start.match(line)):
            if line.lstrip()[:1] not in ("", "#"):
                in_head = False
                if here_end:
                    here_end = None if line.strip() == here_end else here_end
                elif "<<" in line and (opening := _HERE_DOCUMENT.search(line)):
                    here_end = opening[1]
            kept.append(line)
        elif not (in_head or dialect.anywhere):
            ignored += [] if here_end else [number]
            kept.append(line)
        elif until and re.match(until, line[prefix.end() :]):
            kept += [line, *(rest for _, rest in lines)]
            draft.notes.append(f"The directives from line {number} on stay in the script, and act from there.")
        else:
            parts = [line]
            while dialect.continued and parts[-1].endswith("\\") and (following := next(lines, None)):
                parts.append(following[1])
            found.append((number, "\n".join(parts)[prefix.end() :].replace("\\\n", "")))
            if len(found) > MAX_ITEMS or len(found[-1][1]) > LONGEST_LINE:
                raise InvalidRequest(f"Line {number}: the directives are too many or too long.", "script")
            if here_end:
                kept += parts
                draft.notes.append(f"Line {number} is in a here-document, and {dialect.label} obeys it all the same.")
    if ignored:
        which = f"Line {ignored[0]}" + (f" and {len(ignored) - 1} more" if ignored[1:] else "")
        draft.notes.append(f"{which}: not read, since {dialect.label} stops looking at the first command.")
    script = "\n".join(kept).lstrip("\n")
    draft.fields["script"] = script if script.strip() else None
    return found


def count(text: str) -> int:
    if not re.fullmatch(r"\+?\d{1,18}", text.strip(), re.ASCII):
        raise ValueError(f"“{text[:40]}” is not a whole number")
    return int(text)


def yes_or_no(text: str) -> bool:
    if text.lower() not in ("y", "yes", "n", "no"):
        raise ValueError(f"“{text[:40]}” is neither y nor n")
    return text[0] in "yY"


def below_home(path: str) -> str:
    """A request's relative directory starts at the home directory."""
    return re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?:/+|$)", "", path) or "."


def _coming_time(parts: Sequence[int], second: int, now: datetime) -> datetime:
    if len(parts) == 5:
        year, month, day, hour, minute = parts
        return datetime(year, month, day, hour, minute, second, tzinfo=now.tzinfo)
    today = now.replace(hour=parts[-2], minute=parts[-1], second=second, microsecond=0)
    wanted = tuple(parts[:-2])
    for moment in (today + timedelta(days) for days in range(8 * 366)):
        if moment > now and (moment.month, moment.day)[2 - len(wanted) :] == wanted:
            return moment
    raise ValueError("there is no such date")


def posix_time(text: str) -> tuple[list[int], int]:
    """`[[[[CC]YY]MM]DD]hhmm[.SS]`, as every qsub takes it, in the form for `Draft.set_start`."""
    if not (match := re.fullmatch(r"((?:\d\d){2,6})(?:\.(\d\d))?", text, re.ASCII)):
        raise ValueError(f"“{text[:40]}” is not a time such as 203012241800")
    parts = [int(pair) for pair in re.findall("..", match[1])]
    if len(parts) > 4:
        parts[:-4] = [(parts[0] if len(parts) == 6 else 20) * 100 + parts[-5]]
    return parts, int(match[2] or 0)


def wall_clock(moment: datetime) -> datetime:
    """This machine's time, labelled UTC: the adapters write UTC, but a user's own client reads local time."""
    return moment.astimezone().replace(tzinfo=UTC)


def in_local_time(request: JobRequest) -> JobRequest:
    return replace(request, start_after=request.start_after and wall_clock(request.start_after))


def without(request: JobRequest, *options: str) -> JobRequest:
    return replace(request, native=tuple(item for item in request.native if item not in options))


def with_first_command(script: str, lines: str) -> str:
    cut = head_length(script)
    return script[:cut] + lines + script[cut:]


def is_shell_script(request: JobRequest) -> bool:
    return bool(_ANY_SHELL.match(user_script(request)))


def batch_script(request: JobRequest, header: Sequence[str], in_shell: Collection[str] = ()) -> Written:
    """`in_shell` names the fields that have no directive, besides the command, its arguments and its variables."""
    given = request.given()
    carried = {name: given[name] for name in ("command", "args", "environment", *in_shell) if name in given}
    script = "#!/bin/sh\n" if request.command else user_script(request)
    lost = []
    if request.start_after and header:
        lost.append(f"The start time is written in this machine's time zone, {request.start_after.astimezone():%Z}.")
    if carried and not _POSIX_SHELL.match(script):
        setup = [_NEWLINE, *_preparation(JobRequest(**carried))]
        lost += [f"{field_label(name)}: part of a shell script that wraps yours." for name in ("script", *carried)]
        return Written(launcher(request, header=header, setup=setup), tuple(lost))
    first, _, rest = with_first_command(script, _setup(JobRequest(**carried))).partition("\n")
    return Written("\n".join([first, *header, rest]), tuple(lost))


def _preparation(request: JobRequest) -> Iterator[str]:
    if request.working_directory:
        yield f"cd -- {quote(request.working_directory)} || exit"
    if request.stdin:
        yield f"exec < {quote(request.stdin)}"
    if request.cpu_time_limit:
        yield f"ulimit -S -t {request.cpu_time_limit}"


def _setup(request: JobRequest) -> str:
    lines = [*_preparation(request), *(f"export {name}={quote(text)}" for name, text in request.environment.items())]
    if request.command or request.args:
        start = f"exec {quote(request.command)}" if request.command else "set --"
        lines.append(" ".join([start, *map(quote, request.args)]))
    if any('"$nl"' in line for line in lines):
        lines.insert(0, _NEWLINE)
    return _BEGIN + "".join(f"{line}\n" for line in lines) + _END if lines else ""


def _with_setup_read(request: JobRequest) -> JobRequest:
    """Turns the lines that `_setup` wrote back into fields, provided that nobody has changed them."""
    before, begin, rest = (request.script or "").partition(_BEGIN)
    block, end, after = rest.partition(f"\n{_END}")
    if not end or head_length(before) < len(before):
        return request
    fields: dict[str, Any] = {}
    for line in block.removeprefix(_NEWLINE).split("\n"):
        match [_unquoted(word) for word in re.findall(r"""(?:'[^']*'|"[^"]*"|[^ '"])++""", line)]:
            case ["cd", "--", directory, "||", "exit"]:
                fields["working_directory"] = directory
            case ["exec", "<", path] if line.startswith("exec <"):
                fields["stdin"] = path
            case ["ulimit", "-S", "-t", seconds]:
                with suppress(ValueError):
                    fields["cpu_time_limit"] = count(seconds)
            case ["export", assignment]:
                name, _, text = assignment.partition("=")
                fields.setdefault("environment", {})[name] = text
            case ["set", "--", *args]:
                fields["args"] = tuple(args)
            case ["exec", command, *args]:
                fields |= {"command": command, "args": tuple(args)}
    if _setup(JobRequest(**fields)) != begin + block + end or fields.keys() & request.given().keys():
        return request
    return replace(request, **fields, script=None if "command" in fields else before + after)


def _unquoted(word: str) -> str:
    return _QUOTED_PIECE.sub(lambda piece: "\n" if piece[3] else piece[1] or piece[2] or piece[4] or "", word)


def take_pbs_option(draft: Draft, flag: str, value: str) -> bool:
    """The options that Torque and OpenPBS both inherit. Tells whether fields say all that it does."""
    if flag in _PBS_TEXTS and not (flag == "-q" and "@" in value):
        draft.set(**{_PBS_TEXTS[flag]: value})
    elif flag in ("-o", "-e") and not re.search(r"^[^/]+:", value):  # a host comes before the colon
        draft.set(**{"stdout" if flag == "-o" else "stderr": value.removeprefix(":")})
    elif flag == "-r":
        draft.set(rerunnable=yes_or_no(value))
    elif flag == "-h":
        draft.set(hold=True)
    elif flag == "-a":
        draft.set_start(*posix_time(value))
    elif flag == "-S":
        draft.set_shell(re.split("[@,]", value)[0])
    elif flag == "-v":
        items = (re.sub(r"""=(['"])(.*)\1$""", r"=\2", item) for item in comma_separated(value))
        if inherited := draft.set_variables(items):
            draft.keep("-v", ",".join(inherited))
    else:
        draft.notes += [LOGIN_ENVIRONMENT] * (flag == "-V")
        return (flag, value) in (("-j", "n"), ("-z", ""))
    return True


def take_pbs_time(draft: Draft, resource: str, amount: str) -> bool:
    if resource not in _PBS_TIMES or not (seconds := pbs.parse_duration(amount)):
        return False
    draft.set(**{_PBS_TIMES[resource]: CpuTime(ceiling=seconds) if resource == "cput" else seconds})
    return True


def settle_pbs_streams(draft: Draft) -> None:
    """The adapters let an error file override -j, whereas qsub ignores the file that -j does away with."""
    if "-j oe" in draft.native and (errors := draft.fields.get("stderr")):
        if errors == draft.fields.get("stdout"):
            draft.native.remove("-j oe")
        else:
            del draft.fields["stderr"]
            draft.notes.append("With -j oe, errors go to the output file, and -e is ignored.")
    elif "-j eo" in draft.native and (errors := draft.fields.get("stderr")):
        draft.native.remove("-j eo")
        draft.set(stdout=errors)
    if "PBS_O_WORKDIR" in (draft.fields.get("script") or "") and "working_directory" not in draft.fields:
        draft.notes.append("$PBS_O_WORKDIR is where it is submitted from: give that as the working directory.")


def comma_separated(text: str) -> list[str]:
    return [item.strip() for item in re.findall(r"""(?:[^,'"]|'[^']*'|"[^"]*"|['"])++""", text)]


def sort_pbs_options(found: Iterable[Option]) -> tuple[list[Option], list[Option]]:
    """The last of each option that a later one replaces, and each item of the -l lists as an option of its own."""
    options: dict[object, Option] = {}
    resources = []
    for option in found:
        if option.flag == "-l":
            items = (item.partition("=") for item in comma_separated(option.value))
            resources += [Option(name.strip(), amount.strip(), option.line) for name, _, amount in items if name]
        else:
            options[option[:2] if option.flag in ("-v", "-W", "-L") else option.flag] = option
    return list(options.values()), resources
