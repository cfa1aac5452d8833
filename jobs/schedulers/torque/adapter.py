"""Torque keeps the jobs. Maui, where there is one, decides when they run."""

import re
import shlex
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from jobs.domain.actions import Action, Capabilities
from jobs.domain.causes import Diagnosis, NativeReason
from jobs.domain.info import Outlook, Usage
from jobs.domain.inventory import Inventory
from jobs.domain.request import REQUEST_FIELDS, InvalidRequest, JobRequest, field_label
from jobs.schedulers.contract import Adapter, Analysis, Listing, Reply, Site, Target
from jobs.schedulers.errors import Refused, SchedulerError
from jobs.schedulers.torque import actions, history, info, inventory, maui_output, reasons, records, submission
from jobs.schedulers.torque.listing import make_listing, makes_more_tasks
from jobs.schedulers.torque.maui import Maui
from jobs.schedulers.torque.maui_output import Settings
from jobs.schedulers.torque.moved import diagnose_move, may_have_moved
from jobs.schedulers.torque.records import Attributes, family, is_array, value
from jobs.schedulers.torque.resources import TAG_VARIABLE

_BATCH = 200  # ids in one call; the clients ask the server about them one at a time
_UNKNOWN_JOB = re.compile(r"Unknown Job Id|Unauthorized Request|Unknown Array ID")

_LACKING = {"disk", "gpu_type", "container", "transfer_input", "transfer_output", "individual_cpu_time"}
_NEED_A_SCHEDULER = frozenset({"qos", "reservation"})
# Maui reads these once, and goes on placing the job by the old values whatever Torque then says.
_MAUI_READS_ONCE = frozenset({"account", "memory_per_node", "memory_per_cpu"})
_NO_SUSPEND = "Torque lets only an operator suspend or resume a job."
_NO_REQUEUE = "Torque lets only an operator put a running job back in line."
_KEEPS_MEMORY = "A suspended job keeps its memory on the node."
_FROM_THE_TOP = "Its script starts again from the top."


