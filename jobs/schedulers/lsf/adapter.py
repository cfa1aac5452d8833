"""IBM Spectrum LSF, and its open descendant Volclava."""

import re
import shlex
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from jobs.domain.actions import Action, Capabilities
from jobs.domain.causes import Diagnosis, NativeReason
from jobs.domain.info import JobInfo, Outlook, Usage
from jobs.domain.inventory import Inventory
from jobs.domain.request import REQUEST_FIELDS, InvalidRequest, JobRequest, field_label
from jobs.domain.units import HOUR, MIB, MINUTE
from jobs.schedulers.contract import Adapter, Analysis, Listing, Reply, Site, Target
from jobs.schedulers.errors import NotSent, Refused, SchedulerError, UnreadableOutput
from jobs.schedulers.lsf import actions, blocks, directives, history, ibm, inventory, options, reasons, submit
from jobs.schedulers.lsf.listing import Records, folded
from jobs.schedulers.lsf.notation import coming_time, is_job_id, split_id, written_time
from jobs.schedulers.lsf.rows import ENDED, UNSTARTED, Row, job_info
from jobs.schedulers.lsf.settings import Settings, read_settings
from jobs.schedulers.transports import Result, Transport

_LACKING = {"qos", "container", "transfer_input", "transfer_output", "individual_cpu_time"}
_IBM_ONLY = {"reservation", "gpus", "gpu_type"}
# A new -gpu would replace the job's whole GPU requirement, of which only the number is read.
_CHANGEABLE = {*options.REQUIREMENT_FIELDS, *options.OPTION_OF, "start_after"} - {"name", "rerunnable", "gpus"}

_IDS_PER_CALL = 500
_SETTINGS_LAST = 10 * MINUTE
_LOG_TIMEOUT = 5 * MINUTE  # bhist reads the event log itself
_BHIST_TIME = "%Y/%m/%d/%H:%M"
# The only complaints of bjobs and bhist that mean an answer. A dead master has the same exit codes.
_NOTHING_FOUND = re.compile(r"No [\w/ ]*job[\w/ ]* found.*|Job (array )?<[^<>]*> is not found.*")
_NO_LOG = re.compile(r"Permission denied|No such file")


