"""New names for the output files that a second run of a job would write over."""

import re
import shlex
from contextlib import suppress
from posixpath import basename, splitext
from typing import Any

from jobs.domain.request import InvalidRequest, JobRequest
from jobs.models import Job
from jobs.schedulers.dialect import Meaning, dialects

OUTPUTS = ("stdout", "stderr")


def outputs_kept(job: Job) -> dict[str, str]:
    asked = (job.parent or job).requested
    paths = {name: getattr(job.info.effective, name) for name in OUTPUTS if job.info.has_run}
    # A name such as seed3.log may hold the job's id by chance.
    fixed = {name for name, path in paths.items() if basename(getattr(asked, name, "") or "") == basename(path or "")}
    # A relative path must stay one, and so must an array's pattern, so those go by what was asked.
    paths |= {
        name: getattr(asked, name)
        for name in paths
        if asked and (getattr(asked, name) or job.array) and not (job.edits or {}).get(name)
        if name in fixed or not named_by_id(job, paths[name] or "")
    }
    return {
        name: _renamed(job, path)
        for name, path in paths.items()
        if path and not re.search(r"^/dev/|/$", path) and (name in fixed or not named_by_id(job, path))
    }


def patterns_kept(job: Job, copy: JobRequest) -> dict[str, Any]:
    """For an array, whose files may be named by a pattern in a directive or a scheduler option."""
    if not (job.array and job.info.has_run and (dialect := dialects().get(job.cluster.scheduler))):
        return {}
    directed = JobRequest()
    with suppress(InvalidRequest):  # the scheduler will say what is wrong with it
        directed = dialect.read(copy.script).request if copy.script and dialect.directive else directed

    def would_repeat(pattern: str) -> bool:
        pieces = dialect.pieces(pattern)
        return Meaning.TASK in pieces and Meaning.JOB not in pieces

    changes: dict[str, Any] = {}
    for name in (name for name in OUTPUTS if not getattr(copy, name)):
        if not (option := dialect.stream_options.get(name)):
            if would_repeat(pattern := getattr(directed, name) or ""):
                changes[name] = _renamed(job, pattern)
        elif items := [item for item in (*directed.native, *copy.native) if item.startswith(option)]:
            pattern = "".join(shlex.split(items[-1].removeprefix(option)))
            if would_repeat(pattern):
                others = (item for item in changes.get("native", copy.native) if item not in items)
                changes["native"] = (*others, option + shlex.quote(_renamed(job, pattern)))
    return changes


def named_by_id(job: Job, path: str) -> bool:
    number = re.match(r"\d*", job.native_id)
    return bool(number and re.search(rf"(?<!\d){number[0]}(?!\d)", basename(path)))


def _renamed(job: Job, path: str) -> str:
    stem, ending = splitext(path)
    return f"{stem}.after-{job.pk}{ending}"
