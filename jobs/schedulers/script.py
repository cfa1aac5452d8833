"""The script that carries a job's command, arguments and environment past a scheduler's own expansions."""

import hashlib
import shlex
from collections.abc import Iterator, Sequence
from itertools import takewhile

from jobs.domain.request import JobRequest

DEFAULT_INTERPRETER = "#!/bin/bash"


def user_script(request: JobRequest) -> str:
    """The user's script as a kernel can run it: Unix line ends, no byte-order mark, and `#!` first."""
    text = (request.script or "").removeprefix("\ufeff").replace("\r\n", "\n").lstrip("\n")
    text = text if text.startswith("#!") else f"{DEFAULT_INTERPRETER}\n{text}"
    return text if text.endswith("\n") else f"{text}\n"


def directives(request: JobRequest, prefix: str) -> list[str]:
    """The lines with this prefix (`#PBS`) that come before the script's first command."""
    lines = user_script(request).split("\n")
    head = takewhile(lambda line: not line.strip() or line.lstrip().startswith("#"), lines)
    return [line for line in head if line.startswith(prefix)]


def launcher(
    request: JobRequest,
    *,
    header: Sequence[str] = (),
    setup: Sequence[str] = (),
    exports: Sequence[str] = (),
    nested: bool = False,
) -> str:
    """A self-contained sh script that runs the request and ends as it does.

    `header` is directive lines, `setup` is shell lines to run first, and `exports` lines that may use `quote`.
    `nested` keeps the user's script out of the top of the temporary directory.
    Text from the request starts no line of the result, so a scheduler that looks for directives all through a
    script finds none there.
    """
    return "\n".join(["#!/bin/sh", *header, *setup, *_body(request, exports, nested), ""])


def _body(request: JobRequest, exports: Sequence[str], nested: bool) -> Iterator[str]:
    yield "nl=$(printf '\\nx'); nl=${nl%x}"
    yield from (f"export {name}={quote(value)}" for name, value in request.environment.items())
    yield from exports
    arguments = "".join(f" {quote(argument)}" for argument in request.args)
    if request.command:
        yield f"exec {quote(request.command)}{arguments}"
        return
    script = user_script(request)
    end = "END_" + hashlib.sha256(script.encode()).hexdigest()
    # The interpreter is named, not left to the kernel, since temporary directories are often noexec.
    interpreter = shlex.join(script.partition("\n")[0].removeprefix("#!").strip().split(maxsplit=1))
    make, inside = ("mktemp -d", "/job") if nested else ("mktemp", "")
    yield f'whyqueued_script=$({make} "${{TMPDIR:-/tmp}}/job.XXXXXXXX" 2>/dev/null || {make} /tmp/job.XXXXXXXX){inside}'
    yield f"LC_ALL=C sed 's/^|//' >\"$whyqueued_script\" <<'{end}' || exit"
    yield from (f"|{line}" for line in script.removesuffix("\n").split("\n"))
    yield end
    # exec hands the script the job's signals and keeps its exit status whole. The file has to stay, since
    # programs read themselves again, and goes with the job's temporary directory.
    yield f'exec {interpreter} "$whyqueued_script"{arguments}'


def quote(text: str) -> str:
    """One shell word on one line. It needs the `nl` variable that a launcher sets."""
    return shlex.quote(text).replace("\n", "'\"$nl\"'")