class LsfAdapter(Adapter):
    name = "lsf"
    label = "LSF"
    command_is_line = True
    task_variable = "LSB_JOBINDEX"
    range_variables = ("LSB_JOBINDEX_END", "LSB_JOBINDEX_STEP")
    capabilities = Capabilities(
        request_fields=frozenset(REQUEST_FIELDS) - _LACKING,
        changeable_fields=frozenset(_CHANGEABLE),
        costs={
            Action.HOLD: "If it starts just before the hold arrives, LSF suspends it instead.",
            Action.SUSPEND: "It keeps its job slots and its memory.",
        },
    )
    client_variables = ("LSF_*", "EGO_*", "BINARY_TYPE_HPC", "LSB_DEFAULT*")
    # Without LSB_NTRIES a client waits for a dead master for ever.
    fixed_variables = {"LSB_NTRIES": "1", "LSB_DISPLAY_YEAR": "Y", "TZ": submit.CLIENT_ZONE}

    def __init__(self, transport: Transport, state_directory: str | None = None) -> None:
        super().__init__(transport, state_directory)
        self.clock: Callable[[], float] = time.time
        self._settings: tuple[float, Settings] | None = None
        self._unknown_fields: frozenset[str] = frozenset()
        # Tasks that the portal knows by their own id. Requeued, they would otherwise vanish into their array.
        self._tasks_apart: frozenset[str] = frozenset()
        # bjobs lists an ended job for an hour, and it is worth parsing once.
        self._rows_read: Mapping[bytes, Row] = {}

    def detect(self) -> bool:
        # Slurm's LSF wrappers have bsub, bjobs, bkill and lsid.
        return self.transport.has_programs("bsub", "bjobs", "bstop", "bqueues", "bhosts")

    @property
    def settings(self) -> Settings:
        if self._settings is None or time.monotonic() - self._settings[0] > _SETTINGS_LAST:
            self._settings = time.monotonic(), self._read_settings()
        return self._settings[1]

    def _read_settings(self) -> Settings:
        is_ibm = not re.search("volclava|openlava", self._version(), re.IGNORECASE)
        path = f"{self.transport.login.environment.get('LSF_ENVDIR', '/etc')}/lsf.conf"
        configuration = b""
        with suppress(Refused):
            configuration = self.transport.read_file(path, limit=MIB)
        return read_settings(
            ibm=is_ibm,
            parameters=self.query(["bparams", "-a" if is_ibm else "-l"]).text,
            configuration=configuration.decode(errors="replace"),
            host_groups=self._optional("bmgroup", "-w", "-r"),
        )

    def _version(self) -> str:
        result = self.run(["bjobs", "-V"])
        if found := re.search(
            r"(?im)^.*(?:volclava|openlava|LSF).*? \d+\.\d[\d.]*", f"{result.text}\n{result.error_text}"
        ):
            return found[0].strip()
        raise UnreadableOutput("bjobs", "-V names no version of LSF", result.complaint)

    def describe(self) -> Site:
        said, settings = self.query(["lsid"]).text, self.settings
        if not (cluster := re.search(r"My cluster name is (\S+)", said)):
            raise UnreadableOutput("lsid", "it names no cluster", said.strip())
        return Site(name=cluster[1], version=self._version(), capabilities=self._narrowed(settings))

    def _narrowed(self, settings: Settings) -> Capabilities:
        lacking = set() if settings.ibm else _IBM_ONLY
        return replace(
            self.capabilities,
            request_fields=self.capabilities.request_fields - lacking,
            changeable_fields=self.capabilities.changeable_fields - lacking,
            advisory_holds=settings.owner_lifts_admin_stop,
        )

    def inventory(self, user: str | None) -> Inventory:
        settings = self.settings
        # -X names each host of a condensed group.
        every_host = ["-X"] if settings.ibm else []
        bhosts = self.query(["bhosts", "-w", *every_host]).text
        closed = inventory.hosts_closed_by_admin(bhosts)[:_IDS_PER_CALL]
        reports = inventory.Reports(
            bhosts=bhosts,
            bqueues=self.query(["bqueues", "-l"]).text,
            lshosts=self._optional("lshosts", "-w"),
            lsload=self._optional("lsload", "-w"),
            closed_hosts=self._optional("bhosts", "-l", *closed) if closed else "",
            bugroup=self._optional("bugroup", "-w", "-r"),
            busers=self._optional("busers", "all"),
            blimits=self._optional("blimits", "-w") if settings.ibm else "",
            brsvs=self._optional("brsvs", "-w") if settings.ibm else "",
        )
        return inventory.read_inventory(reports, settings, user, self.clock())

    def _optional(self, *argv: str) -> str:
        """For a client that a site may hide, or that fails when it has nothing to list."""
        result = self.run(argv)
        return "" if result.returncode else result.text

    def list_jobs(self, user: str | None) -> Listing:
        records = self._live(_whose(user))
        self._tasks_apart = frozenset(
            native_id
            for native_id in records.raw
            if native_id[-1] == "]" and (native_id in self._tasks_apart or native_id not in records.unstarted)
        )
        return folded(records, self._info(), self._tasks_apart)

    def read_jobs(self, native_ids: Collection[str], user: str | None) -> Listing:
        ids = self._note_tasks(native_ids)
        if len(ids) > _IDS_PER_CALL:
            return self.list_jobs(user)
        records = self._live(ids) if ids else Records(_no_row)
        # Asked for by id, ended jobs are listed too. Their end is for `history` to tell.
        for native_id in [native_id for native_id in records.raw if native_id not in records.unstarted]:
            if (row := records.try_row(native_id)) and row.stat in ENDED:
                del records.raw[native_id]
        return folded(records, self._info(), self._tasks_apart)

    def _note_tasks(self, native_ids: Collection[str]) -> list[str]:
        ids = sorted(filter(is_job_id, set(native_ids)))
        self._tasks_apart |= {native_id for native_id in ids if native_id[-1] == "]"}
        return ids

    def _info(self) -> Callable[[Row], JobInfo]:
        settings, login = self.settings, self.transport.login
        return lambda row: job_info(row, settings, {login.user: login.home})

    def _live(self, selection: Sequence[str]) -> Records:
        records = self._bjobs(selection, ibm.QUEUE_FIELDS, steady=True)
        if self.settings.ibm and any(re.search(rb'"[SU]SUSP"', record) for record in records.raw.values()):
            said = self._answer(["bjobs", "-s", "-w", *selection]).text
            for native_id, reason in ibm.read_suspensions(said).items():
                ibm.add_suspension(records, native_id, reason)
        return records

    def _bjobs(self, selection: Sequence[str], fields: Sequence[str], *, steady: bool = False) -> Records:
        """IBM LSF gives just these fields. Volclava gives all, less those that drift if `steady`."""
        if self.settings.ibm:
            return self._ibm_bjobs(selection, fields)
        headings, problems = blocks.read_table(self._answer(["bjobs", "-w", *selection]).stdout)
        if not headings:
            return Records(_no_row, problems=problems)
        long_form = self._answer(["bjobs", "-UF", *selection])
        if not long_form.stdout and not long_form.returncode:
            raise UnreadableOutput("bjobs", "-UF says nothing of the jobs in the table")
        found, doubled = blocks.cut_bjobs(long_form.stdout, steady=steady)
        if genuine := sorted(doubled & set(headings))[:_IDS_PER_CALL]:
            # Asked for by themselves, they come without the job that imitates them.
            again, _ = blocks.cut_bjobs(self._answer(["bjobs", "-UF", *genuine]).stdout, steady=steady)
            found |= {native_id: again.get(native_id, b"") for native_id in genuine}
        records = blocks.records(found, headings, self.clock())
        records.problems += problems
        return records

    def _ibm_bjobs(self, selection: Sequence[str], fields: Sequence[str]) -> Records:
        while True:
            known = [field for field in fields if field not in self._unknown_fields]
            result = self.run(["bjobs", "-o", " ".join(known), "-json", *selection])
            refused = ibm.refused_field(result.complaint, known) if b'"RECORDS"' not in result.stdout else None
            if not refused:
                break
            self._unknown_fields |= {refused}
        if _says_nothing_found(result) and b"{" not in result.stdout:
            return Records(_no_row)
        # With JSON, an empty queue may fail in silence. A dead master never does.
        if result.returncode and result.error_text and not _says_nothing_found(result):
            raise SchedulerError(f"bjobs failed: {result.complaint}")
        return ibm.records(result.stdout, self.clock())

    def _answer(self, argv: Sequence[str], timeout: float = MINUTE) -> Result:
        """Runs bjobs or bhist, which also fail when there is just no such job."""
        result = self.run(argv, timeout=timeout)
        if not result.returncode or _says_nothing_found(result):
            return replace(result, stdout=b"") if _is_only_a_notice(result.stdout) else result
        raise SchedulerError(f"{argv[0]} failed: {result.complaint}")

    def history(self, native_ids: Collection[str], since: int | None, user: str | None) -> Listing:
        ids, now = set(self._note_tasks(native_ids)), self.clock()
        if not ids and since is None:
            return Listing({}, _no_job, "bjobs")
        by_id = since is None and len(ids) <= _IDS_PER_CALL
        recent = self._bjobs(sorted(ids) if by_id else ["-d", *_whose(user)], ibm.END_FIELDS)
        ends = history.Ends(recent, self._rows_read)
        if not by_id:
            self._rows_read = ends.by_record()

        remembered_from = now - self.settings.clean_period
        for batch in _batches(sorted(ends.incomplete(ids, remembered_from))):
            ends.add_older(self._bhist(batch))
        if since is not None and since < remembered_from:
            ends.add_older(self._bhist(["-C", f"{written_time(since, _BHIST_TIME)},", *_whose(user)]))

        # IBM LSF may give times to the minute.
        rows = ends.select(ids, since and since - MINUTE * self.settings.ibm, user)
        return ends.listing(self._with_signals(rows, now), ids, self._info())

    def _bhist(self, selection: Sequence[str]) -> Records:
        table = self._event_log(["-a", "-w", "-n", "0", *selection])
        long_form = self._event_log(["-a", "-l", "-n", "0", *selection]) if table.strip() else b""
        return history.ended_records(table, long_form, self.clock())

    def _event_log(self, arguments: Sequence[str]) -> bytes:
        """Empty at a site that keeps the log from its users."""
        try:
            return self._answer(["bhist", *arguments], _LOG_TIMEOUT).stdout
        except SchedulerError as error:
            if isinstance(error, NotSent) or not _NO_LOG.search(str(error)):
                raise
            return b""

    def _with_signals(self, rows: dict[str, Row], now: float) -> dict[str, Row]:
        """Volclava shows a job that was killed, or is being requeued, as one that failed."""
        if self.settings.ibm:
            return {key: row for key, row in rows.items() if not reasons.is_requeue(row.reason) or _settled(row, now)}
        ends = [row.ended for row in rows.values() if row.stat == "EXIT" and row.ended and not row.killed_by]
        if not ends:
            return rows
        # The tasks of a large array are killed one after another, long after the signal.
        window = ",".join(written_time(moment, _BHIST_TIME) for moment in (min(ends) - HOUR, max(ends) + MINUTE))
        signals = history.read_signals(self._event_log(["-t", "-T", window]), now)
        return {key: told for key, row in rows.items() if (told := history.with_signals(row, signals, now))}

    def outlooks(self, user: str | None) -> dict[str, Outlook]:
        # bjobs lists waiting jobs in the order in which they are considered, which shows only among everyone's.
        if user is not None and not self.settings.ibm:
            return {}
        found: dict[str, Outlook] = {}
        lengths: dict[str | None, int] = {}
        for native_id, stat, queue, estimate in self._in_line(user):
            if stat == "PEND":
                lengths[queue] = lengths.get(queue, 0) + 1
                key = native_id if native_id in self._tasks_apart else native_id.partition("[")[0]
                found.setdefault(key, Outlook(place=None if user else lengths[queue], estimated_start=estimate))
        return found

    def _in_line(self, user: str | None) -> Iterator[tuple[str, str, str | None, int | None]]:
        if not self.settings.ibm:
            output = self._answer(["bjobs", "-w", *_whose(user)]).stdout
            for job, heading in blocks.table_rows(output):
                yield job, heading.stat.decode(), heading.queue.decode(errors="replace"), None
            return
        for native_id, record in self._bjobs(_whose(user), ibm.OUTLOOK_FIELDS).raw.items():
            fields = ibm.read_fields(record)
            estimate = coming_time(fields.get("ESTIMATED_START_TIME", ""), self.clock())
            yield native_id, fields.get("STAT", ""), fields.get("QUEUE"), estimate

    def usage(self, native_ids: Collection[str]) -> dict[str, Usage]:
        ids = set(filter(is_job_id, native_ids))
        if not ids:
            return {}
        selection = sorted(ids) if len(ids) <= _IDS_PER_CALL else ["-r", *_whose(None)]
        rows = self._bjobs(selection, ibm.USAGE_FIELDS).readable_rows()
        return {row.native_id: row.usage for row in rows if row.native_id in ids and row.usage}

    def analyse(self, native_id: str) -> Analysis | None:
        if not is_job_id(native_id):
            return None
        argv = ["bjobs", "-p", "-UF", native_id]
        if not (text := blocks.pending_reasons(self._answer(argv).text)):
            return None
        return Analysis(
            command=shlex.join(argv), text=text, diagnosis=reasons.diagnose(text), rejections=reasons.by_host(text)
        )

    @classmethod
    def diagnose(cls, reason: NativeReason) -> Diagnosis:
        return reasons.diagnose(reason.text, reason.code)

    @classmethod
    def check_request(cls, request: JobRequest) -> None:
        super().check_request(request)
        options.check(request)
        directives.read(request)

    @classmethod
    def cpu_ceiling_step(cls, request: JobRequest) -> int | None:
        return 60

    def submit(self, request: JobRequest, tag: str) -> str:
        self.check_request(request)
        try:
            settings = self.settings
            self._check_fields(request.given(), self._narrowed(settings).request_fields)
            submission = submit.prepare(request, tag, settings, self.transport.login, self._cluster_time)
        except NotSent, Refused:
            raise
        except SchedulerError as error:
            raise NotSent(str(error)) from error
        return submit.read_answer(self.run(submission.argv, input=submission.script.encode()), submission.directory)

    def _check_fields(self, names: Collection[str], allowed: Collection[str]) -> None:
        for name in names:
            if name not in allowed:
                raise InvalidRequest(f"{field_label(name)}: not available on this LSF cluster.", name)

    def _cluster_time(self) -> float:
        """bsub reads a start time by its own machine's clock."""
        said = self.query(["date", "+%s"]).text.strip()
        if not said.isdecimal():
            raise UnreadableOutput("date", "it is not a time", said)
        return int(said)

    def find_submission(self, tag: str, since: int, user: str) -> str | None:
        def search(records: Records) -> str | None:
            # The tag may also be in someone's job name, so only the parsed description counts.
            holding = (key for key, record in records.raw.items() if tag.encode() in record)
            rows = filter(None, map(records.try_row, holding))
            ours = (row for row in rows if row.owner == user and row.description.startswith(f"whyqueued:{tag}"))
            return next((split_id(row.native_id)[0] for row in ours), None)

        listed = self._bjobs(["-a", *_whose(user)], ibm.QUEUE_FIELDS)
        if found := search(listed):
            return found
        if listed.problems:
            raise SchedulerError(listed.problems[0])
        if since >= self.clock() - self.settings.clean_period:
            return None
        return search(self._bhist(["-S", f"{written_time(since - HOUR, _BHIST_TIME)},", *_whose(user)]))

    def act(
        self, action: Action, targets: Sequence[Target], *, as_operator: bool = False, reason: str = ""
    ) -> dict[str, Reply]:
        # LSF tells an admin's signal from the owner's by the account that sends it.
        replies = {
            t.native_id: Reply(True, "This is not an LSF job id.") for t in targets if not is_job_id(t.native_id)
        }
        ids = [target.native_id for target in targets if target.native_id not in replies]
        arrays = {
            t.native_id for t in targets if t.task_statuses and t.native_id.isdecimal() and action in actions.APPLIES_TO
        }
        guarded = action is Action.RELEASE and bool(ids) and not self.settings.ibm
        words = [native_id for native_id in ids if native_id not in arrays]
        for batch in _batches(ids if guarded else sorted(arrays.intersection(ids))):
            records = self._bjobs(batch, ibm.ESSENTIAL_FIELDS)
            rows = [row for row in records.readable_rows() if row.stat in actions.APPLIES_TO[action]]
            tasks = [row.native_id for row in rows if row.native_id.partition("[")[0] in arrays]
            words += [*actions.task_words(t for t in tasks if "[" in t), *(t for t in tasks if "[" not in t)]
            if guarded:
                self._guard_dependencies(rows)
        for batches_sent, batch in enumerate(_batches(words)):
            try:
                replies |= actions.read_replies(self.run([*actions.COMMANDS[action], *batch]), set(ids))
            except NotSent as error:
                if batches_sent:
                    raise SchedulerError(f"Only some of the jobs were reached. {error}") from error
                raise
        return replies

    def _guard_dependencies(self, rows: Sequence[Row]) -> None:
        dependent = {split_id(row.native_id)[0]: row for row in rows if row.dependency and row.submitted_held}
        for job, row in dependent.items():
            if guard := actions.guard_options(row, self._cluster_time(), self.settings):
                # Whoever may not change the job may not release it either, and bresume will say so.
                self.run(["bmod", *options.words(guard), job])

    def change(self, target: Target, current: JobRequest, changes: Mapping[str, Any]) -> Reply:
        if not is_job_id(target.native_id):
            return Reply(True, "This is not an LSF job id.")
        self._check_fields(changes, self._narrowed(self.settings).changeable_fields)
        # bmod replaces the whole resource requirement, of which `current` is only a part.
        records = self._bjobs([target.native_id], ibm.QUEUE_FIELDS)
        waiting = (row for row in map(records.try_row, records.raw) if row and row.stat in UNSTARTED)
        if not (row := next(waiting, None)):
            return Reply(True, f"Job <{target.native_id}> is not waiting in the queue.")
        if not (found := actions.change_options(row, current, changes, self.settings, self._cluster_time)):
            return Reply()
        return actions.read_change(self.run(["bmod", *options.words(found), target.native_id]))

    @classmethod
    def equivalent_command(cls, action: Action, target: Target) -> str | None:
        command = actions.COMMANDS.get(action)
        return shlex.join([*command, target.native_id]) if command and is_job_id(target.native_id) else None


def _whose(user: str | None) -> list[str]:
    return ["-u", user or "all"]


def _batches(items: Sequence[str]) -> Iterator[Sequence[str]]:
    return (items[first : first + _IDS_PER_CALL] for first in range(0, len(items), _IDS_PER_CALL))


def _says_nothing_found(result: Result) -> bool:
    """The last line decides, since warnings come before it and a broken reply after."""
    last_line = result.error_text.rpartition("\n")[2]
    return bool(_NOTHING_FOUND.fullmatch(last_line)) or _is_only_a_notice(result.stdout)


def _is_only_a_notice(output: bytes) -> bool:
    return len(output) < 200 and bool(_NOTHING_FOUND.fullmatch(output.decode(errors="replace").strip()))


def _settled(row: Row, now: float) -> bool:
    return now - (row.ended or now) > history.REQUEUE_TAKES


def _no_row(native_id: str, record: bytes) -> Row:
    raise KeyError(native_id)


def _no_job(native_id: str) -> JobInfo:
    raise KeyError(native_id)
