from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe
lazy from prometheus_client import generate_latest

from jobs.queries.metrics import Metrics
from jobs.web.inputs import served


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    seen = {pk: each for pk, each in served(request).items() if each.standing.sees.everyone or not settings.SITE_MODE}
    if settings.SITE_MODE and not seen:
        raise PermissionDenied("The metrics are for those who may see everyone's jobs.")
    return HttpResponse(generate_latest(Metrics(seen)), content_type="text/plain; version=0.0.4; charset=utf-8")
