"""What every scheduler's adapter does: domain values to argument lists, and output to domain values."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from jobs.domain.actions import Action, Capabilities
from jobs.domain.causes import Diagnosis, NativeReason
from jobs.domain.info import JobInfo, Outlook, Usage
from jobs.domain.inventory import Inventory
from jobs.domain.request import Condition, InvalidRequest, JobRequest, field_label
from jobs.domain.states import Status
from jobs.schedulers.errors import NotSent, SchedulerError, UnreadableOutput
from jobs.schedulers.transports import Result, Transport
from jobs.schedulers.transports.base import DEFAULT_TIMEOUT

_MISREAD = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError)
_READERS = {
    *("describe", "inventory", "list_jobs", "read_jobs", "history"),
    *("outlooks", "usage", "script", "origin", "analyse", "find_submission"),
}


@contextmanager
def _unreadable_as(command: str) -> Iterator[None]:
    try:
        yield
    except _MISREAD as error:
        raise UnreadableOutput(command, str(error)) from error


@dataclass(frozen=True, slots=True)
class Listing:
    """A reply cut into records but not yet parsed, so that the sync parses only those that changed."""

    # By native id. The bytes are only fingerprinted: they hold all that `parse` reads, and nothing that drifts.
    records: Mapping[str, bytes]
    parser: Callable[[str], JobInfo]
    command: str
    # Parts of the reply that belong to no known id. While there is one, no job is taken to have left.
    problems: Sequence[str] = ()

    def parse(self, native_id: str) -> JobInfo:
        try:
            return self.parser(native_id)
        except _MISREAD as error:
            raise UnreadableOutput(self.command, f"job {native_id}: {error}", self.records[native_id]) from error

    def jobs(self) -> dict[str, JobInfo]:
        return {native_id: self.parse(native_id) for native_id in self.records}


@dataclass(frozen=True, slots=True, kw_only=True)
class Site:
    """One installation of a scheduler."""

    name: str  # the cluster's own name, which tells it from others
    version: str
    capabilities: Capabilities  # as its settings narrow them


@dataclass(frozen=True, slots=True)
class Target:
    """A job to act on, as it was last seen. An array's id means all its tasks that the action applies to."""

    native_id: str
    status: Status
    task_statuses: tuple[Status, ...] = ()  # for an array: those that its live tasks have


@dataclass(frozen=True, slots=True)
class Reply:
    """What the scheduler said of one job. Exit codes mislead both ways, so a fresh read has the last word."""

    refused: bool = False
    words: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Analysis:
    """The scheduler's own account of why a job waits."""

    command: str
    text: str
    diagnosis: Diagnosis | None = None
    rejections: Mapping[str, str] = field(default_factory=dict)  # the reason, by node


@dataclass(frozen=True, slots=True)
class Origin:
    """What a job from outside the portal was submitted with, beyond what the queue lists."""

    request: JobRequest = field(default_factory=JobRequest)
    doubt: str = ""  # why a copy might not do what the job did; staff read it, so it quotes nothing private
    command_line: str = ""  # that submitted it


