"""Grid Engine, through its own clients."""

import re
import shlex
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from jobs.domain.actions import Action
from jobs.domain.causes import Diagnosis, NativeReason
from jobs.domain.cpu_time import core_count
from jobs.domain.info import JobInfo, Outlook, Usage
from jobs.domain.inventory import Inventory, ReservationInfo
from jobs.domain.request import Condition, InvalidRequest, JobRequest, field_label
from jobs.domain.states import Flag
from jobs.domain.units import DAY, MINUTE
from jobs.schedulers.contract import Adapter, Analysis, Listing, Reply, Site, Target
from jobs.schedulers.errors import NotSent, Refused, SchedulerError, UnreadableOutput
from jobs.schedulers.gridengine import (
    actions,
    analysis,
    history,
    inventory,
    jobs,
    listing,
    markup,
    options,
    paths,
    reasons,
    resources,
    units,
)
from jobs.schedulers.gridengine.settings import (
    CAPABILITIES,
    Settings,
    parse_attributes,
    parse_complexes,
    parse_objects,
)
from jobs.schedulers.transports import Transport

_SETTINGS_AGE = 5 * MINUTE
_BATCH = 1000  # ids on one command line
_SINGLE_LOOKUPS = 5  # qacct takes one id, and reads its whole file each time
_NONE_DEFINED = re.compile(r"no [\w ]+ defined")
_LOST_CONTACT = re.compile(r"failed receiving gdi|got no response|timeout|timed out|send message to qmaster", re.I)


