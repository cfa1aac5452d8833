"""What a copy of a job that was submitted elsewhere is to run. Only a worker can ask the scheduler for that."""

from contextlib import suppress
from posixpath import join

from jobs.domain.request import MAX_SCRIPT_SIZE, InvalidRequest, JobRequest
from jobs.models import Detail, Job
from jobs.queries.requests import doubt_in, fetched_script, with_outside_program
from jobs.schedulers.contract import Adapter
from jobs.schedulers.errors import Refused


def recall(adapter: Adapter, job: Job, detail: Detail) -> None:
    """Fills in the job's script and its origin. What was known stays, as schedulers forget ended jobs."""
    if not detail.text:
        detail.text = adapter.script(job.native_id) or _script_in_its_file(adapter, job) or ""
    if detail.origin is None or detail.origin.doubt:
        detail.origin = adapter.origin(job.info, detail.text)


def with_program(adapter: Adapter, job: Job, copy: JobRequest) -> JobRequest:
    """Raises InvalidRequest, rather than run anything but what the job ran."""
    detail = fetched_script(job)
    recall(adapter, job, detail)
    if doubt := doubt_in(job, detail):
        raise InvalidRequest(f"{doubt} Check it in “Run again with changes”, on the job's page.")
    return with_outside_program(job, copy, detail)


def _script_in_its_file(adapter: Adapter, job: Job) -> str | None:
    """As it is now. One that is too long is read far enough to be refused."""
    if adapter.command_is_script and (path := job.info.effective.command):
        with suppress(Refused):
            path = join(job.info.effective.working_directory or "", path)
            if (data := adapter.transport.read_file(path, limit=MAX_SCRIPT_SIZE + 1)).startswith(b"#!"):
                return data.decode(errors="replace")
    return None
