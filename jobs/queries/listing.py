"""The job list: filtered, sorted and paged by keyset in SQL, for the page and the API alike."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property
from time import monotonic
from typing import Any

import msgspec
from django import forms
from django.core.cache import cache
from django.db.models import Count, Func, IntegerField, Max, Q, Window
from django.utils import timezone

from jobs.domain.causes import Cause
from jobs.domain.states import Phase, State
from jobs.explain.hosts import MOST_NAMED, most_names, short_names
from jobs.models import Cluster, Job
from jobs.models.fields import choices
from jobs.models.job import GROUPINGS, LABELS, RECENT, SORT_COLUMNS, JobQuerySet

PAGE_SIZE = 50
_LARGEST_PAGE = 900
MOST_GROUPS = 200
DEFAULT_SORT = "-submitted_at"

_EXACT = ("cluster", "owner", "queue", "account", "cause", "subject", "state", "native_id", "template", *LABELS)
_MANY = 5000
_KEPT_LONGER = 5  # seconds
_REST_FACTOR = 20
_LARGEST_ID = 2**63 - 1


@dataclass(frozen=True, slots=True)
class Page:
    jobs: list[Job]
    next: str | None


@dataclass(frozen=True, slots=True)
class Counts:
    by_phase: Mapping[Phase, int]
    attention: int

    @property
    def total(self) -> int:
        return sum(self.by_phase.values())


@dataclass(frozen=True, slots=True)
class Group:
    value: str
    by_phase: Mapping[Phase, int]

    @property
    def total(self) -> int:
        return sum(self.by_phase.values())


class _SumOfCounts(Func):
    """Django's Sum refuses an aggregate, though over a window SQL allows it."""

    template = "SUM(COUNT(*))"
    window_compatible = True
    output_field = IntegerField()


def _text() -> forms.CharField:
    return forms.CharField(required=False, strip=False, max_length=4096)


def _start_of(day: date) -> datetime:
    """In the viewer's zone."""
    return timezone.make_aware(datetime.combine(min(max(day, date(1970, 1, 1)), date(9000, 1, 1)), time.min))