class GridEngineAdapter(Adapter):
    name = "gridengine"
    label = "Grid Engine"
    usual_condition = Condition.END
    task_variable = "SGE_TASK_ID"
    range_variables = ("SGE_TASK_FIRST", "SGE_TASK_LAST", "SGE_TASK_STEPSIZE")
    command_is_line = True
    capabilities = CAPABILITIES
    client_variables = ("SGE_ROOT", "SGE_CELL", "SGE_CLUSTER_NAME", "SGE_*_PORT", "SGE_CERTFILE", "SGE_KEYFILE")
    fixed_variables = {"SGE_SINGLE_LINE": "1"}

    def __init__(self, transport: Transport, state_directory: str | None = None) -> None:
        super().__init__(transport, state_directory)
        self._lock = threading.Lock()
        self._cached: tuple[float, Settings] | None = None

    def detect(self) -> bool:
        # The PBS family has a qsub and a qstat too, but none of the others.
        return self.transport.has_programs("qsub", "qstat", "qconf", "qhost", "qmod")

    def describe(self) -> Site:
        settings = self._settings(fresh=True)
        usage = self.run(["qstat", "-help"]).text.strip()
        variables = self.transport.login.environment
        # Not the master's name, which changes when a shadow takes over.
        cell = f"{variables.get('SGE_ROOT', '/var/lib/gridengine')}/{variables.get('SGE_CELL', 'default')}"
        return Site(
            name=variables.get("SGE_CLUSTER_NAME") or cell,
            version=usage.partition("\n")[0].strip(),
            capabilities=settings.capabilities(),
        )

    def _settings(self, *, fresh: bool = False) -> Settings:
        with self._lock:
            if fresh or not self._cached or time.monotonic() - self._cached[0] > _SETTINGS_AGE:
                environments = self._objects("-sp", self._names("-spl"), "pe_name")
                settings = Settings(
                    configuration=dict(parse_attributes(self.query(["qconf", "-sconf"]).text)),
                    complexes=parse_complexes(self.query(["qconf", "-sc"]).text),
                    allocation_rules={name: pe.get("allocation_rule", "") for name, pe in environments.items()},
                )
                self._cached = time.monotonic(), settings
            return self._cached[1]

    def _names(self, option: str) -> list[str]:
        result = self.run(["qconf", option])
        if _NONE_DEFINED.search(result.error_text):
            return []
        if result.returncode:
            raise SchedulerError(f"qconf failed: {result.complaint}")
        return result.text.split()

    def _objects(self, option: str, names: Sequence[str], key: str) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {}
        for batch in _batches(names):
            found |= parse_objects(self.query(["qconf", *(w for name in batch for w in (option, name))]).text, key)
        return found

    def _xml(self, program: str, root: str, *arguments: str) -> bytes:
        return markup.document(self.run([program, "-xml", *arguments]), root)

    def _qstat(self, user: str | None, states: str, *arguments: str) -> bytes:
        # Both -u and -s are always given, since a site's sge_qstat file may have defaults for them.
        return self._xml("qstat", "job_info", "-u", user or "*", "-s", states, *arguments)

    def _details(self, numbers: Collection[str]) -> bytes:
        if not numbers:
            return b""
        result = self.run(["qstat", "-xml", "-j", ",".join(sorted(numbers)) if len(numbers) <= _BATCH else "*"])
        return b"" if b"<unknown_jobs" in result.stdout else markup.document(result, "detailed_job_info")

    def inventory(self, user: str | None) -> Inventory:
        settings = self._settings()
        counted = [name for name in (settings.memory, settings.gpu) if name and settings.consumable(name)]
        asked = ",".join([*counted, *filter(settings.is_feature, settings.complexes), "slots"])
        host_reply = self._xml("qhost", "qhost", "-q", "-F", asked)
        queues = self._objects("-sq", self._names("-sql"), "qname")
        lists = self._objects("-su", inventory.access_lists(queues), "name")
        quotas = self._optional("qquota", "qquota_result", "-u", user or "*")
        try:
            hosts = inventory.parse_hosts(host_reply)
            # qhost tells what is left of a resource, and only qconf how much there is.
            capacities = self._objects("-se", [host.name for host in hosts], "hostname")
            return Inventory(
                nodes=tuple(inventory.node(host, capacities.get(host.name, {}), settings) for host in hosts),
                queues=tuple(inventory.queue(name, queue, hosts, lists) for name, queue in queues.items()),
                reservations=tuple(self._reservations()),
                limits=(*inventory.parse_quotas(quotas, settings), *inventory.job_limits(settings, self._scheduler())),
                schedules_memory=settings.consumable(settings.memory),
            )
        except (ValueError, LookupError) as error:
            raise UnreadableOutput("qhost or qconf", str(error)) from error

    def _optional(self, program: str, root: str, *arguments: str) -> bytes:
        """For clients that old versions lack, and that sites may keep from users."""
        try:
            result = self.run([program, "-xml", *arguments])
        except NotSent as error:
            if type(error) is not NotSent:  # a lost connection is no missing program
                raise
            return b""
        actions.raise_if_unreachable(result)
        return b"" if result.returncode else markup.document(result, root)

    def _reservations(self) -> Iterator[ReservationInfo]:
        if numbers := markup.values(self._optional("qrstat", "qrstat", "-u", "*"), "id"):
            yield from inventory.parse_reservations(self._optional("qrstat", "qrstat", "-ar", ",".join(numbers)))

    def _scheduler(self) -> dict[str, str]:
        return dict(parse_attributes(self.run(["qconf", "-ssconf"]).text))

    def list_jobs(self, user: str | None) -> Listing:
        return self._listing(user, None)

    def read_jobs(self, native_ids: Collection[str], user: str | None) -> Listing:
        return self._listing(user, _numbers(native_ids))

    def _listing(self, user: str | None, only: Collection[str] | None) -> Listing:
        settings, problems = self._settings(), list[str]()
        queue = self._qstat(user, "prs", "-r")
        rows = [row for row in listing.cut_rows(queue, problems) if only is None or row.number in only]
        numbers = {row.number for row in rows}
        # All three kinds of hold look alike, and only these filters tell them apart.
        kinds = "uos" if any(listing.any_held(row.xml) for row in rows) else ""
        held = {kind: listing.cut_rows(self._qstat(user, f"h{kind}")) for kind in kinds}
        states, machines = {}, {}
        if listing.any_in_suspended_queue(queue):
            states = listing.queue_states(self._qstat(user, "s", "-f", "-qs", "sSC"))
        if any(_may_span_hosts(row, settings) for row in rows):
            machines = listing.machines_by_id(listing.cut_rows(self._qstat(user, "rs", "-g", "t")))
        detail_reply = self._details(numbers)
        details = listing.cut_details(detail_reply)
        if missing := numbers - details.keys():
            # Most likely these have just ended, and a last record without detail would blank their paths.
            gone = missing - {row.number for row in listing.cut_rows(self._qstat(user, "prs"))}
            rows = [row for row in rows if row.number not in gone]
        records = listing.assemble(rows, details, detail_reply, held, states, machines)

        now = time.time()
        return Listing(
            # A start time that passes changes the job, and nothing in qstat's reply.
            {key: record.fingerprint() + (b"early" * jobs.is_early(record, now)) for key, record in records.items()},
            lambda native_id: jobs.parse_job(native_id, records[native_id], settings, now),
            "qstat",
            problems,
        )

    def history(self, native_ids: Collection[str], since: int | None, user: str | None) -> Listing:
        settings, problems = self._settings(), list[str]()
        wanted = {native_id for native_id in native_ids if actions.NATIVE_ID.fullmatch(native_id)}

        def accounting(*arguments: str) -> tuple[dict[str, bytes], set[str]]:
            return history.cut_history(self.run(["qacct", *(["-o", user] if user else []), *arguments]), problems)

        def ended_after(moment: float) -> dict[str, bytes]:
            # Without -E, -b means the start, and would miss long jobs.
            return accounting("-E", "-b", units.write_time(moment), "-j")[0]

        ends = {} if since is None else ended_after(since)
        first_attempts: set[str] = set()
        numbers = _numbers(wanted - ends.keys())
        if len(numbers) > _SINGLE_LOOKUPS:
            older = ended_after(time.time() - 30 * DAY if since is None else since - DAY)
        else:
            older = {}
            for number in numbers:
                found, retried = accounting("-j", number)
                older |= found
                first_attempts |= found.keys() - retried
        ends |= {key: record for key, record in older.items() if not wanted.isdisjoint((key, key.partition(".")[0]))}
        if ends:
            # A parallel job's tasks write records while it runs, and a failed epilog can put it back in the queue.
            ends = history.without_queued(ends, listing.cut_rows(self._qstat(user, "prs")))

        def parse(native_id: str) -> JobInfo:
            return history.parse_end(native_id, ends[native_id], settings, first_attempt=native_id in first_attempts)

        return Listing(ends, parse, "qacct", problems)

    def outlooks(self, user: str | None) -> dict[str, Outlook]:
        # Everyone's jobs, since a place in line counts them all.
        rows = listing.cut_rows(self._qstat(None, "p", "-pri"))
        try:
            return jobs.parse_outlooks(rows, self._scheduler(), user)
        except (ValueError, LookupError) as error:
            raise UnreadableOutput("qstat", str(error)) from error

    def usage(self, native_ids: Collection[str]) -> dict[str, Usage]:
        details = listing.cut_details(self._details(_numbers(native_ids)))
        found = {}
        for native_id in native_ids:
            number, _, task = native_id.partition(".")
            if number in details and (used := jobs.parse_usage(details[number].tasks.get(task or "1", b""))):
                found[native_id] = used
        return found

    def analyse(self, native_id: str) -> Analysis | None:
        if not actions.NATIVE_ID.fullmatch(native_id):
            return None
        commands = [["qalter", "-w", mode, native_id.partition(".")[0]] for mode in "pv"]
        results = [self.run(command) for command in commands]
        for result in results:
            actions.raise_if_unreachable(result)
            if analysis.VERDICT not in result.text:
                if "does not exist" in result.text:
                    return None
                raise Refused(result.complaint)
        now, empty = (result.text.strip() for result in results)
        diagnosis = analysis.verdict(now, empty)
        if diagnosis and diagnosis.wording in ("queue_limit", "too_long"):
            limit = inventory.max_walltime(self._queue(str(diagnosis.facts["place"]).partition("@")[0]))
            diagnosis = reasons.with_time_limit(diagnosis, limit)
        return Analysis(
            command="; ".join(map(shlex.join, commands)),
            text=f"As the cluster is now:\n{now}\n\nIf it were empty:\n{empty}",
            diagnosis=diagnosis,
            rejections=dict(analysis.rejections(now)),
        )

    def _queue(self, name: str) -> dict[str, str]:
        """Empty if there is no such queue."""
        return parse_objects(self.run(["qconf", "-sq", name]).text, "qname").get(name, {})

    def _environments_for(self, request: JobRequest, settings: Settings) -> list[str]:
        if resources.slots_of(request) > 1 and request.queue and (queue := self._queue(request.queue)):
            return inventory.environments(queue)
        return list(settings.allocation_rules)

    @classmethod
    def diagnose(cls, reason: NativeReason) -> Diagnosis:
        return reasons.diagnose(reason)

    @classmethod
    def check_request(cls, request: JobRequest) -> None:
        super().check_request(request)
        options.check(request)

    @classmethod
    def cpu_ceiling_step(cls, request: JobRequest) -> int | None:
        # h_cpu is set for each slot and kept by each host alone, which makes it a total only on one host.
        return core_count(request) if (request.nodes or request.tasks or 1) == 1 else None

    def dry_run(self, request: JobRequest) -> str:
        settings, login = self._settings(), self.transport.login
        offered = self._environments_for(request, settings)
        argv = ["qsub", *options.submit_options(request, "0" * 32, settings, login.home, offered), "-w", "v"]
        result = self.run(argv, input=options.job_script(request))
        said = f"{result.text}{result.error_text}".strip().removesuffix("Exiting.").strip()
        if result.returncode:
            raise Refused(said)
        return said

    def submit(self, request: JobRequest, tag: str) -> str:
        self.check_request(request)
        login = self.transport.login
        try:
            settings = self._settings()
            offered = self._environments_for(request, settings)
        except NotSent:
            raise
        except SchedulerError as error:
            raise NotSent(str(error)) from error
        argv = ["qsub", *options.submit_options(request, tag, settings, login.home, offered)]
        # Not `run`: a job's -V would copy its variables, and a directive's -a is in the cluster's own time.
        variables = login.variables(self.client_variables) | ({"TZ": "UTC"} if request.start_after else {})
        script = options.job_script(request)
        result = self.transport.run(["sh", "-c", options.SUBMIT, "sh", tag, *argv], env=variables, input=script)
        if not result.returncode and (native_id := options.parse_id(result.text)):
            return native_id
        words = result.complaint.removesuffix("Exiting.").strip()
        if "Connection refused" in words or result.returncode == 127:
            raise NotSent(words)
        answered = re.search(r"^(Unable to (run job|read script)|qsub: |ERROR! )", words, re.M)
        if result.returncode and answered and not _LOST_CONTACT.search(words):
            raise Refused(words)
        raise SchedulerError(f"qsub gave no job id: {words}")

    def requested_file_patterns(self, request: JobRequest) -> dict[str, str]:
        return paths.requested_patterns(request, self.transport.login.home)

    @classmethod
    def file_names(cls, patterns: Mapping[str, str], symbols: Mapping[str, str]) -> dict[str, str]:
        return paths.filled_in(patterns, symbols)

    def other_output_path(self, job: JobInfo, tried: str | None, *, errors: bool) -> str | None:
        # A path that turns out to be a directory gets a file with the default name.
        return (
            tried and f"{tried}/{job.effective.name}.{'e' if errors and job.effective.stderr else 'o'}{job.native_id}"
        )

    def find_submission(self, tag: str, since: int, user: str) -> str | None:
        numbers = {row.number for row in listing.cut_rows(self._qstat(user, "prs"))}
        for number, detail in listing.cut_details(self._details(numbers)).items():
            if number in numbers and jobs.context_of(detail.xml).get(options.TAG_KEY) == tag:
                return number
        receipt = self.transport.run(["sh", "-c", options.FIND_RECEIPT, "sh", tag])
        return options.parse_id(receipt.text)

    def act(
        self, action: Action, targets: Sequence[Target], *, as_operator: bool = False, reason: str = ""
    ) -> dict[str, Reply]:
        """Grid Engine has nowhere to keep the reason."""
        # Anything but a number would be taken for a job's name, a pattern or an option.
        odd = {target.native_id for target in targets if not actions.NATIVE_ID.fullmatch(target.native_id)}
        replies = dict.fromkeys(odd, Reply(refused=True, words="That is not the id of a Grid Engine job."))
        plans = defaultdict(list)
        for target in targets:
            if action is Action.RESUME and not any(s.flags & Flag.USER_SUSPEND for s in actions.statuses(target)):
                # qmod would answer that it is “already unsuspended”, and leave it stopped.
                replies[target.native_id] = Reply(refused=True, words=actions.NOT_ITS_OWN_SUSPENSION)
            elif target.native_id not in odd:
                plans[tuple(actions.commands(action, target, as_operator))].append(target)
        for plan, group in plans.items():
            replies |= self._follow(plan, group, as_operator)
        return replies

    def _follow(self, plan: Sequence[actions.Command], targets: list[Target], as_operator: bool) -> dict[str, Reply]:
        replies: dict[str, Reply] = {}
        for command in plan:
            remaining = [target for target in targets if not replies.get(target.native_id, Reply()).refused]
            replies |= self._send(command, [target.native_id for target in remaining])
            if command == actions.REQUEUE and len(plan) > 1:
                # A job that could not be stopped must not be left with the hold.
                flag = Flag.SYSTEM_HOLD if as_operator else Flag.USER_HOLD
                unheld = [t.native_id for t in remaining if not any(s.flags & flag for s in actions.statuses(t))]
                self._send(actions.unhold(as_operator), [i for i in unheld if replies.get(i, Reply()).refused])
            elif command == actions.unhold(as_operator=True):
                # An operator is refused for even trying this, so it goes only to jobs with a manager's hold.
                held = {row.number for row in listing.cut_rows(self._qstat(None, "hs"))}
                ids = [target.native_id for target in remaining if target.native_id.partition(".")[0] in held]
                replies |= self._send(actions.LIFT_MANAGER_HOLD, ids)
        return replies

    def _send(self, command: actions.Command, native_ids: Sequence[str]) -> dict[str, Reply]:
        replies: dict[str, Reply] = {}
        # One id to a word: `2.1,3` would mean tasks 1 and 3 of job 2.
        for batch in _batches(native_ids):
            replies |= actions.parse_replies(self.run([*command, *batch]), batch)
        return replies

    def change(self, target: Target, current: JobRequest, changes: Mapping[str, Any]) -> Reply:
        for name in changes.keys() - self.capabilities.changeable_fields:
            raise InvalidRequest(f"{field_label(name)}: cannot be changed on {self.label}.", name)
        changed = JobRequest(**{name: setting for name, setting in changes.items() if setting})
        changed.check_values()
        options.check(changed)
        number = target.native_id
        if "." in number:
            return Reply(refused=True, words="Grid Engine changes only a whole array, not one of its tasks.")
        # qalter replaces all resource requests at once, so they are read afresh: `current` may be a poll old.
        rows = [row for row in listing.cut_rows(self._qstat(None, "p", "-r")) if row.number == number]
        details = listing.cut_details(self._details({row.number for row in rows}))
        if number not in details:
            return Reply(refused=True, words=f"Job {number} is no longer waiting.")
        settings = self._settings()
        record = listing.assemble(rows[:1], {number: details[number]._replace(tasks={})}, b"", {}, {}, {})[number]
        current = jobs.parse_job(number, record, settings, time.time()).effective
        try:
            arguments = options.alter_options(
                changes,
                current,
                requested=markup.named(rows[0].xml, "hard_request"),
                environment=jobs.environment_of(rows[0])[0],
                settings=settings,
                home=markup.text(record.home) or self.transport.login.home,
                offered=self._environments_for(replace(current, **changes), settings),
            )
        except Refused as refusal:
            return Reply(refused=True, words=str(refusal))
        if not arguments:
            return Reply()
        result = self.run(["qalter", *arguments, number])
        actions.raise_if_unreachable(result)
        return Reply(
            refused=bool(result.returncode), words=result.complaint if result.returncode else result.text.strip()
        )

    @classmethod
    def equivalent_command(cls, action: Action, target: Target) -> str | None:
        if action is Action.CHANGE:
            return None
        plan = actions.commands(action, target, as_operator=False)
        return "; ".join(shlex.join([*command, target.native_id]).replace(" -h u", "") for command in plan)


def _numbers(native_ids: Collection[str]) -> set[str]:
    return {native_id.partition(".")[0] for native_id in native_ids if actions.NATIVE_ID.fullmatch(native_id)}


def _batches(words: Sequence[str]) -> Iterator[Sequence[str]]:
    return (words[start : start + _BATCH] for start in range(0, len(words), _BATCH))


def _may_span_hosts(row: listing.Row, settings: Settings) -> bool:
    if b"<granted_pe" not in row.xml:
        return False
    environment, slots = jobs.environment_of(row)
    return not slots.isdigit() or settings.hosts_for(environment, int(slots)) != 1
