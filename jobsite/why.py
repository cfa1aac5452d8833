"""`whyqueued why`: one job's explanation straight from its scheduler, with no server and no database."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo
from pathlib import Path

from tzlocal import get_localzone

from jobs.domain.causes import TOLD_BY_THE_LOG, WAITS_ITS_TURN, Diagnosis
from jobs.domain.identity import completed
from jobs.domain.info import JobInfo
from jobs.domain.inventory import Inventory
from jobs.domain.states import Phase, State
from jobs.explain.cluster_view import ClusterView
from jobs.explain.defaults import default_diagnosis
from jobs.explain.explanation import Advice, explain
from jobs.explain.fit import fit
from jobs.explain.fixes import plan_fixes
from jobs.explain.job_facts import job_facts
from jobs.explain.logs import read_log
from jobs.explain.real_cause import real_cause
from jobs.explain.turn import turn
from jobs.schedulers.contract import Adapter, Listing, Target
from jobs.schedulers.discovery import Address, built_in, discover, transport_at
from jobs.schedulers.errors import Refused, SchedulerError
from jobs.schedulers.output import end_of_errors
from jobsite.terminal import Report


def look_into(native_id: str, addresses: Sequence[Address], schedulers: Sequence[str], data_dir: Path) -> Report:
    """Raises SchedulerError."""
    try:
        failures = []
        for adapter in _adapters(addresses, schedulers, data_dir):
            try:
                return _report(adapter, native_id)
            except SchedulerError as error:
                failures.append(str(error))
            if adapter.built_in and not schedulers:
                failures.append("No other scheduler's clients are on the PATH. Load their module, or give --ssh HOST.")
        raise Refused(" ".join(failures))
    finally:
        for address in addresses:
            transport_at(address).close()


def _adapters(addresses: Sequence[Address], schedulers: Sequence[str], data_dir: Path) -> Iterator[Adapter]:
    for address in addresses:
        transport_at(address).reconnect()
        yield from discover(address, schedulers, data_dir) or [built_in(data_dir)]


def _report(adapter: Adapter, native_id: str) -> Report:
    user = adapter.transport.login.user
    with ThreadPoolExecutor() as pool:
        site, inventory = pool.submit(adapter.describe), pool.submit(_inventory, adapter, user)
        info = _find(adapter, native_id, user)
    status, zone = info.status, get_localzone()
    title = (
        f"Job {info.native_id} {info.effective.name or ''} is {status.phase} ({adapter.label}: {info.native_state})."
    )
    view = ClusterView(inventory.result(), int(time.time()))
    if (diagnosis := real_cause(view, info, _diagnosis(adapter, info))) is None:
        return Report(title=title, explanation=None)

    told = explain(adapter.name, diagnosis, info.reason, phase=status.phase, job_facts=job_facts(info), zone=zone)
    fixes = plan_fixes(view, adapter.name, info, diagnosis, site.result().capabilities, usage=info.usage, given=None)
    told = replace(
        told,
        detail=" ".join([told.detail, *_turn(adapter, view, info, diagnosis, zone)]),
        fixes=[Advice(name=fix.name, label=fix.label) for fix in fixes],
    )
    action = next((fix.action for fix in fixes if fix.action and not fix.changes), None)
    command = action and adapter.equivalent_command(action, Target(info.native_id, status))
    sections = [("In a terminal", [command] if command else [])]
    if status.state is State.PENDING:
        verdicts = fit(view, info)
        sections.append(("Nodes", [verdicts.summary, *(f"{s.remaining:,}  {s.label}" for s in verdicts.funnel)]))
    return Report(title=title, explanation=told, sections=sections)


def _inventory(adapter: Adapter, user: str) -> Inventory:
    with suppress(SchedulerError):  # the scheduler's own reason can still be explained
        return adapter.inventory(user)
    return Inventory()


def _find(adapter: Adapter, native_id: str, user: str) -> JobInfo:
    info = _pick(adapter.read_jobs([native_id], user), native_id)
    if info is None or not info.status.state.live:
        with suppress(*([SchedulerError] if info else [])):
            record = _pick(adapter.history([info.native_id if info else native_id], None, user), native_id)
            info = completed(info, record) if info and record else info or record
    if info is None:
        raise Refused(f"{adapter.label} {adapter.transport.where} has no job {native_id} of yours.")
    return info


def _pick(listing: Listing, typed: str) -> JobInfo | None:
    """People leave out what follows the number: 40 for 40.0, 7 for 7.server, or an array's id for its tasks."""
    longer = (known for known in listing.records if known.startswith(typed) and not known[len(typed) :][:1].isdigit())
    native_id = typed if typed in listing.records else next(longer, None)
    return listing.parse(native_id) if native_id else None


def _diagnosis(adapter: Adapter, info: JobInfo) -> Diagnosis | None:
    diagnosis = info.diagnosis or default_diagnosis(info.status, info.reason, info.exit_code, info.signal)
    if diagnosis and diagnosis.cause in TOLD_BY_THE_LOG and info.status.phase is Phase.FAILED:
        with suppress(SchedulerError):
            return read_log(end_of_errors(adapter, info)) or diagnosis
    return diagnosis


def _turn(adapter: Adapter, view: ClusterView, info: JobInfo, diagnosis: Diagnosis, zone: tzinfo) -> list[str]:
    if diagnosis.cause in WAITS_ITS_TURN:
        with suppress(SchedulerError):
            if outlook := adapter.outlooks(info.owner).get(info.native_id):
                return turn(view, info, outlook, zone)
    return []
