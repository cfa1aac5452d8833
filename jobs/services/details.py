"""Costly facts about one job, fetched by a worker when a page asks for them."""

from datetime import timedelta

from django.utils import timezone

from jobs.explain.logs import read_log
from jobs.models import Detail, Job
from jobs.schedulers.errors import Refused, SchedulerError
from jobs.schedulers.output import end_of_errors
from jobs.services import dispatch
from jobs.services.clusters import adapter_for
from jobs.services.mirror import Observation
from jobs.services.outside_programs import recall

KEPT_FOR = timedelta(minutes=2)


def ask(job: Job, kind: Detail.Kind, *, renew: bool = True) -> Detail:
    """For a job that the user may see. A poll does not `renew`, so an open tab costs the scheduler nothing."""
    now = timezone.now()
    detail = Detail.objects.filter(job=job, kind=kind).first()
    if detail and detail.seen == job.seen:
        age = abs(now - detail.asked_at)
        # One that is not ready after so long was lost on its way.
        if age < KEPT_FOR or (detail.ready and not renew):
            return detail
    # What was fetched before stays until something better comes: schedulers forget ended jobs.
    fresh = {"seen": job.seen, "asked_at": now, "ready": False}
    detail, _ = Detail.objects.update_or_create(job=job, kind=kind, defaults=fresh)
    dispatch.later("fetch_detail", job.cluster_id, detail.pk)
    return detail


def fetch(detail: Detail) -> None:
    job = detail.job
    detail.problem = ""
    try:
        adapter = adapter_for(job.cluster, None if detail.kind == Detail.Kind.ANALYSIS else job.owner)
        if detail.kind == Detail.Kind.ERRORS:
            detail.text = end_of_errors(adapter, job.info)
        elif not job.current:
            raise Refused("The scheduler has given this job's id to another.")
        elif detail.kind == Detail.Kind.SCRIPT:
            recall(adapter, job, detail)
        else:
            detail.analysis = adapter.analyse(job.native_id)
    except SchedulerError as error:
        detail.problem = str(error)
    finally:
        detail.ready = True
        observation = Observation(job.cluster)
        if detail.kind == Detail.Kind.ERRORS and (found := read_log(detail.text)):
            observation.revise(Job.objects.filter(pk=job.pk), lambda row: setattr(row, "log_diagnosis", found))
        detail.save(update_fields=["ready", "text", "origin", "analysis", "problem"])
        observation.changed = True
        observation.finish()
