"""From a scheduler's id to the job's row."""

from dataclasses import replace
from datetime import timedelta

from django.utils import timezone

from jobs.domain.batching import batches
from jobs.domain.info import JobInfo
from jobs.domain.request import InvalidRequest, JobRequest
from jobs.domain.states import Flag, State, Status
from jobs.domain.tasks import TaskSet
from jobs.models import Command, CommandItem, Job, Outcome
from jobs.models.locks import writing_jobs
from jobs.schedulers.contract import Adapter
from jobs.schedulers.errors import SchedulerError
from jobs.services.clusters import adapter_for
from jobs.services.endings import OVERLAP
from jobs.services.mirror import Observation
from jobs.services.outside_programs import with_program

# A call that timed out can take effect when the controller wakes, so one look is not enough.
LOOKUPS = 3
PATIENCE = timedelta(minutes=2)


def complete(adapter: Adapter, item: CommandItem) -> JobRequest:
    """A copy of a job that was submitted elsewhere has no program yet. Raises InvalidRequest."""
    assert item.request
    request: JobRequest = item.request
    if item.job and not (request.script or request.command):
        request = with_program(adapter, item.job, request)
        CommandItem.objects.filter(pk=item.pk).update(request=request)
    if item.job and request.array and (array := (item.job.parent or item.job).array):
        read = [name for name in adapter.range_variables if name in (request.script or "")]
        if read and request.array_tasks != TaskSet.parse(array.tasks):
            raise InvalidRequest(
                f"Its script reads ${read[0]}, which would differ in an array of only these tasks. "
                "Write that value out in “Run again with changes”, on the job's page."
            )
    return request


def repeats_a_rerun(item: CommandItem) -> bool:
    """Two tabs can each ask for the same rerun before either has been sent."""
    if item.job_id is None:
        return False
    assert item.request
    request: JobRequest = item.request
    copies = CommandItem.objects.filter(job=item.job_id, request__isnull=False).exclude(command=item.command_id)
    sent = filter(None, copies.filter(outcome__in=(Outcome.SENT, Outcome.DONE)).values_list("request", flat=True))
    return any(not (copy.array and request.array) or copy.array_tasks & request.array_tasks for copy in sent)


def record(command: Command, item: CommandItem, adapter: Adapter, native_id: str) -> None:
    """Raises SchedulerError."""
    cluster = command.cluster
    assert item.request
    request: JobRequest = item.request

    def adopt(job: Job) -> None:
        job.requested = replace(request, script=None)
        job.origin_id, job.template_id = item.job_id, item.template_id
        job.own_flags = Flag.USER_HOLD.value if request.hold else 0
        job.info = replace(job.info, tag=job.info.tag or item.tag)

    status = Status(State.PENDING, Flag.USER_HOLD if request.hold else Flag.NONE)
    info = JobInfo(native_id=native_id, owner=command.username, status=status, native_state="", tag=item.tag)
    info = replace(info, file_patterns=adapter.requested_file_patterns(request))
    if request.array:
        info = replace(info, groups=(info.as_group(str(request.array_tasks)),))
    observation = Observation(cluster)
    with writing_jobs(cluster.pk):
        # A worker that was taken for dead may come back with the same answer.
        if not CommandItem.objects.filter(pk=item.pk, submitted=None).exists():
            item.refresh_from_db(fields=["submitted", "outcome", "message"])
            return
        item.submitted = observation.write_submitted(info, item.last_job_before)
        observation.revise(Job.objects.filter(pk=item.submitted.pk), adopt)
        item.outcome, item.message = Outcome.DONE, ""
        item.save(update_fields=["submitted", "outcome", "message"])
        if item.job_id:
            observation.revise(Job.objects.filter(pk=item.job_id), _mark_rerun)
    if item.job_id and request.array:
        for tasks in batches(request.array_tasks):
            observation.revise(Job.objects.filter(parent=item.job_id, task_id__in=tasks), _mark_rerun)
    observation.finish()


def _mark_rerun(job: Job) -> None:
    job.rerun = True


def search(command: Command, item: CommandItem) -> None:
    """For a submission whose answer never came. It is never sent again."""
    assert item.sent_at
    cluster, owner = command.cluster, command.username
    try:
        since = int((item.sent_at - OVERLAP).timestamp())
        adapter = adapter_for(cluster, owner if cluster.act_as_users else None)
        if native_id := adapter.find_submission(item.tag, since, owner):
            record(command, item, adapter, native_id)
            return
    except SchedulerError:
        return
    item.lookups += 1
    if item.lookups >= LOOKUPS and timezone.now() - item.sent_at >= PATIENCE:
        item.outcome = Outcome.UNKNOWN
        verdict = f"{cluster.label} has no job from this submission, as far as its records go. It was not sent again."
        item.message = f"{item.message} {verdict}".strip()
    unanswered = CommandItem.objects.filter(pk=item.pk, outcome=Outcome.SENT)
    unanswered.update(lookups=item.lookups, outcome=item.outcome, message=item.message)