class Adapter(ABC):
    """Acts as its transport's account. Any method may raise SchedulerError; `user=None` means everyone."""

    name: ClassVar[str]
    label: ClassVar[str]
    capabilities: ClassVar[Capabilities]  # the most it can do; `describe` tells what a site allows
    # Patterns of the login environment's variables that the clients need.
    client_variables: ClassVar[tuple[str, ...]] = ()
    fixed_variables: ClassVar[Mapping[str, str]] = {}
    task_variable: ClassVar[str]  # holds an array task's number
    range_variables: ClassVar[tuple[str, ...]] = ()  # tell a task which others its array has
    usual_condition: ClassVar[Condition] = Condition.SUCCESS  # of a dependency
    command_is_script: ClassVar[bool] = False  # an outside job's command is the file that its script came from
    command_is_line: ClassVar[bool] = False  # it and its arguments are a line for a shell
    tasks_differ: ClassVar[bool] = False  # each task of an outside array can have its own arguments and files
    usage_needs_owner: ClassVar[bool] = False  # only a job's owner is told what it uses
    # Seconds between polls, for a scheduler that polling does not burden.
    poll_interval: ClassVar[float | None] = None
    # Whether the clients must be on this machine and the scheduler keeps its state in `state_directory`.
    built_in: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        """Any parser may meet output that it did not foresee, and callers catch only SchedulerError."""
        for name in _READERS & vars(cls).keys():
            setattr(cls, name, _unreadable_as(f"{cls.label}'s clients")(vars(cls)[name]))

    def __init__(self, transport: Transport, state_directory: str | None = None) -> None:
        self.transport = transport
        self.state_directory = state_directory

    @abstractmethod
    def detect(self) -> bool:
        """Whether this scheduler's own clients are on the PATH. It holds while the daemons are down."""

    @abstractmethod
    def describe(self) -> Site: ...

    @abstractmethod
    def inventory(self, user: str | None) -> Inventory:
        """Nodes, queues and reservations, and the limits and memberships that concern `user`."""

    @abstractmethod
    def list_jobs(self, user: str | None) -> Listing:
        """The whole queue, in a fixed number of calls. A reply that is cut off or in doubt raises."""

    def read_jobs(self, native_ids: Collection[str], user: str | None) -> Listing:
        """At least those of these jobs that are in the queue, an array with its tasks. It may hold more."""
        return self.list_jobs(user)

    @abstractmethod
    def history(self, native_ids: Collection[str], since: int | None, user: str | None) -> Listing:
        """The last record of each of these jobs that has ended, and of any that ended after `since`.

        A job that is absent has no record yet. If the history cannot be read just now, this raises.
        """

    def outlooks(self, user: str | None) -> dict[str, Outlook]:
        """For waiting jobs, by native id."""
        return {}

    def usage(self, native_ids: Collection[str]) -> dict[str, Usage]:
        """What these running jobs have used so far."""
        return {}

    def script(self, native_id: str) -> str | None:
        """None if the scheduler does not keep it, or no longer."""
        return None

    def origin(self, job: JobInfo, script: str) -> Origin:
        """`script` is empty if it has none, or that is not known."""
        return Origin(doubt=f"{self.label} does not give back all that it was submitted with, such as its variables.")

    def analyse(self, native_id: str) -> Analysis | None:
        return None

    def output_on_node(self, native_id: str, *, errors: bool, limit: int) -> bytes:
        """The end of a running job's output, where that comes back only when the job ends."""
        return b""

    def requested_file_patterns(self, request: JobRequest) -> dict[str, str]:
        """For a scheduler whose jobs can leave the queue before their first read. It runs nothing."""
        return {}

    @classmethod
    def file_names(cls, patterns: Mapping[str, str], symbols: Mapping[str, str]) -> dict[str, str]:
        """For a scheduler whose history has no paths: `file_patterns`, filled in with a record's `file_symbols`."""
        return {}

    def other_output_path(self, job: JobInfo, tried: str | None, *, errors: bool) -> str | None:
        """Where else its output may be, when the path that the queue told is missing or leads to no file."""
        return None

    @classmethod
    def cpu_ceiling_step(cls, request: JobRequest) -> int | None:
        """The seconds in which its limit on this job's total CPU time is set. None if it has no such limit."""
        return 1 if "total_cpu_time" in cls.capabilities.request_fields else None

    def dry_run(self, request: JobRequest) -> str:
        """What the scheduler says of a request that it would take. Raises Refused if it would not."""
        raise NotSent(f"{self.label} has no dry run.")

    @classmethod
    def offers(cls, method: Literal["analyse", "dry_run", "origin", "output_on_node"]) -> bool:
        return getattr(cls, method) is not getattr(Adapter, method)

    @classmethod
    @abstractmethod
    def diagnose(cls, reason: NativeReason) -> Diagnosis:
        """Reads one reason, also as people paste it from a listing or a log. Never raises, and never guesses."""

    @classmethod
    def check_request(cls, request: JobRequest) -> None:
        """Raises InvalidRequest for whatever this scheduler cannot honour. It runs nothing."""
        request.check()
        for name in request.given():
            if name not in cls.capabilities.request_fields:
                raise InvalidRequest(f"{field_label(name)}: not available on {cls.label}.", name)

    @abstractmethod
    def submit(self, request: JobRequest, tag: str) -> str:
        """Returns the native id. `tag` is 32 hex digits. Only Refused and NotSent mean that there is no job."""

    @abstractmethod
    def find_submission(self, tag: str, since: int, user: str) -> str | None:
        """The id of the job submitted with this tag after `since`, in the queue or already ended."""

    @abstractmethod
    def act(
        self, action: Action, targets: Sequence[Target], *, as_operator: bool = False, reason: str = ""
    ) -> dict[str, Reply]:
        """Any action but CHANGE, in few calls. An operator places and lifts the system's flags.

        The replies are by native id, and a job that the scheduler said nothing of may be left out.
        """

    @abstractmethod
    def change(self, target: Target, current: JobRequest, changes: Mapping[str, Any]) -> Reply:
        """Sets changeable request fields of a pending job. A move is `queue`, often with `qos`."""

    @classmethod
    @abstractmethod
    def equivalent_command(cls, action: Action, target: Target) -> str | None:
        """What the owner would type in a shell."""

    def run(
        self,
        argv: Sequence[str],
        *,
        input: bytes = b"",
        timeout: float = DEFAULT_TIMEOUT,
        env: Mapping[str, str] | None = None,
    ) -> Result:
        """Runs a client in a fixed locale and time zone, whatever its exit code."""
        inherited = self.transport.login.variables(self.client_variables)
        variables = {**inherited, "LC_ALL": "C", "TZ": "UTC", **self.fixed_variables, **(env or {})}
        return self.transport.run(argv, env=variables, input=input, timeout=timeout)

    def query(self, argv: Sequence[str], *, timeout: float = DEFAULT_TIMEOUT) -> Result:
        """Runs a client whose output is worthless unless it exits with 0."""
        result = self.run(argv, timeout=timeout)
        if result.returncode:
            raise SchedulerError(f"{argv[0]} failed: {result.complaint}")
        return result
