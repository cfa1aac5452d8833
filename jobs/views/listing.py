"""The job list."""

from itertools import chain
from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase, QueryDict, StreamingHttpResponse
from django.urls import reverse
from django.views.decorators.http import require_safe

from jobs.domain.batching import batches
from jobs.domain.states import Phase
from jobs.formats.spreadsheet import csv_lines
from jobs.models import Queue
from jobs.models.job import GROUPINGS, LABELS, SORT_COLUMNS
from jobs.queries import commands
from jobs.queries.export import export_rows
from jobs.queries.listing import MOST_GROUPS, JobFilter
from jobs.views.bulk import BULK_ACTIONS, OPERATOR_BULK_ACTIONS
from jobs.views.errors import error_page
from jobs.views.examples import EXAMPLES
from jobs.views.filter_words import filter_words
from jobs.views.live import live_page, will_poll
from jobs.views.rows import COLUMNS, rows_of
from jobs.web.inputs import served

_LARGEST_FIRST = ("cores", "memory", "walltime", "submitted_at")
# Filters that the toolbar has no control for, and which show as chips.
_CHIPS = (
    "owner",
    "node",
    "name",
    "comment",
    "directory",
    "account",
    "cause",
    "subject",
    "array",
    "stuck",
    "state",
    "native_id",
    "template",
)
_TYPED_BY_STAFF = ("owner", "node")
_WITH_TASKS = ("array", "stuck", "node")
_ALWAYS_COUNTED = (Phase.RUNNING, Phase.WAITING, Phase.HELD)


@require_safe
def job_list(request: HttpRequest) -> HttpResponse:
    listing = JobFilter(request.GET, served(request))
    if listing.errors:
        return _senseless(request, listing)

    def stamp() -> str:
        return f"{listing.own_stamp()}-{commands.news_stamp(request.user)}"

    # On a site some job changes at every sync, and few of those are this user's.
    few = settings.SITE_MODE and not any(listing.cleaned_data[name] for name in _WITH_TASKS)
    listing.hurried = will_poll(request)
    own_stamp = stamp if few and listing.only_own else None
    return live_page(request, "jobs/list.html", lambda: _context(request, listing), own_stamp)


@require_safe
def export(request: HttpRequest) -> HttpResponseBase:
    listing = JobFilter(request.GET, served(request))
    if listing.errors:
        return _senseless(request, listing)
    # Without the byte-order mark, Excel misreads letters outside ASCII.
    lines = chain(["\ufeff"], map("".join, batches(csv_lines(export_rows(listing)))))
    headers = {"Content-Disposition": 'attachment; filename="jobs.csv"'}
    return StreamingHttpResponse(lines, content_type="text/csv; charset=utf-8", headers=headers)


def _senseless(request: HttpRequest, listing: JobFilter) -> HttpResponse:
    field, errors = next(iter(listing.errors.items()))
    return error_page(request, 400, "That filter made no sense", f"{field}: {errors[0]}", reverse("jobs"))


def _context(request: HttpRequest, listing: JobFilter) -> dict[str, Any]:
    chosen, query = listing.cleaned_data, request.GET
    counts = listing.counts_if_quick()
    by_phase = counts.by_phase if counts else {}
    sees_others = any(cluster.standing.sees for cluster in listing.clusters.values())
    applied = [name for name in _CHIPS if chosen[name] or (name in LABELS and name in query)]
    chips = [name for name in applied if not (sees_others and name in _TYPED_BY_STAFF)]
    context: dict[str, Any] = {
        "chosen": chosen,
        "counts": counts,
        "matching": counts and (by_phase[chosen["phase"]] if chosen["phase"] else counts.total),
        "tabs": [
            (phase, by_phase.get(phase), _link(query, phase=phase, attention=None))
            for phase in (*_ALWAYS_COUNTED, *(phase for phase in Phase if phase not in _ALWAYS_COUNTED))
            if by_phase.get(phase) or phase in _ALWAYS_COUNTED or phase == chosen["phase"]
        ],
        "all_link": _link(query, phase=None, attention=None),
        "attention_link": _link(query, phase=None, attention="1"),
        "here_link": _link(query),
        "older_link": _link(query, older="1"),
        "chips": [(filter_words(name, query.get(name, "")), _link(query, **{name: None})) for name in chips],
        "carried": [(name, query[name]) for name in (*chips, "phase", "attention", "sort") if name in query],
        "queues": Queue.objects.filter(cluster__active=True).values_list("name", flat=True).order_by("name").distinct(),
        "groupings": GROUPINGS if sees_others else LABELS,
        "news": commands.news(request.user),
    }
    if counts and chosen["attention"]:
        context["matching"] = counts.attention
    if chosen["group"]:
        groups = listing.groups()
        context["groups"] = [(g, _link(query, group=None, **{chosen["group"]: g.value})) for g in groups[:MOST_GROUPS]]
        context["more_groups"] = len(groups) > MOST_GROUPS
    else:
        page = listing.page()
        can_select = any(c.standing.operator or not c.standing.barred for c in listing.clusters.values())
        context["rows"] = rows_of(page.jobs, name_clusters=len(listing.clusters) > 1, selectable=can_select)
        context["can_select"] = can_select
        context["bulk_actions"] = BULK_ACTIONS
        operates = any(cluster.standing.operator for cluster in listing.clusters.values())
        context["operator_actions"] = OPERATOR_BULK_ACTIONS if operates else ()
        context["columns"] = [_column(query, listing.order, name, label) for name, label in COLUMNS]
        context["next_link"] = page.next and _link(query, after=page.next)
        context["first_link"] = chosen["after"] and _link(query)
    if not (context.get("rows") or context.get("groups")):
        filtered = any(value for name, value in chosen.items() if name not in ("sort", "group", "older", "mine"))
        context["filtered"] = filtered or bool(context["chips"])
        context["examples"] = EXAMPLES
        context["unread"] = not any(cluster.synced_at for cluster in listing.clusters.values())
    return context | {"provisional": listing.provisional}


def _column(query: QueryDict, order: str, name: str, label: str) -> dict[str, Any]:
    if name not in SORT_COLUMNS:
        return {"label": label, "name": name}
    first, second = (f"-{name}", name) if name in _LARGEST_FIRST else (name, f"-{name}")
    sorted_as = {name: "ascending", f"-{name}": "descending"}.get(order)
    return {
        "label": label,
        "name": name,
        "sorted": sorted_as,
        "link": _link(query, sort=second if order == first else first),
    }


def _link(query: QueryDict, **changes: str | None) -> str:
    """This list with other filters, from its first page."""
    kept = {name: query[name] for name in query if name != "after" and (query[name] or name in LABELS)} | changes
    return f"?{urlencode({name: value for name, value in kept.items() if value is not None})}"
