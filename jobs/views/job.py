"""One job's page: the explanation first."""

from dataclasses import replace
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from jobs.domain.actions import Action
from jobs.domain.info import Usage
from jobs.domain.states import Phase, State
from jobs.explain.catalogue import Who
from jobs.explain.efficiency import gauges
from jobs.explain.fit import fit
from jobs.explain.help_request import help_request
from jobs.models import Detail, Job
from jobs.queries import commands
from jobs.queries.clusters import view_of
from jobs.queries.dependencies import dependency_chain
from jobs.queries.efficiency import charts, cpu_ceiling_words, suggestion_for_job
from jobs.queries.explanations import explanation_of, words_for
from jobs.queries.fixes import offers
from jobs.queries.listing import JobFilter
from jobs.queries.requests import submission_of
from jobs.queries.resources import resource_rows, usage_of, usage_rows
from jobs.queries.tasks import failed_tasks, grid
from jobs.queries.timeline import timeline
from jobs.schedulers.registry import adapter_class
from jobs.services import details
from jobs.templatetags.portal import elapsed
from jobs.views.live import is_poll, live_page
from jobs.views.rows import COLUMNS, rows_of
from jobs.web.inputs import find_job, served

_TASKS_SHOWN = 20
_COPIES_SHOWN = 4


@require_safe
def job_page(request: HttpRequest, pk: str) -> HttpResponse:
    def context() -> dict[str, Any]:
        job = find_job(request, pk)
        fetched = _fetched(job, renew=not is_poll(request))
        return {
            "job": job,
            "news": commands.news(request.user, job),
            **_why(job),
            **_facts(request, job, fetched.get("script") or Detail()),
            **_use(job),
            **fetched,
        }

    return live_page(request, "jobs/detail.html", context)


@require_POST
def analyse(request: HttpRequest, pk: str) -> HttpResponse:
    job = find_job(request, pk)
    details.ask(job, Detail.Kind.ANALYSIS)
    return redirect(f"{job.get_absolute_url()}#analysis")


def _why(job: Job) -> dict[str, Any]:
    told = explanation_of(job, in_full=True)
    offered = offers(job)
    buttons = [offer for offer in offered if offer.ruling.applies]
    # A plain release or resume that is already the fix needs no second button.
    covered = {o.fix.action for o in buttons if o.ruling.allowed and not o.fix.changes and not o.fix.resubmit}
    rulings = {a: r for a, r in job.rulings.items() if r.applies and a not in covered and not job.leaving}
    first_action = next((o.fix.action for o in buttons if o.ready and o.fix.action and not o.fix.changes), None)
    context: dict[str, Any] = {
        "told": told,
        "offers": buttons,
        "advice": [offer.fix.label for offer in offered if not offer.ruling.applies],
        "allowed": {action: ruling for action, ruling in rulings.items() if ruling.allowed},
        "refused": _by_reason({action: r.refusal for action, r in rulings.items() if r.refusal}),
        "command_line": first_action
        and adapter_class(job.cluster.scheduler).equivalent_command(first_action, job.target),
        "chain": dependency_chain(job),
    }
    if job.mine and told and told.who_can_act in (Who.ADMIN, Who.GROUP, Who.UNKNOWN):
        context["help_request"] = help_request(job.cluster.name, job.cluster.scheduler, job.info, told)
    if job.state == State.PENDING and not job.leaving:
        context["fit"] = fit(view_of(job.cluster), job.info)
        context["can_analyse"] = adapter_class(job.cluster.scheduler).offers("analyse")
    return context


def _by_reason(refusals: dict[Action, str]) -> dict[str, list[Action]]:
    return {why: [action for action in refusals if refusals[action] == why] for why in refusals.values()}


def _use(job: Job) -> dict[str, Any]:
    ran = None if job.array else elapsed(job)
    return {
        "gauges": ran is not None and gauges(job.info, usage_of(job) or Usage(), ran),
        "charts": charts(job) if ran and job.live else (),
        "smaller": suggestion_for_job(job),
        "ceiling_words": cpu_ceiling_words(job),
    }


def _facts(request: HttpRequest, job: Job, script: Detail) -> dict[str, Any]:
    item = submission_of(job) if job.readable else None
    listed = job.info.effective
    outside = replace(listed, script=script.text, args=(script.origin and script.origin.request.args) or listed.args)
    context: dict[str, Any] = {
        "timeline": timeline(job),
        "resources": resource_rows(job),
        "used": usage_rows(job),
        "what_runs": job.readable and (item.request if item else outside),
        "row": item and item.rows and job.task_id and item.rows.of_task(job.task_id),
        "copies": job.copies.visible(served(request)).only("native_id")[:_COPIES_SHOWN] if job.rerun else (),
    }
    if job.array:
        tasks = JobFilter({"array": job.pk}, served(request))
        tasks.full_clean()
        page = tasks.page(_TASKS_SHOWN)
        context |= {
            "rows": rows_of(page.jobs),
            "more_tasks": bool(page.next),
            "cells": grid(job),
            "failed": len(failed_tasks(job)),
        }
        context["columns"] = [{"name": name, "label": label} for name, label in COLUMNS]
    return context


def _fetched(job: Job, renew: bool) -> dict[str, Any]:
    known = {detail.kind: detail for detail in Detail.objects.filter(job=job)}
    if not job.readable:
        return _analysis(job, known.get(Detail.Kind.ANALYSIS))
    script = known.get(Detail.Kind.SCRIPT)
    told_all = script and script.text and script.origin and not script.origin.doubt
    if (job.parent or job).requested is None and not told_all:
        script = details.ask(job, Detail.Kind.SCRIPT, renew=renew)
    went_wrong = job.phase == Phase.FAILED or (job.phase == Phase.HELD and job.stuck and job.info.restarts)
    errors = details.ask(job, Detail.Kind.ERRORS, renew=renew) if went_wrong and not job.array else None
    return {"script": script, "errors": errors, **_analysis(job, known.get(Detail.Kind.ANALYSIS))}


def _analysis(job: Job, detail: Detail | None) -> dict[str, Any]:
    if detail is None or detail.seen != job.seen:
        return {}
    context: dict[str, Any] = {"analysis": detail}
    if found := detail.analysis:
        rejections: dict[str, list[str]] = {}
        context["rejections"] = rejections
        for node, why in found.rejections.items():
            rejections.setdefault(why, []).append(node)
        if found.diagnosis and found.diagnosis.recognised:
            context["analysis_told"] = words_for(job, found.diagnosis)
    return context
