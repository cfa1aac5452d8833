"""HTCondor, through condor_q, condor_submit and their fellows, on one access point."""

import re
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from posixpath import join
from typing import Any

from jobs.domain.actions import Action, Capabilities
from jobs.domain.causes import Diagnosis, NativeReason
from jobs.domain.info import JobInfo, Outlook, Usage
from jobs.domain.inventory import Inventory
from jobs.domain.request import MAX_SCRIPT_SIZE, InvalidRequest, JobRequest
from jobs.schedulers.contract import Adapter, Analysis, Listing, Origin, Reply, Site, Target
from jobs.schedulers.errors import NotSent, Refused, SchedulerError, UnreadableOutput
from jobs.schedulers.htcondor import actions, analysis, edits, inventory, origin, reasons, submit
from jobs.schedulers.htcondor.ads import Ad, cut, quoted, readable
from jobs.schedulers.htcondor.constraints import all_of, choosing, is_id, owned_by
from jobs.schedulers.htcondor.jobs import ATTRIBUTES, EXACT_MEMORY, OPERATOR_SUBCODE, USAGE_ATTRIBUTES, usage_of
from jobs.schedulers.htcondor.listing import is_array, listing

_IDS = ("ClusterId", "ProcId")
_PENDING = "JobStatus == 1 || JobStatus == 5"
_ENDED = "JobStatus == 3 || JobStatus == 4"
# Records are written when a job has been cleaned up, so they are only roughly in the order of their ends.
_HISTORY_DISORDER = 900
_SUBMIT_TIMEOUT = 300
# Beyond this many calls, one pass over everything is cheaper.
_MOST_CALLS = 4


