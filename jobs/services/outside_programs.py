"""What a copy of a job that was submitted elsewhere is to run. Only a worker can ask the scheduler for that."""

import re
from contextlib import suppress

from jobs.domain.request import MAX_SCRIPT_SIZE, InvalidRequest, JobRequest
from jobs.explain.arguments import doubt_about
from jobs.models import Job
from jobs.queries.requests import fetched_script, with_outside_program
from jobs.schedulers.contract import Adapter
from jobs.schedulers.errors import Refused

# A long line may have been cut short, and a script's line breaks are listed as semicolons.
_WHOLE_LINE = re.compile(r"[^;#]{1,250}")
_WAY_ON = "Check it in “Run again with changes”, on the job's page."


def with_program(adapter: Adapter, job: Job, copy: JobRequest) -> JobRequest:
    """Raises InvalidRequest, rather than run anything but what the job ran."""
    command, fetched = job.info.effective.command, fetched_script(job)
    script, inputs = fetched.text or adapter.script(job.native_id), fetched.inputs
    if adapter.command_is_script:
        script = script or _script_in(adapter, command)
        if script and inputs is None:
            inputs = adapter.script_inputs(job.info)
        if script and (doubt := doubt_about(script, inputs, adapter.label)):
            raise InvalidRequest(f"{doubt} {_WAY_ON}")
    if not script and (adapter.command_is_script or not command):
        raise InvalidRequest(f"{adapter.label} no longer has this job's script, so it cannot be run again from here.")
    if adapter.command_is_line and not _WHOLE_LINE.fullmatch(command or ""):
        raise InvalidRequest(f"{adapter.label} lists this job's command in a form that may not be exact. {_WAY_ON}")
    return with_outside_program(job, copy, script, inputs)


def _script_in(adapter: Adapter, path: str | None) -> str | None:
    """The file as it is now. One that is too long is read far enough to be refused."""
    with suppress(Refused):
        if path and (data := adapter.transport.read_file(path, limit=MAX_SCRIPT_SIZE + 1)).startswith(b"#!"):
            return data.decode(errors="replace")
    return None
