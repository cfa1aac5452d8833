"""What a job has written, read as its owner."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from posixpath import join
from typing import Literal

from jobs.domain.info import JobInfo
from jobs.domain.request import JobRequest, with_changes
from jobs.domain.states import State
from jobs.domain.units import KIB
from jobs.schedulers.contract import Adapter
from jobs.schedulers.errors import Refused
from jobs.schedulers.transports.base import Piece

Stream = Literal["stdout", "stderr"]

ERRORS_TAIL = 8 * KIB


def with_files(adapter: type[Adapter], record: JobInfo, patterns: Mapping[str, str]) -> JobInfo:
    """A record from the history, with the paths of a run that began and ended between two polls."""
    names = adapter.file_names(patterns, record.file_symbols) if patterns and record.file_symbols else {}
    return replace(record, effective=with_changes(record.effective, names))


def arrays_request(adapter: type[Adapter], task: JobInfo) -> JobRequest:
    """A task's request, less the files that are its alone."""
    own = dict.fromkeys({"stdout", "stderr", *task.file_patterns} - {"working_directory"})
    return with_changes(
        task.effective, own | (adapter.file_names(task.file_patterns, {}) if task.file_patterns else {})
    )


def output_path(info: JobInfo, stream: Stream) -> str | None:
    effective = info.effective
    path: str | None = getattr(effective, stream) or effective.stdout
    return path and join(effective.working_directory or "", path)


def read_output(adapter: Adapter, info: JobInfo, stream: Stream, offset: int, limit: int) -> Piece:
    """A negative offset counts from the end. Raises SchedulerError."""
    if not info.has_run and info.status.state in (State.PENDING, State.CANCELLED):
        raise Refused("It has not run, so it has no output.")
    try:
        piece = _read_where_it_is(adapter, info, stream, offset, limit)
    except Refused:
        if info.status.state is not State.RUNNING or not adapter.offers("output_on_node"):
            raise
        piece = Piece(0, 0, b"")
    if not piece.size and info.status.state is State.RUNNING and offset <= 0:
        data = adapter.output_on_node(info.native_id, errors=stream == "stderr", limit=limit)
        if offset == 0 and len(data) >= limit:
            raise Refused("Until the job ends, only the end of so much output can be fetched from its machine.")
        return Piece(len(data), 0, data)
    return piece


def _read_where_it_is(adapter: Adapter, info: JobInfo, stream: Stream, offset: int, limit: int) -> Piece:
    def read(path: str) -> Piece:
        return adapter.transport.read_piece(join(adapter.transport.login.home, path), offset=offset, limit=limit)

    try:
        if path := output_path(info, stream):
            return read(path)
        where = "the output file that its script or submit command names, or else where it was submitted"
        raise Refused(f"{adapter.label} does not say where this job's output went. Look in {where}.")
    except Refused:
        if other := adapter.other_output_path(info, path, errors=stream == "stderr"):
            with suppress(Refused):
                return read(other)
        raise


def end_of_errors(adapter: Adapter, info: JobInfo) -> str:
    return read_output(adapter, info, "stderr", -ERRORS_TAIL, ERRORS_TAIL).data.decode(errors="replace")
