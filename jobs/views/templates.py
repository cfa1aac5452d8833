"""Job templates: the list, the short form that runs or sweeps one, and its settings."""

import json
from contextlib import suppress
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from jobs.domain.request import InvalidRequest, JobRequest, with_changes
from jobs.formats import table as tables
from jobs.models import Job, JobTemplate
from jobs.queries.efficiency import suggestion_for_template
from jobs.queries.requests import as_new_job, doubt_about_copy
from jobs.queries.resources import request_rows
from jobs.services import commands, sweeps, templates
from jobs.services.commands import NotAllowed
from jobs.views.errors import error_page, not_allowed
from jobs.views.live import new_token, sender
from jobs.views.submit import SUBMISSION_WAIT
from jobs.views.template_forms import ParameterFormSet, RunForm, TemplateForm
from jobs.web.inputs import chosen_cluster, find_job, find_template, served, uploaded

_ROWS_SHOWN = 10


@require_safe
def template_list(request: HttpRequest) -> HttpResponse:
    found = JobTemplate.objects.visible_to(request.user).select_related("owner", "group").defer("request")
    if words := request.GET.get("q", "").replace("\0", "")[:200]:
        found = found.filter(name__icontains=words)
    return render(request, "templates/list.html", {"templates": found[:200], "words": words})


@require_http_methods(["GET", "POST"])
def run(request: HttpRequest, pk: str) -> HttpResponse:
    template, cluster = find_template(request, pk), chosen_cluster(request)
    carried = templates.for_cluster(template, cluster)
    smaller = suggestion_for_template(template, Job.objects.visible(served(request), own=True).filter(cluster=cluster))
    form = RunForm(template, smaller, request.POST or None)
    context: dict[str, Any] = {"template": template, "cluster": cluster, "form": form, "lost": carried.lost}
    try:
        if form.is_valid():
            base = with_changes(carried.request, form.changes())
            if "sweep" not in request.POST and "confirmed" not in request.POST:
                asked = templates.filled_in(template, base, form.values())
                command = commands.submit(cluster, asked, sender(request), template)
                return redirect(commands.wait_for(command, SUBMISSION_WAIT))
            return _sweep(request, base, context)
    except InvalidRequest as error:
        form.refuse(str(error), "table" if "sweep" in request.POST else error.field)
    except NotAllowed as error:
        return not_allowed(request, error, template.get_absolute_url())
    if "confirmed" in request.POST:
        _put_rows_back(form, request.POST.get("packed", ""))
    context |= {"token": new_token(), "smaller": smaller, "resources": request_rows(carried.request)}
    return render(request, "templates/run.html", context, status=400 if form.errors else 200)


def _put_rows_back(form: RunForm, packed: str) -> None:
    """A preview's form has them only packed."""
    with suppress(InvalidRequest):
        table = sweeps.unpack(packed)
        text = table.decode(json.detect_encoding(table), errors="replace")
        form.data = {**{name: form.data[name] for name in form.data}, "table": text}


def _sweep(request: HttpRequest, base: JobRequest, context: dict[str, Any]) -> HttpResponse:
    template, cluster, form = context["template"], context["cluster"], context["form"]
    table = uploaded(request, "table_file", tables.MAX_SIZE) or form.cleaned_data["table"]
    if "confirmed" in request.POST:
        table = sweeps.unpack(request.POST.get("packed", ""))
    plan = sweeps.plan_sweep(cluster, base, templates.with_defaults(template, form.values()), table)
    if "confirmed" in request.POST:
        command = sweeps.submit_sweep(cluster, plan, sender(request), template)
        return redirect(commands.wait_for(command, SUBMISSION_WAIT))
    carried = [(field.html_name, field.value()) for field in form if field.name != "table" and field.value()]
    shown = {"plan": plan, "rows": plan.rows.values[:_ROWS_SHOWN], "packed": sweeps.pack(table), "carried": carried}
    return render(request, "templates/sweep.html", context | shown | {"token": new_token()})


@require_http_methods(["GET", "POST"])
def edit(request: HttpRequest, pk: str) -> HttpResponse:
    template = find_template(request, pk, own=True)
    parameters = ParameterFormSet.of(template, request.POST or None)
    form = TemplateForm(request.POST or None, instance=template)
    try:
        if request.method == "POST":
            templates.require_writable()
    except NotAllowed as error:
        return not_allowed(request, error)
    if "delete" in request.POST:
        template.delete()
        return redirect("templates")
    if parameters.is_valid():
        template.parameters = parameters.parameters()
        if form.is_valid():
            return redirect(form.save())
    context = {"template": template, "form": form, "parameters": parameters}
    return render(request, "templates/edit.html", context, status=400 if request.method == "POST" else 200)


@require_POST
def save_job(request: HttpRequest, pk: str) -> HttpResponse:
    job = find_job(request, pk, to_read=True)
    if doubt_about_copy(job):  # the form says what to check, and saves templates too
        return redirect(f"{reverse('submit')}?from={job.pk}")
    try:
        template = templates.create(request.user, job.cluster, as_new_job(job, reusable=True))
    except NotAllowed as error:
        return not_allowed(request, error, job.get_absolute_url())
    except InvalidRequest as error:
        return error_page(request, 400, "It cannot be saved as a template", str(error), job.get_absolute_url())
    return redirect("edit_template", template.pk)
