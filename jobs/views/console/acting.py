"""The jobs behind a row of the overview, with what can be done to them all."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from jobs.domain.states import Phase
from jobs.queries import commands
from jobs.queries.console_filter import TROUBLES, ConsoleFilter
from jobs.views.bulk import LABELS, can_act
from jobs.views.console.access import overseen, require_valid
from jobs.views.filter_words import filter_words
from jobs.views.live import live_page
from jobs.views.rows import COLUMNS, rows_of

_SUITED = {
    Phase.WAITING: ("hold", "move", "set_qos", "cancel"),
    Phase.HELD: ("hold", "release", "move", "set_qos", "cancel"),
    Phase.RUNNING: ("suspend", "requeue", "stop_and_hold", "cancel"),
    Phase.SUSPENDED: ("resume", "requeue", "stop_and_hold", "cancel"),
}
_NAMED_FILTERS = ("owner", "queue", "cause", "phase", "node")


@require_safe
def jobs(request: HttpRequest) -> HttpResponse:
    listing = ConsoleFilter(request.GET, overseen(request))
    require_valid(listing)

    def context() -> dict[str, Any]:
        chosen, page = listing.cleaned_data, listing.page()
        counts = {p: count for p, count in listing.counts().by_phase.items() if count and chosen["phase"] in ("", p)}
        suited = {action for phase in counts for action in _SUITED.get(phase, ())}
        able = any(can_act(each) for pk, each in listing.clusters.items() if chosen["cluster"] in (None, pk))
        query = request.GET.copy()
        query.pop("after", None)
        plain = "Stuck jobs" if chosen["stuck"] else "Jobs"
        return {
            "title": TROUBLES[chosen["trouble"]].title if chosen["trouble"] else plain,
            "filters": [filter_words(name, request.GET.get(name, "")) for name in _NAMED_FILTERS if chosen[name]],
            "cluster": listing.clusters.get(chosen["cluster"]),
            "counts": counts,
            "actions": [(name, label) for name, label in LABELS.items() if able and name in suited],
            "rows": rows_of(page.jobs, name_clusters=len(listing.clusters) > 1),
            "columns": [{"name": name, "label": label} for name, label in COLUMNS],
            "query": query.urlencode(),
            "after": page.next,
            "news": commands.news(request.user),
        }

    return live_page(request, "console/jobs.html", context)
