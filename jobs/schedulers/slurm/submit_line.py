"""A script's arguments. Only sacct's SubmitLine has them: sbatch's words, joined by spaces with no quotes."""

import posixpath
import re

from jobs.domain.request import JobRequest
from jobs.schedulers.slurm import framing
from jobs.schedulers.slurm.dialect_options import read_options

FIELDS = ("JobIDRaw", "SubmitLine")


def argv(native_id: str, mark: str) -> list[str]:
    return ["sacct", "--allocations", f"--jobs={native_id}", *framing.parsable_options(FIELDS, mark)]


def arguments(line: str, job: JobRequest) -> tuple[str, ...] | None:
    """The words after the script's file. None if it is not clear which word that is."""
    if not line:
        return None if job.command else ()
    # The history names no file, but by default a job is named after it.
    words, script = line.split(" "), job.command or job.name or ""
    places = [
        place
        for place, word in enumerate(words[1:], 1)
        if posixpath.basename(word) == posixpath.basename(script) and not _awaits_value(words[place - 1])
    ]
    if any(re.match(r"--wrap(=|$)", word) for word in words[: min(places, default=None)]):
        return ()
    if len(places) == 1:
        return tuple(words[places[0] + 1 :])
    # With nothing but options, the script came on standard input.
    return () if _are_options(line.partition(" ")[2]) else None


def _awaits_value(word: str) -> bool:
    return word.startswith("-") and not _are_options(word)


def _are_options(text: str) -> bool:
    try:
        list(read_options(text))
    except ValueError:
        return False
    return True
