"""What an outside job was submitted with. Only sacct's SubmitLine tells: sbatch's words, with no quotes."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from jobs.domain.info import JobInfo
from jobs.domain.request import JobRequest
from jobs.schedulers.contract import Origin
from jobs.schedulers.slurm import framing, submit
from jobs.schedulers.slurm.dialect_options import is_known, named_options, native_option

FIELDS = ("JobIDRaw", "SubmitLine")

_MOST_PLACES = 10
_WRAPPED = "# This script was created by sbatch --wrap.\n\n"
# They are about that one call, or the copy has them in another way.
_NOT_CARRIED = {
    *("array", "begin", "chdir", "export", "get-user-env", "hold", "no-requeue", "parsable", "quiet", "requeue"),
    *("verbose", "wait", "wrap"),
}
# Quotes keep a comma in an exported value, and stay in it.
_EXPORTED = re.compile(r"""(?:"[^"]*"|'[^']*'|[^,])+""")
_AWK_PROGRAM = re.compile(r"awk\b[^'\n]{0,200}'[^']*'")
_FLAG = re.compile(r"--?[A-Za-z][\w-]*")


def argv(native_id: str, mark: str) -> list[str]:
    return ["sacct", "--allocations", f"--jobs={native_id}", *framing.parsable_options(FIELDS, mark)]


def read(line: str, job: JobInfo, script: str) -> Origin:
    if not line:
        return Origin(doubt="Slurm has no record of the options and arguments that it was submitted with.")
    before, arguments = _split(_words(line, job, script), job.effective)
    if not _are_options(before) or _file_name(job.effective) in map(posixpath.basename, arguments):
        return Origin(JobRequest(args=arguments), "Slurm kept its sbatch command without the quotes.", line)
    options = dict(named_options(before))
    directed = submit.own_options(JobRequest(script=script))
    request = JobRequest(
        args=arguments,
        environment=dict(item.split("=", 1) for item in _EXPORTED.findall(options.get("export", "")) if "=" in item),
        array=(directed | options).get("array"),
        native=tuple(_carried(options, job)),
    )
    return Origin(request, " ".join(_doubts(job, script, arguments, options, directed)), line)


def _words(line: str, job: JobInfo, script: str) -> list[str]:
    """Those after sbatch. The name and a wrapped command are known, and so stay whole."""
    wrapped, name = script.partition(_WRAPPED)[2].removesuffix("\n"), job.effective.name or ""
    for text, options in ((wrapped, ("--wrap ", "--wrap=")), (name, ("--job-name ", "--job-name=", "-J ", "-J"))):
        for option in options:
            line = line.replace(f" {option}{text}", f" {option}{text.replace(' ', '\0')}", 1)
    return [word.replace("\0", " ") for word in line.split(" ")[1:]]


def _file_name(job: JobRequest) -> str:
    """Of the script. The history names none, but by default a job is named after it."""
    return posixpath.basename(job.command or job.name or "")


def _split(words: list[str], job: JobRequest) -> tuple[list[str], tuple[str, ...]]:
    """At the script's file, if there is one."""
    named = [place for place, word in enumerate(words) if posixpath.basename(word) == _file_name(job)]
    place = next(
        (place for place in named[:_MOST_PLACES] if _are_options(words[:place])), named[-1] if named else len(words)
    )
    return words[:place], tuple(words[place + 1 :])


def _are_options(words: Sequence[str]) -> bool:
    try:
        list(named_options(words))
    except ValueError:
        return False
    return True


def _carried(options: Mapping[str, str], job: JobInfo) -> Iterator[str]:
    """The options that no field of the copy stands for. A field may have been changed since, and so goes first."""
    left_out = _NOT_CARRIED | submit.options_replaced_by(job.effective)
    if job.has_run or "Dependency" not in job.other_constraints:
        left_out.add("dependency")
    for name, value in options.items():
        if name == "gres" and job.effective.gpus:
            if others := [item for item in value.split(",") if not re.match(r"(gres[:/])?gpu\b", item)]:
                yield native_option(name, ",".join(others))
        elif name not in left_out or (name in ("input", "output", "error") and "%" in value):
            yield native_option(name, value)


def _doubts(
    job: JobInfo, script: str, arguments: Sequence[str], options: Mapping[str, str], directed: Mapping[str, str]
) -> Iterator[str]:
    if job.effective.rerunnable is None:  # which the queue always tells
        yield "The portal never saw it in the queue, so it does not know its files and all that it asked for."
    if _some_may_be_one(arguments, script):
        yield "Slurm kept its arguments without their quotes, so some of them may be one."
    if "export-file" in options or not all(map(is_known, options)):
        yield "It was submitted with an option that the portal cannot repeat for certain."
    exported = _EXPORTED.findall(options.get("export", directed.get("export", "")))
    if any("=" not in item and item.upper() not in ("ALL", "NONE", "NIL") for item in exported):
        yield "Its --export took a variable from the terminal that it was submitted in."
    if "export" in options and "=" in directed.get("export", ""):
        yield "The --export in its script was overridden by that of its command, and would now take effect."
    if "SLURM_SUBMIT_DIR" in script and "chdir" in {*options, *directed}:
        yield "Its script reads $SLURM_SUBMIT_DIR, which would now be its working directory."


def _some_may_be_one(words: Sequence[str], script: str) -> bool:
    text = _AWK_PROGRAM.sub("", script)
    # One that has a default, as in ${3:-x}, does not show how many are expected.
    expected = max(map(int, re.findall(r"\$(?:\{(?=[1-9][}%#/]))?([1-9])", text)), default=0)
    if len(words) < 2 or len(words) == expected:
        return False
    takes_any_number = re.search(r"\$\{?[@*]|\b(?:getopts|shift)\b", text)
    plain_pair = any(not (_FLAG.fullmatch(left) or right.startswith("-")) for left, right in pairwise(words))
    return plain_pair or bool(expected and not takes_any_number)