class TorqueAdapter(Adapter):
    name = "torque"
    label = "Torque"
    task_variable = "PBS_ARRAYID"
    capabilities = Capabilities(
        request_fields=frozenset(REQUEST_FIELDS) - _LACKING,
        changeable_fields=_MAUI_READS_ONCE
        | {"name", "queue", "qos", "walltime", "rerunnable", "start_after", "depends_on"},
        operator_only={
            Action.SUSPEND: _NO_SUSPEND,
            Action.RESUME: _NO_SUSPEND,
            Action.REQUEUE: _NO_REQUEUE,
            Action.STOP_AND_HOLD: _NO_REQUEUE,
        },
        costs={Action.SUSPEND: _KEEPS_MEMORY, Action.REQUEUE: _FROM_THE_TOP, Action.STOP_AND_HOLD: _FROM_THE_TOP},
    )
    client_variables = ("PBS_DEFAULT", "PBS_SERVER", "PBSCLIENTRETRY", "MAUIHOMEDIR", "MOABHOMEDIR")

    def detect(self) -> bool:
        if not self.transport.has_programs("qsub", "qstat", "pbsnodes"):
            return False
        # OpenPBS answers `pbs_version = ...`, and Slurm's imitations do not know the option.
        result = self.run(["qstat", "--version"])
        return bool(re.search(r"^[Vv]ersion: \d", f"{result.text}\n{result.error_text}", re.MULTILINE))

    def describe(self) -> Site:
        name, server = self._server()
        version = " with ".join(filter(None, (server.get("pbs_version", "unknown"), self._scheduler)))
        kept = any(settings.get("keep_completed", "0") != "0" for settings in (server, *self._queues().values()))
        has_history = kept or self._logs_readable()
        return Site(name=name, version=version, capabilities=replace(self._offered, has_history=has_history))

    def inventory(self, user: str | None) -> Inventory:
        (_, server), queues = self._server(), self._queues()
        settings = Settings((), {})
        if self._maui:
            # While Maui is down, Torque's nodes and queues are still worth having.
            with suppress(SchedulerError):
                settings = self._maui.settings()
        listed = self.run(["pbsnodes", "-x"])
        if listed.returncode and not re.search("(?i)no node", listed.complaint):
            raise SchedulerError(f"pbsnodes failed: {listed.complaint}")
        return Inventory(
            nodes=() if listed.returncode else inventory.parse_nodes(listed.stdout),
            queues=tuple(
                inventory.queue_info(name, q, server, settings.classes.get(name)) for name, q in queues.items()
            ),
            reservations=settings.reservations,
            limits=tuple(inventory.queue_limits(server, queues)),
            schedules_memory=bool(self._scheduler),
        )

    def list_jobs(self, user: str | None) -> Listing:
        return self.read_jobs((), user)

    def read_jobs(self, native_ids: Collection[str], user: str | None) -> Listing:
        found, problems = self._with_tasks(user)
        # An array's own record is not a job that Maui knows.
        jobs = {key: record for key, record in found.items() if not is_array(key)}
        return make_listing(found, self._maui.notes(jobs, set(native_ids)) if self._maui else {}, problems)

    def history(self, native_ids: Collection[str], since: int | None, user: str | None) -> Listing:
        wanted = set(native_ids)
        queue = self._with_tasks(user)[0] if wanted or since is not None else {}
        listed = {
            key: record
            for key, record in queue.items()
            if value(record, b"job_state") == b"C"
            and not is_array(key)
            and history.is_wanted(key, (value(record, b"comp_time") or value(record, b"mtime")).decode(), wanted, since)
        }
        gone = [key for key in wanted if key not in queue or is_array(key)]
        logged = {
            key: end
            for key, end in history.parse_ends(self._log_lines(gone, since), user or "").items()
            if key not in queue
            and user in (None, end["Job_Owner"])
            and history.is_wanted(key, end.get("comp_time", ""), wanted, since)
        }
        prints = listed | {key: repr(end).encode() for key, end in logged.items()}
        return Listing(
            prints, lambda key: info.job_info(key, logged.get(key) or records.attributes(listed[key])), "qstat"
        )

    @classmethod
    def file_names(cls, patterns: Mapping[str, str], symbols: Mapping[str, str]) -> dict[str, str]:
        ending = f"-{symbols['task']}" if symbols else ""
        return {name: stem + ending for name, stem in patterns.items()}

    def outlooks(self, user: str | None) -> dict[str, Outlook]:
        return self._maui.outlooks(user) if self._maui else {}

    def usage(self, native_ids: Collection[str]) -> dict[str, Usage]:
        found = {key: info.usage(job) for key, job in self._jobs(list(native_ids))[0].items() if key in native_ids}
        return {key: used for key, used in found.items() if used}

    def analyse(self, native_id: str) -> Analysis | None:
        if not self._scheduler:
            return None
        listed = self._records([native_id])[0]
        waiting = (key for key, record in listed.items() if value(record, b"job_state").decode() in actions.WAITING)
        if (key := next(waiting, None)) is None:
            return None
        queue = value(listed[key], b"queue").decode(errors="replace")
        settings = self._maui.settings() if self._maui and may_have_moved(listed[key]) else None
        result = self._maui.checkjob(key, settings, queue) if self._maui else self.run(["checkjob", "-v", key])
        if result.returncode:
            if "cannot locate job" in result.text + result.error_text:
                return None
            raise SchedulerError(f"checkjob failed: {result.complaint}")
        check = maui_output.parse_checkjob(result.text)
        diagnosis = (settings and diagnose_move(check, settings)) or reasons.diagnose_text(
            check.obstacles or result.text
        )
        # Of a job that Torque holds, Maui knows only that, and the job's own record knows why.
        tells_more = diagnosis.recognised and value(listed[key], b"job_state") == b"Q"
        return Analysis(
            command=shlex.join(result.argv),
            text=result.text.strip(),
            diagnosis=diagnosis if tells_more else None,
            rejections=check.rejections,
        )

    @classmethod
    def diagnose(cls, reason: NativeReason) -> Diagnosis:
        return reasons.diagnose(reason)

    @classmethod
    def check_request(cls, request: JobRequest) -> None:
        super().check_request(request)
        submission.check(request)

    def submit(self, request: JobRequest, tag: str) -> str:
        self.check_request(request)
        for name, given in request.given().items():
            if given and name not in self._offered.request_fields:
                scheduler = self._scheduler or "Torque without Maui"
                raise InvalidRequest(f"{field_label(name)}: not available on {scheduler}.", name)
        prepared = submission.submission(request, tag, self.transport.login)
        return submission.submitted_id(self.run(prepared.argv, input=prepared.script.encode()))

    def find_submission(self, tag: str, since: int, user: str) -> str | None:
        mark = f"{TAG_VARIABLE}={tag}".encode()
        return next((key for key, record in self._queue(user)[0].items() if mark in record), None)

    def act(
        self, action: Action, targets: Sequence[Target], *, as_operator: bool = False, reason: str = ""
    ) -> dict[str, Reply]:
        native_ids = [target.native_id for target in targets]
        unread = native_ids if action is Action.RELEASE else [key for key in native_ids if is_array(key)]
        jobs, refusals = self._jobs([] if action is Action.CANCEL else unread)
        done: set[str] = set()
        for step in actions.steps(
            action, [key for key in native_ids if key not in refusals], jobs, operator=as_operator
        ):
            # A job that could not be held must not be stopped, or it would start again.
            asked = [key for key in step.native_ids if action is not Action.STOP_AND_HOLD or key not in refusals]
            refusals |= self._send(step.argv, asked)
            done.update(asked)
        if action is Action.RELEASE and self._maui:
            held = self._held_in_maui(self._maui, jobs, as_operator=as_operator)
            refusals |= self._maui.release(held, every_hold=as_operator)
            self._maui.forget()
            done.update(held)
        return _replies(native_ids, done, refusals)

    def change(self, target: Target, current: JobRequest, changes: Mapping[str, Any]) -> Reply:
        actions.check_changes(changes, self._offered.changeable_fields)
        jobs, refusals = self._jobs([target.native_id])
        waiting = {key: job for key, job in jobs.items() if job.get("job_state") in actions.WAITING}
        if not waiting:
            return Reply(refused=True, words=next(iter(refusals.values()), "It is no longer waiting."))
        queue = changes.get("queue")
        moving = {key: job.get("queue", "") for key, job in waiting.items() if queue and job.get("queue") != queue}
        renew = self._maui if moving or "qos" in changes else None
        # Given an array's own id, qmove does nothing. qalter edits the tasks yet to be made, but also those that run.
        begun = any(job.get("job_state") in actions.RUNNING for job in jobs.values())
        edited = list(waiting) if begun else [target.native_id]
        edits = [actions.Step(("qalter", *options), edited) for options in actions.alterations(current, changes)]
        move = [actions.Step(("qmove", queue or ""), list(moving))]
        # The hold keeps a job from starting, or Maui from deferring it, while it is half changed.
        several_steps = renew or len(edits) + bool(moving) > 1
        unheld = [key for key, job in waiting.items() if several_steps and "u" not in job.get("Hold_Types", "")]
        # Each queue checks the job against its limits, so a request grows in the new queue and shrinks in the old.
        grows = any(isinstance(new, int) and new > (getattr(current, name) or new) for name, new in changes.items())
        words = ""
        try:
            for step in [actions.Step(("qhold",), unheld), *(move + edits if grows else edits + move)]:
                for refusal in self._send(step.argv, step.native_ids).values():
                    raise Refused(refusal)
            if renew:
                words = self._renew(renew, list(waiting), changes, moving)
        except Refused as refusal:
            return Reply(refused=True, words=str(refusal))
        finally:
            self._send(("qrls",), unheld)
        idle_slots = next(iter(waiting.values())).get("idle_slot_limit", "")
        if is_array(target.native_id) and (begun or moving or renew) and makes_more_tasks(len(waiting), idle_slots):
            words = f"{words} Tasks that Torque has yet to put in line keep the old request.".strip()
        return Reply(words=words)

    @classmethod
    def equivalent_command(cls, action: Action, target: Target) -> str | None:
        if action is Action.STOP_AND_HOLD:
            return " && ".join(shlex.join([command, target.native_id]) for command in ("qhold", "qrerun"))
        return shlex.join([*actions.COMMANDS[action], target.native_id]) if action in actions.COMMANDS else None

    @cached_property
    def _scheduler(self) -> str:
        """“Maui 3.3.2”, “Moab 9.1.3”, or nothing."""
        if not self.transport.has_programs("showq", "checkjob"):
            return ""
        result = self.run(["showq", "--version"])
        found = re.search(r"(?i)\b(maui|moab)\b\D{0,40}(\d[\w.]*)", result.text + result.error_text)
        return f"{found[1].title()} {found[2]}" if found else ""

    @cached_property
    def _maui(self) -> Maui | None:
        return Maui(self.run) if self._scheduler.startswith("Maui") else None

    @cached_property
    def _offered(self) -> Capabilities:
        fields, changeable = self.capabilities.request_fields, self.capabilities.changeable_fields
        if not self._scheduler:
            fields, changeable = fields - _NEED_A_SCHEDULER, changeable - _NEED_A_SCHEDULER
        else:
            changeable -= _MAUI_READS_ONCE | (set() if self._maui else {"qos"})
        # Maui takes `gpus=1` for a feature that no node has, and defers the job for ever.
        fields -= {"gpus"} if self._maui else set()
        return replace(self.capabilities, request_fields=fields, changeable_fields=changeable)

    @cached_property
    def _home(self) -> str | None:
        result = self.run(["qstat", "--about"])
        found = re.search(r"HomeDir: +(/\S*)", result.text + result.error_text)
        return found[1] if found else None

    def _server(self) -> tuple[str, Attributes]:
        return next(iter(inventory.parse_sections(self.query(["qstat", "-B", "-f"]).text, "Server").items()))

    def _queues(self) -> Mapping[str, Attributes]:
        return inventory.parse_sections(self.query(["qstat", "-Q", "-f"]).text, "Queue")

    def _queue(self, user: str | None, *options: str) -> tuple[dict[str, bytes], list[str]]:
        # Without -f, -u turns the reply into a table.
        whose = ["-u", user] if user else []
        result = self.query(["qstat", "-f", "-x", *options, *whose])
        # Version 4 prints nothing for an empty queue. So might a broken client, hence the second opinion.
        if not (result.stdout + result.stderr).strip() and not self.query(["qselect", *whose]).stdout.strip():
            return {}, []
        found, problems = records.job_records(result.stdout)
        if user is None:
            return found, problems
        # A record that names no owner is kept, so that it is reported rather than taken to have left.
        mine = (user.encode(), b"")
        return {key: r for key, r in found.items() if value(r, b"Job_Owner").partition(b"@")[0] in mine}, problems

    def _with_tasks(self, user: str | None) -> tuple[dict[str, bytes], list[str]]:
        """qstat lists either arrays or their tasks."""
        found, problems = self._queue(user)
        arrays = [key for key in found if is_array(key)]
        if len(arrays) > _BATCH:
            tasks, more = self._queue(user, "-t")
            return {key: found[key] for key in arrays} | tasks, more
        tasks, gone = self._records(arrays)
        return {key: record for key, record in found.items() if key not in gone} | tasks, problems

    def _records(self, native_ids: Sequence[str]) -> tuple[dict[str, bytes], dict[str, str]]:
        """These jobs, arrays as their tasks; and Torque's words for each that it will not show."""
        found: dict[str, bytes] = {}
        refusals: dict[str, str] = {}
        for batch in _batches(native_ids):
            # Without -t, an array's id brings every job on the server.
            result = self.run(["qstat", "-x", "-t", *batch])
            said = actions.complaints(result.error_text, batch)
            if result.returncode and not (said and all(map(_UNKNOWN_JOB.search, said.values()))):
                raise SchedulerError(f"qstat failed: {result.complaint}")
            refusals |= said
            if result.stdout.strip() or not said:
                listed, problems = records.job_records(result.stdout)
                if problems:
                    raise SchedulerError(problems[0])
                asked = set(batch)
                found |= {key: record for key, record in listed.items() if key in asked or family(key) in asked}
        return found, refusals

    def _jobs(self, native_ids: Sequence[str]) -> tuple[dict[str, Attributes], dict[str, str]]:
        found, refusals = self._records(native_ids)
        return {key: records.attributes(record) for key, record in found.items()}, refusals

    def _send(self, argv: Sequence[str], native_ids: Sequence[str]) -> dict[str, str]:
        """Torque's words, for each job that it refused. qhold and qrls say nothing of a job that is gone."""
        refusals: dict[str, str] = {}
        for batch in _batches(native_ids):
            result = self.run([*argv, *batch])
            if submission.UNREACHABLE.search(result.error_text):
                raise SchedulerError(f"{argv[0]} failed: {result.complaint}")
            said = actions.complaints(result.error_text, batch)
            if result.returncode and not said and result.error_text:
                said = dict.fromkeys(batch, result.error_text.partition("\nusage:")[0])
            refusals |= said
        return refusals

    def _held_in_maui(self, maui: Maui, jobs: Mapping[str, Attributes], *, as_operator: bool) -> list[str]:
        try:
            rows = maui.queue() if jobs else {}
        except SchedulerError:
            return []  # Torque's holds are lifted, and the fresh read shows any that is left.
        system = (maui_output.SYSTEM_HOLD, maui_output.BATCH_HOLD, maui_output.DEFERRED)
        liftable = (maui_output.USER_HOLD, *system) if as_operator else (maui_output.USER_HOLD,)
        return [key for key in jobs if key in rows and rows[key].state in liftable]

    def _renew(
        self, maui: Maui, native_ids: Sequence[str], changes: Mapping[str, Any], moved: Mapping[str, str]
    ) -> str:
        """`moved` has the queue that each job came from, to which it returns if its QoS cannot follow it."""
        # A routing queue may have passed the job on. Maui does not see one that is still in it.
        job = self._jobs(native_ids[:1])[0].get(native_ids[0], {})
        if job.get("queue_type") != "E":
            return "It is not in an execution queue yet, so its QoS is left to Maui."
        try:
            return maui.renew_credentials(
                native_ids, job["queue"], changes.get("qos") or None, keep="qos" not in changes
            )
        except Refused as refusal:
            if not moved:
                raise
            raise Refused(f"{refusal} {self._move_back(moved)}") from refusal
        finally:
            maui.forget()

    def _move_back(self, moved: Mapping[str, str]) -> str:
        refusals: dict[str, str] = {}
        for queue in dict.fromkeys(moved.values()):
            refusals |= self._send(("qmove", queue), [key for key in moved if moved[key] == queue])
        refusal = next(iter(refusals.values()), None)
        return f"It could not be moved back: {refusal}" if refusal else "It is back in its old queue."

    def _logs_readable(self) -> bool:
        directories = (history.ACCOUNTING, history.SERVER_LOG) if self._home else ()
        listings = (self.run(["ls", f"{self._home}/{directory}"]) for directory in directories)
        return any(re.search(r"^\d{8}$", listing.text, re.MULTILINE) for listing in listings)

    def _log_lines(self, native_ids: Sequence[str], since: int | None) -> str:
        """Most sites let us read neither file, so one that is missing or closed is no error."""
        patterns = history.search_patterns(native_ids)
        searches = [(history.SERVER_LOG, patterns), (history.ACCOUNTING, patterns + [";E;"] * (since is not None))]
        days = history.file_names(since, time.time(), by_id=bool(native_ids))
        lines = []
        for directory, wanted in searches:
            if wanted and self._home:
                files = [f"{self._home}/{directory}/{day}" for day in days]
                found = self.run(["grep", "-ahsF", "-f", "-", *files], input="\n".join([*wanted, ""]).encode())
                lines.append(found.text)
        return "".join(lines)


def _batches(native_ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (native_ids[start : start + _BATCH] for start in range(0, len(native_ids), _BATCH))


def _replies(native_ids: Sequence[str], done: Collection[str], refusals: Mapping[str, str]) -> dict[str, Reply]:
    """An array is refused only if none of its tasks was acted on."""
    words = {family(key): text for key, text in refusals.items()} | dict(refusals)
    accepted = {name for key in done if key not in refusals for name in (key, family(key))}
    return {
        key: Reply(refused=key in refusals or key not in accepted, words=words[key])
        for key in native_ids
        if key in words
    }
