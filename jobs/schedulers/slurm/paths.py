"""Where a job's files are. squeue tells their patterns, and sacct what fills them in."""

import posixpath
import re
from collections.abc import Mapping
from functools import lru_cache

from jobs.domain.info import JobInfo
from jobs.schedulers.slurm import framing, values

RECORDED = ("JobIDRaw", "WorkDir", "StdOut", "StdErr")
MACHINE = re.compile(r"%\d*N")
_SYMBOL = re.compile(r"%(\d{0,2})(.)")
_FIXED_SYMBOLS = {"%": "%", "n": "0", "t": "0", "s": "batch"}
_NO_TASK = "4294967294"
_pieces = lru_cache(maxsize=1024)(_SYMBOL.split)


def patterns(directory: str, stdin: str, stdout: str, stderr: str, array_job: str | None) -> dict[str, str]:
    """By request field. `array_job` is the JobID of an array's row."""
    errors_too = stderr in ("(null)", "", stdout)
    # 22.05 shows a task's default file under the name that a plain job's would have.
    if array_job and stdout == f"{directory}/slurm-{array_job}.out":
        stdout = f"{directory}/slurm-%A_%a.out"
    found = {"working_directory": directory, "stdout": stdout, "stderr": stdout if errors_too else stderr}
    return found if stdin == "/dev/null" else {**found, "stdin": stdin}


def symbols(native_id: str, job: str, owner: str, name: str, machines: str | None, *, folded: bool) -> dict[str, str]:
    """The value of each symbol that is known. `job` is the raw id, of which each task has its own."""
    array, _, task = native_id.partition("_")
    known = {"A": array, "u": owner, "x": name}
    if not folded:
        known |= {"j": job, "J": job, "a": task or _NO_TASK, "b": (task or _NO_TASK)[-1]}
    if machines:
        known["N"] = re.sub(r"\[(\d+)[^]]*]", r"\1", machines).partition(",")[0].partition(".")[0]
    return known


def filled_in(patterns: Mapping[str, str], symbols: Mapping[str, str]) -> dict[str, str]:
    """The streams' files, but for those whose names depend on something not yet known."""
    directory = patterns["working_directory"]
    streams = (name for name in patterns if name != "working_directory")
    return {name: path for name in streams if (path := _file_path(patterns[name], directory, symbols))}


def recorded_argv(native_id: str, mark: str) -> list[str]:
    return ["sacct", "--allocations", f"--jobs={native_id}", *framing.parsable_options(RECORDED, mark)]


def recorded(row: list[bytes], job: JobInfo) -> dict[str, str]:
    """Newer versions also keep the patterns."""
    raw_id, directory, stdout, stderr = (cell.decode(errors="replace") for cell in row)
    known = symbols(job.native_id, raw_id, job.owner, job.effective.name or "", job.machines, folded=False)
    return filled_in(patterns(directory, "", stdout, stderr, None), known)


def _file_path(pattern: str, directory: str, symbols: Mapping[str, str]) -> str | None:
    """Fills in %j and its like as slurmd does."""
    if not values.text(pattern):
        return None
    if "%" in directory and pattern.startswith(f"{directory}/slurm-"):  # the default: its directory is not expanded
        pattern = pattern.removeprefix(f"{directory}/")
    if "\\" in pattern:
        pattern = pattern.replace("\\", "")
    elif "%" in pattern:
        pieces = _pieces(pattern)
        pattern = pieces[0]
        for index in range(1, len(pieces), 3):
            width, symbol, literal = pieces[index : index + 3]
            if symbol in "AabJjNux" and symbol not in symbols:
                return None
            value = symbols.get(symbol, _FIXED_SYMBOLS.get(symbol, f"%{width}{symbol}"))
            pattern += (value.zfill(min(int(width), 10)) if width and symbol in "AabJjnt" else value) + literal
    return pattern if pattern[:1] == "/" else posixpath.join(directory, pattern)
