"""What a script was given. Only sacct's SubmitLine tells: sbatch's words, joined by spaces with no quotes."""

import posixpath
import re

from jobs.domain.request import JobRequest
from jobs.schedulers.slurm import framing
from jobs.schedulers.slurm.dialect_options import read_options

FIELDS = ("JobIDRaw", "SubmitLine")
_EXPORT = re.compile(r"(?:^| )--export[= ](.*?)(?= --?[A-Za-z]|$)", re.DOTALL)
# Quotes keep a comma in a value, and stay in it.
_ITEM = re.compile(r"""(?:"[^"]*"|'[^']*'|[^,])+""")


def argv(native_id: str, mark: str) -> list[str]:
    return ["sacct", "--allocations", f"--jobs={native_id}", *framing.parsable_options(FIELDS, mark)]


def inputs(line: str, job: JobRequest) -> JobRequest | None:
    """The words after the script's file, and the variables that --export sets. None if that file is not clear."""
    if not line:
        return None if job.command else JobRequest()
    # The history names no file, but by default a job is named after it.
    words, script = line.split(" ")[1:], posixpath.basename(job.command or job.name or "")
    places = [
        place
        for place, word in enumerate(words)
        if posixpath.basename(word) == script and not (place and _awaits_value(words[place - 1]))
    ]
    wrapped = any(re.match(r"--wrap(=|$)", word) for word in words[: min(places, default=None)])
    if len(places) == 1 and not wrapped:
        return JobRequest(args=tuple(words[places[0] + 1 :]), environment=_exported(words[: places[0]]))
    # With nothing but options, the script came on standard input.
    return JobRequest(environment=_exported(words)) if wrapped or _are_options(" ".join(words)) else None


def _exported(options: list[str]) -> dict[str, str]:
    """The last --export replaces the others."""
    items = [item for value in _EXPORT.findall(" ".join(options))[-1:] for item in _ITEM.findall(value)]
    return dict(item.split("=", 1) for item in items if "=" in item)


def _awaits_value(word: str) -> bool:
    return word.startswith("-") and not _are_options(word)


def _are_options(text: str) -> bool:
    try:
        list(read_options(text))
    except ValueError:
        return False
    return True