class JobFilter(forms.Form):
    """Read from a query string. An empty `name`, `comment` or `directory` means jobs that have none."""

    q = forms.CharField(required=False, max_length=200, label="Search")
    phase = forms.ChoiceField(required=False, choices=choices(Phase), label="State")
    state = forms.ChoiceField(required=False, choices=choices(State))
    attention = forms.BooleanField(required=False)
    cause = forms.ChoiceField(required=False, choices=choices(Cause))
    cluster = forms.IntegerField(required=False, min_value=1, max_value=_LARGEST_ID)
    array = forms.IntegerField(required=False, min_value=1, max_value=_LARGEST_ID)
    template = forms.IntegerField(required=False, min_value=1, max_value=_LARGEST_ID)
    since, until = forms.DateField(required=False), forms.DateField(required=False)
    stuck = forms.BooleanField(required=False)  # the tasks of arrays too
    mine = forms.BooleanField(required=False)
    older = forms.BooleanField(required=False)
    owner, queue, account, subject, native_id, name, comment, directory = (_text() for _ in range(8))
    node = forms.CharField(required=False, max_length=4096)
    group = forms.ChoiceField(required=False, choices=[(name, name) for name in GROUPINGS])
    sort = forms.ChoiceField(required=False, choices=[(d + c, d + c) for c in SORT_COLUMNS for d in ("", "-")])
    after = forms.CharField(required=False, max_length=8192)

    def __init__(self, data: Mapping[str, Any], clusters: Mapping[int, Cluster]) -> None:
        super().__init__(data)
        self.clusters = clusters
        self.provisional = False
        self.hurried = False  # the page will ask again at once, so an old count will do

    def clean_after(self) -> tuple[Any, int] | None:
        if not (cursor := self.cleaned_data["after"]):
            return None
        kind = {"submitted_at": datetime, "name": str, "phase": str, "queue": str}.get(self._sort_column, int)
        try:
            value, pk = msgspec.json.decode(base64.urlsafe_b64decode(cursor), type=tuple[kind, int])  # type: ignore[valid-type]
        except ValueError:
            raise forms.ValidationError("This is not a place in this list.") from None
        return value, pk

    def clean_node(self) -> list[str]:
        if most_names(hosts := self.cleaned_data["node"].replace(" ", "")) > MOST_NAMED:
            raise forms.ValidationError(f"Name at most {MOST_NAMED} nodes.")
        return short_names(hosts) if hosts else []

    @property
    def order(self) -> str:
        return self.cleaned_data.get("sort") or ("task_id" if self.cleaned_data.get("array") else DEFAULT_SORT)

    def matching(self, *, any_phase: bool = False) -> JobQuerySet:
        data = self.cleaned_data
        jobs = Job.objects.visible(self.clusters, own=data["mine"])
        if data["array"]:
            jobs = jobs.filter(parent=data["array"])
        elif data["stuck"]:
            jobs = jobs.filter(stuck=True)
        elif data["node"]:  # tasks run on nodes, and their array does not
            jobs = jobs if data["older"] else jobs.filter(Q(ended_at=None) | Q(ended_at__gt=timezone.now() - RECENT))
        else:
            jobs = jobs.filter(parent=None) if data["older"] else jobs.filter(recent=True)
        if data["node"]:
            jobs = jobs.filter(Q(*(("nodes__contains", f" {name} ") for name in data["node"]), _connector=Q.OR))
            jobs = jobs.filter(nodes__gt="")  # the condition of its index
        jobs = jobs.filter(**{n: data[n] for n in _EXACT if data[n] or (n in LABELS and n in self.data)})
        if data["since"]:
            jobs = jobs.filter(submitted_at__gte=_start_of(data["since"]))
        if data["until"]:
            jobs = jobs.filter(submitted_at__lt=_start_of(data["until"]) + timedelta(days=1))
        for word in data["q"].split()[:10]:
            jobs = jobs.filter(search__contains=word.lower())
        if data["phase"] and not any_phase:
            jobs = jobs.filter(phase=data["phase"])
        return jobs.filter(attention=True) if data["attention"] and not any_phase else jobs

    def page(self, size: int = PAGE_SIZE) -> Page:
        column, falling = self._sort_column, self.order.startswith("-")
        jobs = self.matching().order_by(self.order, "-pk" if falling else "pk")
        if after := self.cleaned_data["after"]:
            past = "lt" if falling else "gt"
            jobs = jobs.filter(**{f"{column}__{past}e": after[0]})
            jobs = jobs.filter(Q(**{f"{column}__{past}": after[0]}) | Q(**{f"pk__{past}": after[1]}))
        # Ids first: an index holds all that is needed to find them, and only one page of wide rows is read.
        pks = list(jobs.values_list("pk", flat=True)[: size + 1])
        found = Job.objects.in_bulk(pks[:size])
        rows = [found[pk] for pk in pks[:size]]
        for job in rows:
            job.cluster = self.clusters[job.cluster_id]
        if len(pks) <= size:
            return Page(rows, None)
        place = msgspec.json.encode((getattr(rows[-1], column), rows[-1].pk))
        return Page(rows, base64.urlsafe_b64encode(place).decode())

    def every_job(self) -> Iterator[Job]:
        self.cleaned_data["after"] = None
        while True:
            page = self.page(_LARGEST_PAGE)
            yield from page.jobs
            if not page.next:
                return
            self.cleaned_data["after"] = (getattr(page.jobs[-1], self._sort_column), page.jobs[-1].pk)

    def counts(self) -> Counts:
        """Of what matches but for the state, so that each count says what choosing that state would show."""
        return self._remembered(self._count, self._counts_key)

    def counts_if_quick(self) -> Counts | None:
        """In a hurry, rows do not wait for a count of everyone's jobs."""
        if self.hurried and not self.only_own and not self.cleaned_data["owner"] and self._counts_key not in cache:
            self.provisional = True
            return None
        return self.counts()

    @property
    def only_own(self) -> bool:
        return self.cleaned_data["mine"] or not any(cluster.standing.sees for cluster in self.clusters.values())

    def _count(self) -> Counts:
        rows = self.matching(any_phase=True).values_list("phase", "attention").annotate(number=Count("*"))
        by_phase, attention = dict.fromkeys(Phase, 0), 0
        for phase, needs_attention, number in rows:
            by_phase[Phase(phase)] += number
            attention += number * needs_attention
        return Counts(by_phase, attention)

    def groups(self) -> list[Group]:
        """The largest first."""
        column = self.cleaned_data["group"]

        def group() -> list[Group]:
            by_phase = self.matching().values_list(column, "phase").annotate(number=Count("*"))
            largest = by_phase.alias(size=Window(_SumOfCounts(), partition_by=column)).order_by("-size", column)
            found: dict[str, dict[str, int]] = defaultdict(dict)
            for value, phase, number in largest[: (MOST_GROUPS + 1) * len(Phase)]:
                found[value][phase] = number
            groups = [Group(value, {p: numbers[p] for p in Phase if p in numbers}) for value, numbers in found.items()]
            return groups[: MOST_GROUPS + 1]

        return self._remembered(group, self._key("groups"))

    @property
    def _sort_column(self) -> str:
        return self.order.removeprefix("-")

    def own_stamp(self) -> str:
        """Differs once one of the viewer's recent jobs has been written or has aged, or a cluster's health differs."""
        own = Job.objects.visible(self.clusters, own=True).filter(recent=True)
        written = list(own.values_list("cluster").annotate(Max("changed"), jobs=Count("*")).order_by("cluster"))
        health = [
            (c.stale, not c.synced_at, c.problem, c.warning, c.standing, c.wording) for c in self.clusters.values()
        ]
        return _digest(written, health)[:16]

    @cached_property
    def _counts_key(self) -> str:
        return self._key("counts", "phase", "attention", "group")

    def _key(self, what: str, *ignored: str) -> str:
        filters = {k: v for k, v in self.data.items() if k in self.fields and k not in (*ignored, "sort", "after")}
        viewer = [(pk, cluster.standing) for pk, cluster in self.clusters.items()]
        return _digest(what, sorted(filters.items()), viewer, timezone.get_current_timezone_name())

    def _remembered[T](self, count: Callable[[], T], key: str) -> T:
        """Until any job changes. A count of very many is kept a little longer, and is `provisional`."""
        revisions, began = [cluster.revision for cluster in self.clusters.values()], monotonic()
        counted_at, good_until, value = cache.get(key, (None, 0, None))
        if counted_at != revisions and good_until and (self.hurried or began < good_until):
            self.provisional = True
        elif counted_at != revisions:
            value = count()
            rest = max(_KEPT_LONGER, _REST_FACTOR * (monotonic() - began))
            cache.set(key, (revisions, monotonic() + rest if _size(value) > _MANY else 0, value))
        found: T = value
        return found


def _size(counted: Any) -> int:
    return counted.total if isinstance(counted, Counts) else sum(group.total for group in counted)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
