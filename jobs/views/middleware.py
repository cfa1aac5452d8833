"""What every page needs to know of its viewer."""

from collections.abc import Callable
from threading import BoundedSemaphore
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.functional import SimpleLazyObject

from jobs.services import clusters
from jobs.views.live import nothing_new, routine_poll
from jobs.web.inputs import served

Handler = Callable[[HttpRequest], HttpResponse]

_REDRAWS = BoundedSemaphore(2)  # at once, in each process


def routine_polls(handle: Handler) -> Handler:
    """Comes before the login's middleware."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if not (version := routine_poll(request)):
            return handle(request)
        if response := nothing_new(request, version):
            return _seen(request, response)
        # One sync can outdate every open tab. They take turns, so that pages and clicks do not wait behind them all.
        if not _REDRAWS.acquire(blocking=False):
            return _seen(request, HttpResponse(status=204))
        try:
            return handle(request)
        finally:
            _REDRAWS.release()

    return middleware


def viewer(handle: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        try:
            zone = ZoneInfo(request.COOKIES.get("zone") or settings.VIEWER_TIME_ZONE)
        except ZoneInfoNotFoundError, ValueError, OSError:
            zone = ZoneInfo("UTC")
        with timezone.override(zone):
            return _seen(request, handle(request))

    return middleware


def _seen(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    if "X-Hidden" not in request.headers:  # a tab in the background is not in use
        clusters.note_use()
    # A page holds one-time tokens, and the same address gives a page or a fragment.
    response.headers.setdefault("Cache-Control", "no-cache, private")
    response.headers["Vary"] = "HX-Request, Cookie"
    return response


def chrome(request: HttpRequest) -> dict[str, Any]:
    return {
        "clusters": SimpleLazyObject(lambda: list(served(request).values())),
        "read_only": SimpleLazyObject(lambda: all(c.standing.barred for c in served(request).values())),
        "sees_others": SimpleLazyObject(lambda: any(c.standing.sees for c in served(request).values())),
        "oversees": SimpleLazyObject(lambda: any(c.standing.sees.everyone for c in served(request).values())),
        "site_mode": settings.SITE_MODE,
        "private_path": settings.PRIVATE_PATH,
    }