class HTCondorAdapter(Adapter):
    name = "htcondor"
    label = "HTCondor"
    tasks_differ = True
    task_variable = "HTCONDOR_TASK_ID"
    client_variables = ("CONDOR_CONFIG", "_CONDOR_*", "_condor_*", "X509_*", "BEARER_TOKEN_FILE", "XDG_RUNTIME_DIR")
    capabilities = Capabilities(
        request_fields=edits.CHANGEABLE
        | {"script", "command", "args", "environment", "account", "gpu_type", "container", "array", "hold", "native"},
        changeable_fields=edits.CHANGEABLE,
        costs={
            Action.SUSPEND: "It keeps its slot and its memory, and its time limit goes on running.",
            Action.RESUME: "If the machine's own policy suspended it, only the machine can let it go on.",
        },
        advisory_holds=True,
    )

    def detect(self) -> bool:
        return self.transport.has_programs("condor_q", "condor_submit")

    def describe(self) -> Site:
        banner = self.query(["condor_version"]).text
        if not (version := re.search(r"\$CondorVersion: (\S+)", banner)):
            raise UnreadableOutput("condor_version", "it names no version", banner)
        remote = self._setting("SCHEDD_HOST")
        # Job ids belong to a schedd, so that and not its pool is the cluster.
        name = remote or self._setting("SCHEDD_NAME") or self._setting("FULL_HOSTNAME")
        if not name:
            raise SchedulerError("condor_config_val does not say which schedd the clients talk to.")
        has_history = bool(remote or self._setting("HISTORY"))
        return Site(name=name, version=version[1], capabilities=replace(self.capabilities, has_history=has_history))

    def inventory(self, user: str | None) -> Inventory:
        slots = self._ads(["condor_status", "-constraint", inventory.WHOLE_SLOTS], inventory.ATTRIBUTES)
        return inventory.read_inventory(readable(slots), reaches_other_pools=bool(self._setting("FLOCK_TO")))

    def list_jobs(self, user: str | None) -> Listing:
        return listing(self._queue(user and owned_by(user), ATTRIBUTES), "condor_q", time.time())

    def read_jobs(self, native_ids: Collection[str], user: str | None) -> Listing:
        # Whole clusters, since an array's record must account for all of its folded tasks.
        clusters = choosing(native_id.partition(".")[0] for native_id in native_ids)
        if len(clusters) > 1:
            return self.list_jobs(user)
        texts = self._queue(all_of(user and owned_by(user), clusters[0]), ATTRIBUTES) if clusters else []
        return listing(texts, "condor_q", time.time())

    def history(self, native_ids: Collection[str], since: int | None, user: str | None) -> Listing:
        mine = user and owned_by(user)
        texts = (
            self._history(all_of(mine, f"EnteredCurrentStatus >= {since}"), ATTRIBUTES, since)
            if since is not None
            else []
        )
        recent = set(listing(texts, "condor_history", 0).records)
        missing = set(native_ids) - recent
        chosen = choosing(missing)
        if len(chosen) > _MOST_CALLS:
            clusters = [int(native_id.partition(".")[0]) for native_id in missing if is_id(native_id)]
            chosen = [f"ClusterId >= {min(clusters)} && ClusterId <= {max(clusters)}"]
        for expression in chosen:
            texts += self._history(all_of(mine, expression), ATTRIBUTES)
        found, wanted = listing(texts, "condor_history", time.time()), recent | missing
        records = {job: ad for job, ad in found.records.items() if job in wanted or job.partition(".")[0] in wanted}
        return replace(found, records=records)

    def outlooks(self, user: str | None) -> dict[str, Outlook]:
        """JobPrio orders one user's own jobs. HTCondor keeps no line across users, and makes no estimates."""
        plain = all_of(
            user and owned_by(user), "JobStatus == 1 && (TotalSubmitProcs ?: 1) == 1", "WhyqueuedTasks =?= undefined"
        )
        ads = readable(self._queue(plain, (*_IDS, "JobPrio")))
        return {_id(ad): Outlook(priority=ad.number("JobPrio")) for ad in ads}

    def usage(self, native_ids: Collection[str]) -> dict[str, Usage]:
        chosen = choosing(native_ids)
        if not chosen:
            return {}
        running = all_of("JobStatus == 2 || JobStatus == 6 || JobStatus == 7", chosen[0] if len(chosen) == 1 else None)
        ads, wanted = readable(self._queue(running, (*_IDS, *USAGE_ATTRIBUTES, EXACT_MEMORY))), set(native_ids)
        return {_id(ad): usage_of(ad) for ad in ads if _id(ad) in wanted}

    def script(self, native_id: str) -> str | None:
        """HTCondor keeps no copy. This is the executable as it is now, if it is a script."""
        ads = self._live_or_ended(native_id, ("Cmd", "Iwd", "Owner"))
        # An owner can point Cmd at any file, so it is read with no more than their own rights.
        if not ads or ads[0].text("Owner") != self.transport.login.user or not (command := ads[0].text("Cmd")):
            return None
        try:
            content = self.transport.read_file(join(ads[0].text("Iwd") or "/", command), limit=2 * MAX_SCRIPT_SIZE)
        except Refused:
            return None
        return content.decode(errors="replace") if content.startswith(b"#!") and b"\0" not in content else None

    def origin(self, job: JobInfo, script: str) -> Origin:
        if ads := self._live_or_ended(job.native_id, ("Owner", *origin.ATTRIBUTES)):
            return origin.read(ads[0], job, script)
        return Origin(doubt="HTCondor no longer has its record, and so its variables.")

    def _live_or_ended(self, native_id: str, wanted: tuple[str, ...]) -> list[Ad]:
        """One ad at most."""
        if not is_id(native_id):
            return []
        chosen = choosing([native_id])[0]
        return readable(
            self._queue(chosen, wanted, "-limit", "1") or self._history(chosen, wanted, None, "-limit", "1")
        )

    def output_on_node(self, native_id: str, *, errors: bool, limit: int) -> bytes:
        if not is_id(native_id):
            return b""
        which = ["-no-stdout", "-stderr"] if errors else []
        # For a job that has just stopped running, it waits for ever.
        result = self.run(["condor_tail", "-maxbytes", str(limit), *which, native_id], timeout=10)
        return b"" if result.returncode else result.stdout

    def analyse(self, native_id: str) -> Analysis | None:
        if not is_id(native_id):
            return None
        waiting = readable(self._queue(all_of(_PENDING, choosing([native_id])[0]), _IDS, "-limit", "1"))
        if not waiting:
            return None
        argv = ["condor_q", "-better-analyze", "-verbose", _id(waiting[0])]
        text = self.query(argv).text.strip()
        found = analysis.diagnose_report(text)
        # That nothing matches now is what the job's own record says, and the mirrored machines tell more.
        told = None if found and found.wording == "no_match" else found
        return Analysis(command=" ".join(argv), text=text, diagnosis=told, rejections=analysis.rejections(text))

    @classmethod
    def diagnose(cls, reason: NativeReason) -> Diagnosis:
        return reasons.diagnose(reason)

    @classmethod
    def check_request(cls, request: JobRequest) -> None:
        super().check_request(request)
        submit.check(request)

    def submit(self, request: JobRequest, tag: str) -> str:
        self.check_request(request)
        login = self.transport.login
        path = submit.launcher_path(login, tag)
        try:
            self.transport.write_file(path, submit.job_script(request, login).encode(), executable=True)
        except Refused, NotSent:
            raise
        except SchedulerError as error:
            raise NotSent(f"The job's script could not be written: {error}") from error
        text = submit.description(request, login, tag)
        result = self.run(["condor_submit", "-terse"], input=text.encode(), timeout=_SUBMIT_TIMEOUT)
        try:
            return submit.submitted_id(result, array=bool(request.array))
        except Refused:
            with suppress(SchedulerError):
                self.transport.run(["rm", "-f", "--", path])
            raise

    def find_submission(self, tag: str, since: int, user: str) -> str | None:
        tagged = all_of(owned_by(user), f"WhyqueuedToken =?= {quoted(tag)}")
        wanted = (*_IDS, "TotalSubmitProcs", "WhyqueuedTasks")
        texts = self._queue(tagged, wanted, "-limit", "1") or self._history(tagged, wanted, since, "-limit", "1")
        if not texts:
            return None
        if not (ads := readable(texts)):
            raise UnreadableOutput("condor_q", "the submitted job's record is not JSON", texts[0])
        return str(ads[0].number("ClusterId")) if is_array(ads[0]) else _id(ads[0])

    def act(
        self, action: Action, targets: Sequence[Target], *, as_operator: bool = False, reason: str = ""
    ) -> dict[str, Reply]:
        ids = [target.native_id for target in targets if is_id(target.native_id)]
        strays = {
            t.native_id: Reply(True, "That is not an HTCondor job id.") for t in targets if not is_id(t.native_id)
        }
        taken_over = self._take_over_holds(targets, reason) if action is Action.HOLD and as_operator else {}
        if action is Action.SUSPEND:
            self._mark_suspensions(ids, as_operator)
        results = []
        for argv in actions.calls(action, ids, as_operator, reason):
            try:
                results.append(self.run(argv))
            except NotSent as error:
                if not results:
                    raise
                raise SchedulerError(f"Only some of the jobs were reached: {error}") from error
        return strays | actions.replies(results, ids) | taken_over

    def change(self, target: Target, current: JobRequest, changes: Mapping[str, Any]) -> Reply:
        try:
            edits.check(changes)
        except InvalidRequest as error:
            return Reply(True, str(error))
        chosen = choosing([target.native_id])
        wanted = (*ATTRIBUTES, "WhenToTransferOutput")
        ads = readable(self._queue(all_of(_PENDING, chosen[0]), wanted)) if chosen else []
        if not ads:
            return Reply(True, f"Job {target.native_id} is not waiting or held.")
        # The tasks of an array may differ in what an edit has to keep.
        batches: dict[tuple[tuple[str, str], ...], list[str]] = {}
        for ad in ads:
            values = edits.attributes(ad, changes, self.transport.login.home)
            if "." in target.native_id and is_array(ad):
                values["WhyqueuedEdited"] = "true"
            batches.setdefault(tuple(values.items()), []).append(_id(ad))
        answers = [self._edit(ids, _PENDING, dict(values)) for values, ids in batches.items() if values]
        return next((reply for reply in answers if reply.refused), answers[0] if answers else Reply())

    def keep_off(self, target: Target, machines: Sequence[str]) -> Reply:
        chosen = choosing([target.native_id])
        ads = readable(self._queue(all_of(_PENDING, chosen[0]), (*_IDS, "Requirements"))) if chosen else []
        answers = [self._edit([_id(ad)], _PENDING, edits.keeping_off(ad, machines)) for ad in ads]
        answers = answers or [Reply(True, f"Job {target.native_id} is not waiting or held.")]
        return next((reply for reply in answers if reply.refused), answers[0])

    @classmethod
    def equivalent_command(cls, action: Action, target: Target) -> str | None:
        if action is Action.HOLD and "." not in target.native_id:
            return f"condor_hold -constraint 'ClusterId == {target.native_id} && JobStatus == 1'"
        return f"{actions.PROGRAMS[action]} {target.native_id}" if action in actions.PROGRAMS else None

    def _take_over_holds(self, targets: Sequence[Target], reason: str) -> dict[str, Reply]:
        """A job has one hold, and condor_hold will not put an operator's in the place of a weaker one."""
        held = [
            target.native_id
            for target in targets
            if any(status.held and not status.binds_its_owner for status in target.task_statuses or (target.status,))
        ]
        text = f"{actions.one_line(reason) or 'via condor_hold'} (by user {self.transport.login.user})"
        values = {"HoldReason": quoted(text), "HoldReasonCode": "1", "HoldReasonSubCode": str(OPERATOR_SUBCODE)}
        not_spooling = "JobStatus == 5 && HoldReasonCode =!= 16"
        return dict.fromkeys(held, self._edit(held, not_spooling, values)) if held else {}

    def _mark_suspensions(self, native_ids: Sequence[str], as_operator: bool) -> None:
        """All suspensions look alike, so an operator's is noted in the ad by the number that it will have."""
        running = "JobStatus == 2" if as_operator else "JobStatus == 2 && WhyqueuedAdminSuspension > TotalSuspensions"
        by_number: dict[int, list[str]] = {}
        for chosen in choosing(native_ids):
            for ad in readable(self._queue(all_of(running, chosen), (*_IDS, "TotalSuspensions"))):
                number = (ad.number("TotalSuspensions") or 0) + 1 if as_operator else 0
                by_number.setdefault(number, []).append(_id(ad))
        for number, ids in by_number.items():
            self._edit(ids, running, {"WhyqueuedAdminSuspension": str(number)})

    def _edit(self, native_ids: Sequence[str], guard: str, values: Mapping[str, str]) -> Reply:
        pairs = [f"{name}={value}" for name, value in values.items()]
        reply = Reply(True, "That is not an HTCondor job id.")
        for chosen in choosing(native_ids):
            result = self.run(["condor_qedit", "-constraint", all_of(guard, chosen), *pairs])
            if result.returncode and "No attributes were set" not in result.complaint:
                raise SchedulerError(f"condor_qedit failed: {result.complaint}")
            if result.returncode:
                return Reply(True, result.complaint)
            reply = Reply(words=result.text.strip())
        return reply

    def _queue(self, constraint: str | None, attributes: Sequence[str], *options: str) -> list[bytes]:
        return self._ads(
            ["condor_q", "-allusers", *options, *(["-constraint", constraint] if constraint else [])], attributes
        )

    def _history(
        self, constraint: str, attributes: Sequence[str], since: int | None = None, *options: str
    ) -> list[bytes]:
        argv = ["condor_history", *options, "-constraint", all_of(_ENDED, constraint)]
        if since:
            # A job that was left in the queue is written down long after its end, and must not stop the reading.
            old = f"EnteredCurrentStatus < {since - _HISTORY_DISORDER}"
            argv += ["-since", all_of(old, 'unparse(LeaveJobInQueue) =?= "false"')]
        return self._ads(argv, attributes)

    def _ads(self, argv: list[str], attributes: Sequence[str]) -> list[bytes]:
        """No output at all is an empty list, which only the exit code tells from a failure."""
        return cut(self.query([*argv, "-json", "-attributes", ",".join(attributes)]).stdout, argv[0])

    def _setting(self, name: str) -> str:
        result = self.run(["condor_config_val", name])
        if result.returncode and "Not defined" not in result.complaint:
            raise SchedulerError(f"condor_config_val failed: {result.complaint}")
        return "" if result.returncode else result.text.strip().rpartition("\n")[2]


def _id(ad: Ad) -> str:
    return f"{ad.number('ClusterId')}.{ad.number('ProcId')}"
