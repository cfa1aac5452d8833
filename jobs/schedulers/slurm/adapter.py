"""Slurm 22.05 and later, with or without accounting."""

import re
import shlex
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from jobs.domain.actions import Action, Capabilities
from jobs.domain.causes import Diagnosis, NativeReason
from jobs.domain.info import JobInfo, Outlook, Usage
from jobs.domain.inventory import Inventory
from jobs.domain.request import InvalidRequest, JobRequest
from jobs.schedulers.contract import Adapter, Listing, Origin, Reply, Site, Target
from jobs.schedulers.errors import NotSent, Refused, SchedulerError, TimedOut, UnreadableOutput
from jobs.schedulers.slurm import (
    actions,
    drifting,
    framing,
    history,
    inventory,
    limits,
    memory_kills,
    origin,
    paths,
    queue,
    reasons,
    submit,
    values,
)
from jobs.schedulers.transports import Result, Transport

_NATIVE_ID = re.compile(r"\d+(?:_\d+)?", re.ASCII)
_IDS_PER_ACTION = 500
_IDS_PER_QUERY = 4000  # one argument holds 128 KiB
_MOST_TASKS_UNFOLDED = 20_000
_ANY_OF_NODELIST = (23, 2)
_SIGNALS_IN_ONE_REQUEST = (24, 5)
_SCANCEL_THREADS = 10
_BEFORE_RETRY = 3  # seconds
_CLOCK_SKEW = 600

# The tag is in the script's path, which squeue and sacct both show and no site's settings can refuse.
_STAGE = """
[ -d "$1" ] && [ -x "$1" ] || exit 3
directory=$(mktemp -d "/tmp/whyqueued-$2.XXXXXXXX") && cat >"$directory/job" && echo "$directory"
"""
# SLURM_SUBMIT_DIR, which many scripts change to, is wherever sbatch ran.
_FROM_DIRECTORY = 'cd "$1" && shift && exec "$@"'

_REQUEUE_COST = "Slurm waits about two minutes before it starts a requeued job, which then overwrites its output."


