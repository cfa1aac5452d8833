"""A job's request, as submitted and as a copy of it would be."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from jobs.domain import codec
from jobs.domain.request import JobRequest, with_changes
from jobs.domain.tasks import TaskSet
from jobs.models import CommandItem, Detail, Job
from jobs.queries.earlier_output import OUTPUTS, named_by_id, outputs_kept, patterns_kept
from jobs.schedulers.contract import Origin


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
    request = replace(request, array=None) if job.tasks_may_differ else request
    return with_outside_program(job, request, fetched_script(job), keep_output=not reusable)


def doubt_about_copy(job: Job) -> str | None:
    """What to check in a form that was started from this job."""
    if (job.parent or job).requested:
        return None
    if job.tasks_may_differ:
        return "Each task may have had its own arguments and files. This is one job, with the arguments of one task."
    return doubt_in(job, fetched_script(job))


def doubt_in(job: Job, fetched: Detail) -> str | None:
    """Why a copy of this outside job might not do what it did."""
    adapter = job.cluster.adapter_class
    if fetched.origin is None:
        return f"{adapter.label} has not yet told what it was submitted with. The job's page asks for that."
    if not fetched.text and (adapter.command_is_script or not job.info.effective.command):
        return f"{adapter.label} does not give its script."
    return fetched.origin.doubt or None


def with_outside_program(job: Job, copy: JobRequest, fetched: Detail, *, keep_output: bool = True) -> JobRequest:
    known, told = job.info.effective, (fetched.origin or Origin()).request
    script, arguments = fetched.text or None, told.args or known.args
    if job.cluster.adapter_class.command_is_line and known.command:
        script, arguments = f"#!/bin/sh\n{' '.join([known.command, *known.args])}\n", ()
    throttled = copy.array and told.array_throttle and not copy.array_throttle
    copy = replace(
        copy,
        script=script,
        command=None if script else known.command,
        args=arguments,
        environment=told.environment,
        native=(*copy.native, *told.native),
        array=f"{copy.array}%{told.array_throttle}" if throttled else copy.array,
    )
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
    return with_changes(request, dict.fromkeys(numbered))


def _tasks(job: Job) -> str | None:
    if job.array:
        alike = [TaskSet.parse(group.tasks) for group in job.array.folded if group.status == job.info.status]
        throttle = job.requested and job.requested.array_throttle
        return (str(TaskSet.union(alike)) or job.array.tasks) + (f"%{throttle}" if throttle else "")
    return None if job.task_id is None else str(job.task_id)
