"""The samples of the last days, as lines in a box of 1000 by 100."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from jobs.domain.units import DAY, HOUR, say_duration_briefly
from jobs.models.job import moment
from jobs.models.statistics import DAYS_KEPT, SAMPLE_SECONDS, Census, LoadSample

_SHORTEST_SPAN = 6 * HOUR
# A longer silence is drawn as a gap: nothing is known of it.
_GAP = 3 * SAMPLE_SECONDS
_PERCENT = "{:.0f}%".format
# By column: the title, how to say a value, and the top of the scale unless that is the peak.
_CHARTS: dict[str, tuple[str, Callable[[float], str], int | None]] = {
    "waiting": ("Jobs waiting", "{:,.0f}".format, None),
    "median_wait": ("Median wait to start", say_duration_briefly, None),
    "cores": ("Cores in use", _PERCENT, 100),
    "memory": ("Memory in use", _PERCENT, 100),
    "gpus": ("GPUs in use", _PERCENT, 100),
}


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    path: str
    latest: str  # empty if there is no fresh sample
    peak: str
    since: datetime | None


def charts(census: Census, now: datetime) -> list[Chart]:
    """Each line ends with the latest count, which may be ten minutes newer than the last sample."""
    end = int(now.timestamp())
    kept = LoadSample.objects.filter(cluster=census.pk, at__range=(end - DAYS_KEPT * DAY, end))
    rows = list(kept.order_by("at").values_list("at", *_CHARTS))
    if census.counted_at:
        latest = {"waiting": census.counts.waiting, **census.machines.percents}
        rows.append((min(int(census.counted_at.timestamp()), end), *map(latest.get, _CHARTS)))
    start = min(rows[0][0] if rows else end, end - _SHORTEST_SPAN)
    drawn = []
    for column, (title, say, top) in enumerate(_CHARTS.values(), 1):
        if points := [(row[0], row[column]) for row in rows if row[column] is not None]:
            peak = max(value for _, value in points)
            path = _path(points, start, end, top or peak or 1)
            last = say(points[-1][1]) if end - points[-1][0] <= _GAP else ""
            drawn.append(Chart(title, path, last, say(peak), moment(start)))
    return drawn


def _path(points: Sequence[tuple[int, float]], start: int, end: int, top: float) -> str:
    steps, before = [], 0
    for at, value in points:
        place = f"{1000 * (at - start) // (end - start)} {round(100 - 100 * value / top)}"
        # A stroke of no length shows a lone sample as a dot.
        steps.append(f"M{place}h0" if at - before > _GAP else f"L{place}")
        before = at
    return "".join(steps)
