"""What is wrong on each cluster, for whom, and what to do."""

from typing import Any
from urllib.parse import urlencode

from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe

from jobs.domain.causes import Cause, Diagnosis
from jobs.domain.states import Phase
from jobs.explain.catalogue import entry_for
from jobs.models import Cluster
from jobs.models.statistics import DAYS_KEPT, CauseCount, Census
from jobs.queries import commands
from jobs.queries.console_charts import charts
from jobs.views.bulk import LABELS, can_act
from jobs.views.console.access import overseen
from jobs.views.filter_words import cause_words
from jobs.views.live import live_page
from jobs.web.inputs import number

_LIKELY_REMEDY = {
    Cause.QOS_OR_ACCOUNT_INVALID: "set_qos",
    Cause.IMPOSSIBLE_REQUEST: "move",
    Cause.ACCESS_DENIED: "move",
    Cause.QUEUE_CLOSED: "move",
    Cause.NODES_UNAVAILABLE: "move",
    Cause.DEPENDENCY_FAILED: "cancel",
    Cause.ADMIN_HOLD: "release",
    Cause.SITE_POLICY: "release",
    Cause.NODE_FAULT: "release",
    Cause.LAUNCH_FAILED: "release",
}


@require_safe
def overview(request: HttpRequest) -> HttpResponse:
    clusters = overseen(request)
    if (pk := number(request.GET.get("cluster"))) not in (None, *clusters):
        raise Http404

    def context() -> dict[str, Any]:
        counted = Census.objects.filter(counted_at__isnull=False).in_bulk(clusters)
        # Unless one is asked for, the cluster with the most stuck jobs.
        cluster = clusters[pk or max(clusters, key=lambda each: each in counted and counted[each].counts.stuck)]
        census = counted.get(cluster.pk)
        return {
            "summaries": [(each, counted.get(each.pk)) for each in clusters.values()],
            "cluster": cluster,
            "census": census,
            "causes": [_cause_row(cluster, count, stuck=True) for count in census.counts.causes] if census else [],
            "waits": [_cause_row(cluster, count, stuck=False) for count in census.load.causes] if census else [],
            "charts": charts(census, timezone.now()) if census else [],
            "can_act": can_act(cluster),
            "days": DAYS_KEPT,
            "news": commands.news(request.user),
        }

    return live_page(request, "console/overview.html", context)


def _cause_row(cluster: Cluster, count: CauseCount, *, stuck: bool) -> dict[str, Any]:
    remedy = _LIKELY_REMEDY.get(count.cause) if count.phase in (Phase.WAITING, Phase.HELD) else None
    if remedy == "release" and count.phase is not Phase.HELD:
        remedy = None
    only_stuck = {"stuck": 1} if stuck else {}
    return {
        "group": count,
        "words": cause_words(count.cause),
        "who": entry_for(cluster.scheduler, Diagnosis(count.cause)).who_can_act,
        "query": urlencode({"cluster": cluster.pk, **only_stuck, "cause": count.cause, "phase": count.phase}),
        "remedies": [(remedy, LABELS[remedy])] if remedy else [],
    }
