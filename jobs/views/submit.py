"""Submitting a job."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_POST

from jobs.domain.request import MAX_SCRIPT_SIZE, InvalidRequest, JobRequest
from jobs.explain.preview import preview as analyse_request
from jobs.formats.documents import Reading
from jobs.models import Cluster, Command, Job, Outcome
from jobs.queries.clusters import view_of
from jobs.queries.requests import as_new_job, doubt_about_copy, fetched_script, submission_of
from jobs.schedulers.errors import SchedulerError
from jobs.schedulers.registry import adapter_class
from jobs.services import commands, documents, templates
from jobs.services.commands import NotAllowed
from jobs.views.errors import error_page, not_allowed
from jobs.views.examples import EXAMPLES
from jobs.views.forms import SubmitForm
from jobs.views.live import new_token, sender
from jobs.web.inputs import chosen_cluster, find_job, find_template, number, served, uploaded

SUBMISSION_WAIT = 0.6


@require_http_methods(["GET", "POST"])
def submit(request: HttpRequest) -> HttpResponse:
    if request.method == "GET":
        return _prefilled(request)
    cluster = chosen_cluster(request)
    form = SubmitForm(cluster, request.POST)
    # Choosing another cluster shows the form again with that cluster's fields, and submits nothing.
    if "switch" in request.POST:
        return _page(request, cluster, form)
    try:
        if form.is_valid():
            return _go_on(request, cluster, form)
    except InvalidRequest as error:
        form.refuse(str(error), error.field)
    except NotAllowed as error:
        form.refuse(str(error), None)
        return _page(request, cluster, form, status=error.status)
    return _page(request, cluster, form, status=400)


def _go_on(request: HttpRequest, cluster: Cluster, form: SubmitForm) -> HttpResponse:
    asked = form.request()
    file = uploaded(request, "document", MAX_SCRIPT_SIZE)
    only_read = file is not None or "read" in request.POST
    if reading := _document(file, asked, cluster, wanted=only_read):
        brought = documents.for_cluster(reading, cluster)
        layers = (asked, brought.request) if only_read else (brought.request, asked)
        asked = documents.overlaid(*layers, script_from=brought.request)
        # Nothing is dropped unseen: the user gets the filled form, and may submit that.
        if only_read or brought.lost:
            source = documents.formats().get(reading.source or "")
            shown = SubmitForm(cluster, None, asked)
            return _page(request, cluster, shown, was_read=True, source=source, notes=reading.notes, lost=brought.lost)
    if "dry_run" in request.POST:
        try:
            return _page(request, cluster, form, accepted=commands.dry_run(cluster, asked))
        except SchedulerError as error:
            return _page(request, cluster, form, not_accepted=str(error))
    if "save" in request.POST:
        return redirect("edit_template", templates.create(request.user, cluster, asked).pk)
    if "update" in request.POST:
        template = find_template(request, number(request.POST.get("template")) or 0, own=True)
        templates.replace_request(template, cluster, asked)
        return redirect(template)
    typed = {name: form[name].data for name in form.fields if name in request.POST}
    return redirect(commands.wait_for(commands.submit(cluster, asked, sender(request, typed)), SUBMISSION_WAIT))


def _document(file: bytes | None, asked: JobRequest, cluster: Cluster, *, wanted: bool) -> Reading | None:
    """None for a script with no directives, unless the user asked to have it read."""
    if file is None and not asked.script and not wanted:
        return None
    reading = documents.read_for(cluster, (asked.script or "").encode() if file is None else file)
    return reading if wanted or reading.unhonoured or reading.request.given().keys() - {"script"} else None


@require_POST
def preview(request: HttpRequest) -> HttpResponse:
    """The analysis of a waiting job, run on the mirror as the user types."""
    cluster = chosen_cluster(request)
    form = SubmitForm(cluster, request.POST)
    form.full_clean()
    draft = form.request()
    context: dict[str, Any] = {"cluster": cluster, "fragment": True}
    try:
        draft.check_values()
        if reading := _document(None, draft, cluster, wanted=False):
            brought = documents.for_cluster(reading, cluster).request
            draft = documents.overlaid(brought, draft, script_from=brought)
        zone = timezone.get_current_timezone()
        context["warnings"] = analyse_request(view_of(cluster), draft, cluster.standing.username or "", zone)
        if draft.script or draft.command:
            context["sent"] = documents.as_sent(cluster, draft)
    except InvalidRequest as error:
        context["warnings"] = [*context.get("warnings", ()), str(error)]
    return render(request, "jobs/parts/preview.html", context)


@require_POST
def example(request: HttpRequest, name: str) -> HttpResponse:
    if name not in EXAMPLES:
        raise Http404
    cluster = chosen_cluster(request)
    given = EXAMPLES[name].request.given()
    asked = JobRequest(**{field: value for field, value in given.items() if field in cluster.request_fields})
    try:
        return redirect(commands.wait_for(commands.submit(cluster, asked, sender(request)), SUBMISSION_WAIT))
    except NotAllowed as error:
        return not_allowed(request, error)
    except InvalidRequest as error:
        return error_page(request, 400, "This cluster cannot run that example", str(error))


def _prefilled(request: HttpRequest) -> HttpResponse:
    if pk := number(request.GET.get("again")):
        command = get_object_or_404(Command.objects.sent_by(request.user), pk=pk, action=Command.SUBMIT)
        cluster, item = served(request)[command.cluster_id], command.items.get()
        shown = SubmitForm(cluster, None, item.request)
        form = SubmitForm(cluster, command.typed or {field.name: field.value() for field in shown})
        if not item.open and item.outcome != Outcome.DONE:
            form.refuse(
                item.message if item.field else f"{cluster.label} did not take the job. {item.message}", item.field
            )
        return _page(request, cluster, form)
    if pk := number(request.GET.get("from")):
        job = find_job(request, pk, to_read=True)
        form = SubmitForm(job.cluster, None, as_new_job(job))
        doubt, origin = doubt_about_copy(job), fetched_script(job).origin
        return _page(request, job.cluster, form, lost=_rows_left_out(job), doubt=doubt, origin=origin)
    cluster = chosen_cluster(request)
    if pk := number(request.GET.get("template")):
        template = find_template(request, pk)
        start = templates.for_cluster(template, cluster)
        form = SubmitForm(cluster, None, templates.with_default_values(template, start.request))
        return _page(request, cluster, form, lost=start.lost)
    return _page(request, cluster, SubmitForm(cluster, None))


def _rows_left_out(job: Job) -> list[str]:
    if job.task_id is None and (item := submission_of(job)) and item.rows:
        names = ", ".join(item.rows.names)
        return [f"The sweep's rows. This is one job, without {names}. To run every row, sweep the template again."]
    return []


def _page(request: HttpRequest, cluster: Cluster, form: SubmitForm, status: int = 200, **more: object) -> HttpResponse:
    pk = number(request.POST.get("template") or request.GET.get("template"))
    template = find_template(request, pk) if pk else None
    context = {
        "form": form,
        "cluster": cluster,
        "token": new_token(),
        "template": template if template and template.owner_id == request.user.pk else None,
        "can_dry_run": adapter_class(cluster.scheduler).offers("dry_run"),
    }
    return render(request, "jobs/submit.html", context | more, status=status)
