"""Pages that keep themselves up to date. A poll that finds nothing new costs one small query."""

import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac

from jobs.models import Cluster
from jobs.services.commands import Sender
from jobs.web.inputs import served

# Milliseconds.
POLL_EVERY, SITE_POLL_EVERY = 1000, 5000
# A page ages with no change in any job, as when its data goes stale. One with a stamp is only checked that often.
_REDRAW_SECONDS = 60
_STAMP_MINUTES = 10  # for what a stamp cannot see, such as another person's command that came to nothing
_VERSION = re.compile(r"(([0-9]{1,3})\.[0-9a-f]+)\.([0-9a-f]+)~")

Pulse = tuple[int, int, datetime | None]  # a cluster's id, revision and last sync


def is_poll(request: HttpRequest) -> bool:
    return "X-Version" in request.headers


def will_poll(request: HttpRequest) -> bool:
    """Only the page's script sets this cookie."""
    return "zone" in request.COOKIES and not is_poll(request)


def routine_poll(request: HttpRequest) -> re.Match[str] | None:
    """The version of a poll that will come again. One that a user has caused carries none.

    It must have come from this very page, or a slow request to another could take a redraw's turn.
    """
    given = _VERSION.match(request.headers.get("X-Version", "")) if request.method == "GET" else None
    return given if given and constant_time_compare(given[3], _seal(request, request.path)) else None


def live_page(
    request: HttpRequest,
    template: str,
    context: Callable[[], Mapping[str, Any]],
    stamp: Callable[[], str] | None = None,
) -> HttpResponse:
    """`stamp` stands for all that the page shows, where that is much less than whole clusters.

    A context that says it is `provisional` is drawn again at the next poll.
    """
    pulses = [(cluster.pk, cluster.revision, cluster.synced_at) for cluster in served(request).values()]
    had_stamp = request.headers.get("X-Version", "").partition("~")[2]
    # Each user's minute turns at another second.
    offset = 7 * (request.user.pk or 0) % (_REDRAW_SECONDS * _STAMP_MINUTES)
    own = f"{_minute(offset) // _STAMP_MINUTES}-{stamp()}" if stamp else ""
    version = f"{_signed(request, offset, pulses)}.{_seal(request, request.path)}~{own}"
    if own and own == had_stamp:
        response = HttpResponse(status=204)
    else:
        shown = context()
        version = "provisional" if shown.get("provisional") else version
        every = SITE_POLL_EVERY if settings.SITE_MODE else POLL_EVERY
        name = f"{template}#live" if request.htmx else template  # type: ignore[attr-defined]
        response = render(request, name, {**shown, "version": version, "poll_every": every, "token": new_token()})
    return _dated(response, version, pulses)


def nothing_new(request: HttpRequest, given: re.Match[str]) -> HttpResponse | None:
    """The answer to a poll, if no cluster has changed.

    Looking up its user would cost more than all the rest. A version that still holds was given to this very session,
    when it was logged in, less than a minute ago.
    """
    pulses = list(Cluster.objects.filter(active=True).order_by("pk").values_list("pk", "revision", "synced_at"))
    unchanged = constant_time_compare(given[1], _signed(request, int(given[2]), pulses))
    return _dated(HttpResponse(status=204), given.string, pulses) if unchanged else None


def _minute(offset: int) -> int:
    return (int(timezone.now().timestamp()) + offset) // _REDRAW_SECONDS


def _signed(request: HttpRequest, offset: int, pulses: Sequence[Pulse]) -> str:
    return f"{offset}.{_seal(request, offset, _minute(offset), [(pk, revision) for pk, revision, _ in pulses])}"


def _seal(request: HttpRequest, *facts: object) -> str:
    session = request.COOKIES.get(settings.SESSION_COOKIE_NAME)
    return salted_hmac("version", repr((session, facts)), algorithm="sha256").hexdigest()[:32]


def _dated(response: HttpResponse, version: str, pulses: Sequence[Pulse]) -> HttpResponse:
    response["X-Version"] = version
    response["X-Synced"] = ",".join(f"{pk}={synced.isoformat()}" for pk, _, synced in pulses if synced)
    return response


def new_token() -> str:
    return secrets.token_hex(16)


def sender(request: HttpRequest, typed: Mapping[str, Any] | None = None) -> Sender:
    return Sender(user=request.user, token=request.POST.get("token"), typed=typed)
