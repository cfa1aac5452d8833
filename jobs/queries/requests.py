"""A job's request, as submitted and as a copy of it would be."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from jobs.domain import codec
from jobs.domain.request import JobRequest, with_changes
from jobs.domain.tasks import TaskSet
from jobs.explain.arguments import doubt_about
from jobs.models import CommandItem, Detail, Job
from jobs.queries.earlier_output import OUTPUTS, named_by_id, outputs_kept, patterns_kept
from jobs.schedulers.dialect import dialects


def submission_of(job: Job) -> CommandItem | None:
    """None for a job that was submitted outside the portal."""
    return CommandItem.objects.filter(submitted=job.parent_id or job.pk).first()


def submitted_request(job: Job) -> JobRequest | None:
    item = submission_of(job)
    return item.request if item else None


def fetched_script(job: Job) -> Detail:
    """Of an outside job. It is empty until a worker has asked the scheduler."""
    return Detail.objects.filter(job=job, kind=Detail.Kind.SCRIPT).first() or Detail()


def as_new_job(job: Job, *, reusable: bool = False) -> JobRequest:
    """To start a form from, or if `reusable`, a template. A task of a sweep is a plain job with its row's values."""
    request = copy_of(job, {}, keep_output=not reusable)
    item = submission_of(job)
    if job.array:
        request = replace(
            request,
            array=None if item and item.rows else (item and item.request and item.request.array) or job.array.tasks,
        )
    if job.task_id and item and item.rows:
        request = replace(request, array=None, environment={**request.environment, **item.rows.of_task(job.task_id)})
    if request.script or request.command:
        return request
    fetched = fetched_script(job)
    request = replace(request, array=None) if job.tasks_may_differ else request
    return with_outside_program(job, request, fetched.text, fetched.inputs, keep_output=not reusable)


def doubt_about_copy(job: Job) -> str | None:
    """What to check in a form that was started from this job."""
    if (job.parent or job).requested:
        return None
    adapter = job.cluster.adapter_class
    if job.tasks_may_differ:
        return "Each task may have had its own arguments and files. This is one job, with the arguments of one task."
    if adapter.command_is_line:
        return f"{adapter.label} lists a script's lines with semicolons between them, and may cut it short."
    if adapter.command_is_script:
        fetched = fetched_script(job)
        return doubt_about(fetched.text, fetched.inputs, adapter.label)
    return None


def with_outside_program(
    job: Job, copy: JobRequest, script: str | None, inputs: JobRequest | None, *, keep_output: bool = True
) -> JobRequest:
    known = job.info.effective
    if job.cluster.adapter_class.command_is_line and known.command:
        script = f"#!/bin/sh\n{known.command}\n"
    copy = replace(copy, script=script or None, command=None if script else known.command, args=known.args)
    copy = with_changes(copy, inputs.given()) if inputs else copy
    return with_changes(copy, patterns_kept(job, copy)) if keep_output else copy


def copy_of(job: Job, changes: Mapping[str, Any], *, keep_output: bool = True) -> JobRequest:
    """For an outside job it has no script or command yet: only a worker can ask the scheduler for those."""
    request = submitted_request(job) or _from_effective(job)
    for edits in (job.parent and job.parent.edits, job.edits):
        request = with_changes(request, codec.changes_from_plain(edits or {}))
    # What an ended job waited for is over, and the scheduler may have forgotten it.
    over = {"depends_on": (), "start_after": None} if job.info.has_run else {}
    kept = outputs_kept(job) | patterns_kept(job, request) if keep_output else {}
    return with_changes(request, {"hold": False, "array": _tasks(job), **over, **kept, **changes})


def _from_effective(job: Job) -> JobRequest:
    usable = job.cluster.capabilities.request_fields - {"script", "command", "args", "array"}
    given = job.info.effective.given()
    request = JobRequest(**{name: value for name, value in given.items() if name in usable})
    # The scheduler gives the copy its own numbered files.
    numbered = [name for name in OUTPUTS if named_by_id(job, given.get(name) or "")]
    return with_changes(request, dict.fromkeys(numbered) | _input_of_each_task(job, request))


def _input_of_each_task(job: Job, request: JobRequest) -> dict[str, Any]:
    """Where a field is taken literally, a pattern can only be a scheduler option."""
    pattern = job.info.file_patterns.get("stdin") if job.array else None
    if not pattern or not (option := dialects()[job.cluster.scheduler].stream_options.get("stdin")):
        return {}
    return {"stdin": None, "native": (*request.native, option + shlex.quote(pattern))}


def _tasks(job: Job) -> str | None:
    if job.array:
        alike = [TaskSet.parse(group.tasks) for group in job.array.folded if group.status == job.info.status]
        throttle = job.requested and job.requested.array_throttle
        return (str(TaskSet.union(alike)) or job.array.tasks) + (f"%{throttle}" if throttle else "")
    return None if job.task_id is None else str(job.task_id)
