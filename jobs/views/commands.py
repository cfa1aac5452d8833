"""What was asked for, and what came of it."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_safe
from django_htmx.http import HttpResponseClientRedirect

from jobs.models import Command, Outcome
from jobs.queries.commands import Summary, summaries
from jobs.views.live import live_page

_SHOWN = 200
_LISTED = 50
_NEVER_SUBMITTED = (Outcome.REFUSED, Outcome.FAILED)


@require_safe
def activity(request: HttpRequest) -> HttpResponse:
    def context() -> dict[str, Any]:
        latest = Command.objects.sent_by(request.user).defer("typed").order_by("-pk")[:_LISTED]
        return {"commands": summaries(latest)}

    return live_page(request, "commands/list.html", context)


@require_safe
def command_page(request: HttpRequest, pk: str) -> HttpResponse:
    command = get_object_or_404(Command.objects.sent_by(request.user).defer("typed"), pk=pk)
    [summary] = summaries([command], _SHOWN)
    if "record" not in request.GET and (onward := _onward(summary)):
        return HttpResponseClientRedirect(onward) if request.htmx else redirect(onward)  # type: ignore[attr-defined]

    def context() -> dict[str, Any]:
        shown = {"items": summary.items, "tally": summary.tally, "size": summary.size, "begun": summary.begun}
        return {"command": command, **shown}

    return live_page(request, "commands/detail.html", context)


def _onward(summary: Summary) -> str | None:
    """A submission leads to its job, or back to its form."""
    command, items, job = summary.command, summary.items, summary.job
    if (
        job
        and sum(item.submitted_id is not None for item in items) == 1
        and all(item.outcome == Outcome.DONE for item in items)
    ):
        return job.get_absolute_url()
    if command.action == Command.SUBMIT and items[0].outcome in _NEVER_SUBMITTED:
        return f"{reverse('submit')}?again={command.pk}"
    return None
