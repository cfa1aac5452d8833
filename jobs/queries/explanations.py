"""A stored job's explanation, in words for the reader."""

from collections.abc import Iterable
from dataclasses import replace

from django.utils import timezone

from jobs.domain.causes import WAITS_ITS_TURN, Cause, Diagnosis, Facts, NativeReason
from jobs.domain.states import Phase
from jobs.explain.defaults import default_diagnosis
from jobs.explain.explanation import Explanation, explain, short_reason
from jobs.explain.job_facts import job_facts
from jobs.explain.site_wording import SiteWording
from jobs.explain.turn import turn
from jobs.models import Cluster, Drift, Job
from jobs.queries.clusters import view_of
from jobs.queries.dependencies import dependency_chain
from jobs.schedulers.registry import adapter_class

_LEAVING = "Left the queue; waiting for the record of its end"


def diagnosis_for_viewer(job: Job) -> Diagnosis | None:
    """What was read in its error output is as private as that output."""
    diagnosis: Diagnosis | None = job.diagnosis
    if job.log_diagnosis and diagnosis == job.log_diagnosis and not job.readable:
        info = job.info
        return info.diagnosis or default_diagnosis(job.status, info.reason, info.exit_code, info.signal)
    return diagnosis


def _facts(job: Job) -> Facts:
    return job_facts(job.info) if job.mine else {**job_facts(job.info), "you": job.owner, "your": f"{job.owner}'s"}


def words_for(job: Job, diagnosis: Diagnosis) -> Explanation:
    zone, facts = timezone.get_current_timezone(), _facts(job)
    told = explain(
        job.cluster.scheduler, diagnosis, job.info.reason, phase=Phase(job.phase), job_facts=facts, zone=zone
    )
    wording: SiteWording = job.cluster.wording
    return wording.applied(told)


def explanation_of(job: Job, *, in_full: bool = False) -> Explanation | None:
    if (diagnosis := diagnosis_for_viewer(job)) is None:
        return None
    told = words_for(job, diagnosis)
    in_line = in_full and job.phase == Phase.WAITING and job.cause in WAITS_ITS_TURN
    if in_line and (outlook := Drift.objects.filter(job=job).values_list("outlook", flat=True).first()):
        standing = turn(view_of(job.cluster), job.info, outlook, timezone.get_current_timezone())
        standing.insert(1 if outlook.place else 0, told.detail)  # its place in line comes first
        told = replace(told, detail=" ".join(standing))
    if in_full and job.cause == Cause.DEPENDENCY_WAITING and (chain := dependency_chain(job)):
        told = _behind(told, chain[0].job)
    return told


def _behind(told: Explanation, root: Job | None) -> Explanation:
    """Waiting for a job helps only as far as waiting helps that job."""
    if root is None or not root.live or (of_root := explanation_of(root)) is None:
        return told
    detail = f"{told.detail} At the root of the chain is job {root.native_id}. {of_root.headline}"
    if of_root.waiting_helps is not False:
        return replace(told, detail=detail)
    return replace(told, detail=f"{detail} Mend that first.", waiting_helps=False, who_can_act=of_root.who_can_act)


def reason_of(job: Job) -> str:
    """A few words for its row."""
    if job.leaving:
        return _LEAVING
    if (diagnosis := diagnosis_for_viewer(job)) is None:
        return ""
    if message := job.cluster.wording.message_behind(diagnosis):
        return str(message.headline)
    zone = timezone.get_current_timezone()
    return short_reason(job.cluster.scheduler, diagnosis, job.info.reason, _facts(job), zone)


def explain_pasted(scheduler: str, reason: NativeReason, clusters: Iterable[Cluster]) -> Explanation:
    """With the wording of the first of these clusters that runs this scheduler."""
    wording = next((cluster.wording for cluster in clusters if cluster.scheduler == scheduler), SiteWording())
    diagnosis = wording.diagnose(reason.text) or adapter_class(scheduler).diagnose(reason)
    return wording.applied(explain(scheduler, diagnosis, reason, zone=timezone.get_current_timezone()))