class SlurmAdapter(Adapter):
    name = "slurm"
    label = "Slurm"
    usage_needs_owner = True
    usage_per_run = True  # sstat asks the running steps, which know of no earlier run
    command_is_script = True
    task_variable = "SLURM_ARRAY_TASK_ID"
    range_variables = tuple(f"SLURM_ARRAY_TASK_{name}" for name in ("COUNT", "MIN", "MAX", "STEP"))
    capabilities = Capabilities(
        request_fields=submit.REQUEST_FIELDS,
        changeable_fields=submit.CHANGEABLE_FIELDS,
        costs={
            Action.SUSPEND: "Stopped by its owner, a Slurm job keeps its cores, and its time limit runs on.",
            Action.REQUEUE: _REQUEUE_COST,
            Action.STOP_AND_HOLD: _REQUEUE_COST,
        },
    )
    client_variables = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_SACK_SOCKET")
    fixed_variables = {"SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0"}

    def __init__(self, transport: Transport, state_directory: str | None = None) -> None:
        super().__init__(transport, state_directory)
        self._config: dict[str, str] = {}
        self._databases: dict[str | None, limits.Database] = {}
        self._last_lines: dict[bytes, str] = {}

    def detect(self) -> bool:
        return self.transport.has_programs("squeue", "sbatch", "scontrol", "scancel", "sinfo")

    def describe(self) -> Site:
        config = self._read_config()
        capabilities = replace(self.capabilities, has_history=self._has_accounting)
        return Site(name=config["ClusterName"], version=config["SLURM_VERSION"], capabilities=capabilities)

    def _read_config(self) -> dict[str, str]:
        result = self.query(["scontrol", "show", "config"])
        config = inventory.configuration(result.text)
        if not config.keys() >= {"ClusterName", "SLURM_VERSION"}:
            raise UnreadableOutput(result.argv, "it names no cluster", result.stdout)
        self._config = config
        return config

    def _setting(self, name: str) -> str:
        return (self._config or self._read_config()).get(name, "").lower()

    @property
    def _has_accounting(self) -> bool:
        return self._setting("AccountingStorageType").endswith("slurmdbd")

    @cached_property
    def _version(self) -> values.Version:
        """Of the clients, which may be older than the controller."""
        result = self.query(["squeue", "--version"])
        if not (match := re.search(r"slurm\S* (\d+)\.(\d+)", result.text)):
            raise UnreadableOutput(result.argv, "it names no version", result.stdout)
        return int(match[1]), int(match[2])

    def inventory(self, user: str | None) -> Inventory:
        config = self._read_config()
        mark = framing.new_mark()
        sinfo = ["sinfo", "--noheader", "--all", "--Node", framing.format_option(inventory.NODE_CELLS, mark)]
        with _reading("sinfo"):
            nodes = inventory.nodes(framing.rows(self.query(sinfo), mark))
        with _reading("scontrol"):
            hidden = re.search("node|partition", self._setting("PrivateData"))
            found = Inventory(
                nodes=nodes,
                queues=inventory.queues(self._show("partition"), config),
                reservations=inventory.reservations(self._show("reservation")),
                # MaxNodeCount is above the count where nodes join by themselves, or sleep unlisted in a cloud.
                nodes_complete=not hidden and (values.number(config.get("MaxNodeCount", "")) or 0) <= len(nodes),
                schedules_memory="memory" in self._setting("SelectTypeParameters"),
            )
            if not self._has_accounting:
                return found
            controller = self._show("assoc_mgr", "flags=assoc,qos", *([f"users={user}"] if user else []))
            database = self._database(user)
            members = limits.memberships(controller, database, user)
            enforced = "limits" in self._setting("AccountingStorageEnforce")
            binding = limits.limits(controller, database, members, user) if enforced else ()
            return replace(found, memberships=members, limits=binding)

    def _show(self, *words: str) -> str:
        result = self.run(["scontrol", "--all", "--oneliner", "show", *words])
        if result.returncode and "permission denied" not in result.complaint:
            raise SchedulerError(f"scontrol failed: {result.complaint}")
        return result.text

    def _database(self, user: str | None) -> limits.Database:
        """While slurmdbd is down, what it last said."""

        def show(entity: str, fields: Sequence[str], *where: str) -> str:
            argv = ["sacctmgr", "--noheader", "--parsable2", "show", entity, *where, f"format={','.join(fields)}"]
            return self.query(argv).text

        where = [f"cluster={self._setting('ClusterName')}", *([f"user={user}"] if user else [])]
        with suppress(SchedulerError):
            self._databases[user] = limits.Database(
                show("qos", limits.QOS_FIELDS), show("assoc", limits.ASSOCIATION_FIELDS, *where)
            )
        return self._databases.get(user, limits.Database())

    def list_jobs(self, user: str | None) -> Listing:
        return self._listing(_of(user))

    def read_jobs(self, native_ids: Collection[str], user: str | None) -> Listing:
        # The controller filters by one id or by one user. For two ids it would send the whole queue.
        families = {native_id.partition("_")[0] for native_id in _valid(native_ids)}
        if len(families) > 1:
            return self.list_jobs(user)
        return self._listing([f"--jobs={families.pop()}"]) if families else Listing({}, _no_record, "squeue")

    def _squeue(self, cells: Sequence[str], *filters: str) -> Iterator[bytes]:
        mark = framing.new_mark()
        result = self.run(queue.argv(cells, mark, *filters))
        if result.returncode and (result.stdout or "Invalid job id specified" not in result.error_text):
            raise SchedulerError(f"squeue failed: {result.error_text or f'it exited with code {result.returncode}.'}")
        # squeue exits with 0 here, as if the user had no job.
        if "Invalid user" in result.error_text:
            raise SchedulerError(f"squeue failed: {result.error_text}")
        return framing.rows(result, mark)

    def _listing(self, filters: Sequence[str]) -> Listing:
        cells, now = queue.cells_for(self._version), time.time()
        records = queue.cut(self._squeue(cells, "--states=all", *filters))
        self._unfold_mixed_arrays(records, cells, filters)
        found = records.by_id

        def parse_record(native_id: str) -> JobInfo:
            return queue.parse(native_id, found[native_id], len(cells), now)

        plain = Listing(found, parse_record, "squeue", records.problems)
        if not (lines := self._memory_kills(plain, records.failed)):
            return plain

        def parse(native_id: str) -> JobInfo:
            job = parse_record(native_id)
            return memory_kills.diagnosed(job, lines[native_id]) if native_id in lines else job

        marked = {native_id: found[native_id] + line.encode() for native_id, line in lines.items()}
        return replace(plain, records=found | marked, parser=parse)

    def _unfold_mixed_arrays(self, records: queue.Records, cells: Sequence[str], filters: Sequence[str]) -> None:
        """squeue hides a held or requeued task in its array's row, and only adds its reason to that row's."""
        room, chosen = _MOST_TASKS_UNFOLDED, []
        for array_id, count in sorted(records.mixed_arrays.items(), key=lambda item: item[1])[:_IDS_PER_QUERY]:
            if (room := room - count) >= 0:
                chosen.append(array_id)
        if not chosen:
            return
        whose = [option for option in filters if option.startswith("--user=")]
        rows = self._squeue(cells, "--states=all", "--array", f"--jobs={','.join(chosen)}", *whose)
        apart = queue.cut(queue.refold(rows))
        for array_id in chosen:
            del records.by_id[array_id]
        records.by_id.update(apart.by_id)
        records.problems += apart.problems

    def _memory_kills(self, listing: Listing, failed: Iterable[str]) -> dict[str, str]:
        """slurmstepd's line, for each of these jobs that it killed for memory."""
        suspects = {listing.records[i]: i for i in failed if memory_kills.is_suspect(listing.records[i])}
        known = self._last_lines
        unread: dict[bytes, JobInfo] = {}
        for record in [record for record in suspects if record not in known][: memory_kills.MOST_FILES]:
            known[record] = ""
            with suppress(UnreadableOutput):
                if (job := listing.parse(suspects[record])).owner == self.transport.login.user:
                    unread[record] = job
        if unread:
            with suppress(SchedulerError, ValueError):
                lines = self.query(memory_kills.argv(unread), timeout=memory_kills.TIMEOUT).text.split("\n")[:-1]
                known.update(dict(zip(unread, lines, strict=True)))
        if len(known) > len(suspects) + 10 * memory_kills.MOST_FILES:
            self._last_lines = {record: known[record] for record in suspects if record in known}
        return {native_id: line for record, native_id in suspects.items() if (line := known.get(record))}

    def history(self, native_ids: Collection[str], since: int | None, user: str | None) -> Listing:
        ids = set(_valid(native_ids))
        mark = framing.new_mark()
        if since is not None:
            # A window also finds the earlier runs of jobs that were requeued, so it only supplies ids.
            ended = framing.parsable_rows(self.query(history.window_argv(since, user, mark)), mark, 1)
            ids.update(_valid(row[0].decode(errors="replace") for row in ended))
        records: dict[str, bytes] = {}
        for batch in _batches(sorted(ids), _IDS_PER_QUERY):
            result = self.query(history.jobs_argv(batch, user, mark))
            records |= history.cut(framing.parsable_rows(result, mark, len(history.FIELDS)))
        return Listing(records, lambda native_id: history.parse(native_id, records[native_id]), "sacct")

    def outlooks(self, user: str | None) -> dict[str, Outlook]:
        with _reading("squeue"):
            waiting = drifting.briefs(self._squeue(drifting.BRIEF_CELLS, "--states=PENDING", *_of(user)), pending=True)
        # sprio fails where jobs simply run in order of arrival.
        sprio = self.run(drifting.SPRIO) if any(job.priority for job in waiting.values()) else None
        with _reading("sprio"):
            text = sprio.text if sprio and not sprio.returncode else ""
            return drifting.outlooks(waiting, text, sees_all="jobs" not in self._setting("PrivateData"))

    def usage(self, native_ids: Collection[str]) -> dict[str, Usage]:
        if not (wanted := set(native_ids)):
            return {}
        # Nodes answer only a job's owner, and root.
        me = self.transport.login.user
        rows = self._squeue(drifting.BRIEF_CELLS, "--states=RUNNING", *_of(None if me == "root" else me))
        found: dict[str, Usage] = {}
        with _reading("sstat"):
            running = {i: job for i, job in drifting.briefs(rows, pending=False).items() if job.native_id in wanted}
            for batch in _batches(list(running), _IDS_PER_ACTION):
                found |= drifting.usage(running, self.run([*drifting.SSTAT, f"--jobs={','.join(batch)}"]).text)
        return {native_id: usage for native_id, usage in found.items() if native_id in wanted}

    def script(self, native_id: str) -> str | None:
        if not _valid([native_id]):
            return None
        # It exits with 0 even when it fails.
        result = self.run(["scontrol", "write", "batch_script", native_id, "-"])
        if submit.NO_ANSWER.search(result.error_text):
            raise SchedulerError(f"scontrol failed: {result.complaint}")
        text = result.text
        if "#!" not in text and "job_script" in self._setting("AccountingStoreFlags"):
            text = self.query(["sacct", "--batch-script", f"--jobs={native_id}"]).text
        return text[text.index("#!") :] if "#!" in text else None

    def origin(self, job: JobInfo, script: str) -> Origin:
        mark = framing.new_mark()
        result = self.run(origin.argv(job.native_id, mark)) if _valid([job.native_id]) else None
        # There may be no accounting.
        rows = framing.parsable_rows(result, mark, len(origin.FIELDS)) if result and not result.returncode else ()
        return origin.read(next((row[-1].decode(errors="replace") for row in rows), ""), job, script)

    @classmethod
    def diagnose(cls, reason: NativeReason) -> Diagnosis:
        return reasons.diagnose(reason.text)

    @classmethod
    def check_request(cls, request: JobRequest) -> None:
        super().check_request(request)
        submit.check(request)

    def submit(self, request: JobRequest, tag: str) -> str:
        return submit.job_id(self._sbatch(request, tag))

    def dry_run(self, request: JobRequest) -> str:
        result = self._sbatch(request, "0" * 32, "--test-only")
        if result.returncode:
            raise Refused(result.complaint)
        return f"{result.error_text}\nSlurm's dry run overlooks time limits, so heed any warning above."

    def _sbatch(self, request: JobRequest, tag: str, *more: str) -> Result:
        self.check_request(request)
        directory = submit.working_directory(request, self.transport.login.home)
        try:
            if len(request.candidate_machines) > submit.node_range(request)[1] and self._version < _ANY_OF_NODELIST:
                raise Refused("Before 23.02, Slurm cannot choose among machines: list only as many as the job needs.")
            staged = self._stage(submit.batch_script(request), directory, tag)
        except Refused, NotSent:
            raise
        except SchedulerError as error:
            raise NotSent(str(error)) from error
        try:
            sbatch = ["sbatch", *submit.options(request, directory), *more, f"{staged}/job"]
            return self.run(["sh", "-c", _FROM_DIRECTORY, "sh", directory, *sbatch])
        finally:
            with suppress(SchedulerError):
                self.run(["rm", "-r", "--", staged])

    def _stage(self, script: str, directory: str, tag: str) -> str:
        result = self.run(["sh", "-c", _STAGE, "sh", directory, tag], input=script.encode())
        if result.returncode == 3:
            raise Refused(
                f"The working directory {directory} does not exist or cannot be entered. "
                "Slurm would run the job in /tmp instead."
            )
        staged = result.text.strip().rpartition("\n")[2]
        if result.returncode or not re.fullmatch(rf"/tmp/whyqueued-{tag}\.\w+", staged):
            raise NotSent(f"Could not write the job's script: {result.complaint}")
        return staged

    @classmethod
    def file_names(cls, patterns: Mapping[str, str], symbols: Mapping[str, str]) -> dict[str, str]:
        return paths.filled_in(patterns, symbols)

    def other_output_path(self, job: JobInfo, tried: str | None, *, errors: bool) -> str | None:
        if job.status.state.live or not _valid([job.native_id]):
            return None
        mark = framing.new_mark()
        result = self.run(paths.recorded_argv(job.native_id, mark))
        # There may be no accounting, and an older sacct knows no StdOut.
        rows = [] if result.returncode else framing.parsable_rows(result, mark, len(paths.RECORDED))
        return next((paths.recorded(row, job).get("stderr" if errors else "stdout") for row in rows), None)

    def find_submission(self, tag: str, since: int, user: str) -> str | None:
        for row in self._squeue(("ArrayJobID|HetJobID", "Command"), "--states=all", *_of(user)):
            ids, _, command = row.decode(errors="replace").partition("\0")
            if f"/whyqueued-{tag}." in command:
                job, _, leader = ids.partition("|")
                return leader if leader.isdigit() and int(leader) else job
        if not self._has_accounting:
            return None
        ended = self.history((), since - _CLOCK_SKEW, user).records
        ids_found = [int(i.partition("_")[0]) for i, record in ended.items() if f"/whyqueued-{tag}.".encode() in record]
        return str(min(ids_found)) if ids_found else None

    def act(
        self, action: Action, targets: Sequence[Target], *, as_operator: bool = False, reason: str = ""
    ) -> dict[str, Reply]:
        ids = _valid(target.native_id for target in targets)
        replies = {t.native_id: Reply(True, "Invalid job id specified") for t in targets if not _valid([t.native_id])}
        if action not in actions.FOR_RUNNING_JOBS:
            return replies | self._send(actions.commands(action, as_operator), ids)

        wanted = set(ids)
        listing = self.read_jobs(ids, None)
        plans: dict[tuple[actions.Command, ...], list[str]] = {}
        target_of: dict[str, str] = {}
        for native_id in listing.records:
            target = native_id if native_id in wanted else native_id.partition("_")[0]
            if target in wanted and (plan := actions.commands_for(action, listing.parse(native_id), as_operator)):
                plans.setdefault(plan, []).append(native_id)
                target_of[native_id] = target
        for native_id in wanted - set(target_of.values()):
            replies[native_id] = Reply(True, f"Slurm does not list it in a state that allows “{action.label}”.")
        for plan, jobs in plans.items():
            replies |= {target_of[job]: reply for job, reply in self._send(plan, jobs).items()}
        return replies

    def _send(self, commands: Sequence[actions.Command], ids: Sequence[str]) -> dict[str, Reply]:
        refused: dict[str, Reply] = {}
        for batch in _batches(ids, _IDS_PER_ACTION):
            for command in commands:
                if remaining := [native_id for native_id in batch if native_id not in refused]:
                    refused |= self._call(command, remaining)
        return refused

    def _call(self, command: actions.Command, ids: Sequence[str]) -> dict[str, Reply]:
        if not (actions.is_signal(command) and any("_" in native_id for native_id in ids)):
            return actions.refusals(self.run(actions.argv(command, ids)), set(ids))
        # While an array has waiting tasks, a signal to a running one arrives, but scancel is told to try again.
        if self._version >= _SIGNALS_IN_ONE_REQUEST:
            return actions.refusals(self.run(actions.argv((*command, "--ctld"), ids)), set(ids))
        refused: dict[str, Reply] = {}
        for few in _batches(ids, _SCANCEL_THREADS):
            with suppress(TimedOut):
                refused |= actions.refusals(self.run(actions.argv(command, few), timeout=_BEFORE_RETRY), set(few))
        return refused

    def change(self, target: Target, current: JobRequest, changes: Mapping[str, Any]) -> Reply:
        if not _valid([target.native_id]):
            return Reply(True, "Invalid job id specified")
        try:
            settings = submit.settings(current, changes)
        except InvalidRequest as refusal:
            return Reply(True, str(refusal))
        return self._update(target, settings) if settings else Reply()

    def keep_off(self, target: Target, machines: Sequence[str]) -> Reply:
        if not _valid([target.native_id]):
            return Reply(True, "Invalid job id specified")
        # An update replaces the list, and the owner may have given one.
        already = self.query(["squeue", "--noheader", f"--jobs={target.native_id}", "--format=%x"]).text.split()
        names = dict.fromkeys([*filter(values.text, already), *machines])
        return self._update(target, [f"ExcNodeList={','.join(names)}"])

    def _update(self, target: Target, settings: Sequence[str]) -> Reply:
        result = self.run(["scontrol", "update", f"JobId={target.native_id}", *settings])
        if result.returncode and result.error_text.startswith("scontrol: error: Invalid"):
            return Reply(True, result.complaint)
        return actions.refusals(result, [target.native_id]).get(target.native_id, Reply())

    @classmethod
    def equivalent_command(cls, action: Action, target: Target) -> str | None:
        commands = actions.BY_OWNER.get(action, ())
        return " && ".join(shlex.join([*command, target.native_id]) for command in commands) or None


def _of(user: str | None) -> list[str]:
    return [f"--user={user}"] if user else []


def _valid(native_ids: Iterable[str]) -> list[str]:
    return [native_id for native_id in native_ids if _NATIVE_ID.fullmatch(native_id)]


def _batches(ids: Sequence[str], size: int) -> Iterator[Sequence[str]]:
    return (ids[start : start + size] for start in range(0, len(ids), size))


def _no_record(native_id: str) -> JobInfo:
    raise LookupError(native_id)


@contextmanager
def _reading(program: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError) as error:
        raise UnreadableOutput(program, str(error)) from error
