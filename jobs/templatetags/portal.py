"""How states, times and sizes look on a page."""

import shlex
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from html import escape
from importlib.resources import files
from io import BytesIO
from zipfile import ZipFile

from django import template
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from jobs.domain import units
from jobs.domain.inventory import NodeState
from jobs.domain.request import JobRequest, field_label
from jobs.domain.states import Flag, Phase, Source
from jobs.explain.comparison import say_value
from jobs.explain.fit import FitVerdict
from jobs.explain.outlook_words import WAITING_HELPS, WHO_CAN_ACT
from jobs.formats.log_text import Span
from jobs.models import Job, Outcome
from jobs.queries.overview import host_list
from jobs.queries.tasks import Cell

register = template.Library()

register.filter("size", lambda size: units.say_size(size) if size else "")
register.filter("duration", lambda seconds: "" if seconds is None else units.say_duration(seconds))
register.filter("count", lambda number: f"{number:,}" if isinstance(number, int) else "…")
register.filter("plural", units.plural)
register.filter("field_label", field_label)
register.filter("waiting_helps", lambda helps: WAITING_HELPS[helps])
register.filter("who_can_act", lambda who: WHO_CAN_ACT[who])
register.filter("hosts", lambda names: host_list(list(names)))
register.filter("percent_of", lambda part, whole: f"{100 * part / (whole or 1):.2f}")
register.filter("tone", lambda told: "warn" if told.waiting_helps is False else "calm")
register.filter("typed_value", lambda job, name: say_value(name, getattr(job.info.effective, name)))
register.filter("spaced", lambda text: str(text).replace("_", " "))

# The stylesheet gives each its colour, by the same name.
_PHASE_ICONS = {
    Phase.WAITING: "clock",
    Phase.HELD: "hand",
    Phase.RUNNING: "play",
    Phase.SUSPENDED: "pause",
    Phase.FINISHED: "check",
    Phase.FAILED: "x",
    Phase.CANCELLED: "ban",
    Phase.UNKNOWN: "circle-question-mark",
}
_NODE_STATES = {
    NodeState.UP: (Phase.FINISHED, "In service"),
    NodeState.ASLEEP: (Phase.WAITING, "Starts on demand"),
    NodeState.DRAINING: (Phase.HELD, "Takes no new jobs"),
    NodeState.DOWN: (Phase.FAILED, "Down"),
}
_FIT_WORDS = {
    FitVerdict.FITS_NOW: "Fits now",
    FitVerdict.NOT_NOW: "Not now",
    FitVerdict.NEVER: "Never",
    FitVerdict.NONE_NOW: "None now",
    FitVerdict.CANNOT_TELL: "Cannot tell",
}
_SCRIPT_SHOWN = 100_000
_MOST_CELLS = 240
_SPANS = ((units.DAY, "day"), (units.HOUR, "hour"))
_BY = {Source.OWNER: "you", Source.ADMIN: "an admin", Source.POLICY: "a site rule"}
_UNDER_WAY = {
    "submit": "Submitting",
    "hold": "Holding",
    "release": "Releasing",
    "suspend": "Suspending",
    "resume": "Resuming",
    "cancel": "Cancelling",
    "requeue": "Requeueing",
    "stop_and_hold": "Stopping",
    "change": "Changing",
    "fix": "Fixing",
    "sweep": "Submitting",
    "rerun": "Submitting",
}
register.filter("fit_words", lambda verdict: _FIT_WORDS[verdict])
register.filter("under_way", lambda action: _UNDER_WAY[action])


@cache
def _icons() -> ZipFile:
    """Lucide's own tag opens this anew for each icon, which would make a process's first pages ten times as slow."""
    return ZipFile(BytesIO(files("lucide").joinpath("lucide.zip").read_bytes()))


@register.simple_tag
@cache
def icon(name: str) -> SafeString:
    svg = " ".join(_icons().read(f"{name}.svg").decode().split())
    sized = 'class="icon" aria-hidden="true" width="16" height="16"'
    return mark_safe(f"<svg {sized} {svg[svg.index('viewBox') :]}")


@register.simple_tag
@cache
def phase_badge(phase: str, words: str = "") -> SafeString:
    return format_html(
        '<span class="state {}">{}{}</span>', phase, icon(_PHASE_ICONS[Phase(phase)]), words or phase.capitalize()
    )


@register.simple_tag
def node_badge(state: NodeState) -> SafeString:
    return phase_badge(*_NODE_STATES[state])


def busy_badge(action: str) -> SafeString:
    return format_html('<span class="state busy" data-busy>{}{}…</span>', icon("loader"), _UNDER_WAY[action])


@register.simple_tag
def node_cells(names: Sequence[str]) -> SafeString:
    return SafeString("".join(f'<i title="{escape(name)}"></i>' for name in names[:_MOST_CELLS]))


@register.simple_tag
def log_spans(spans: Sequence[Span]) -> SafeString:
    # The line break is for the parser, which drops one after <pre>.
    marked = (
        f'<span class="{span.style}">{escape(span.text)}</span>' if span.style else escape(span.text) for span in spans
    )
    return mark_safe("\n" + "".join(marked))


@register.simple_tag
def task_cells(cells: Sequence[Cell]) -> SafeString:
    base = reverse("jobs")
    return mark_safe(
        "".join(
            f'<a class="{cell.phase}" href="{base}{cell.job_id}/" title="{cell.label}: {cell.phase}"></a>'
            if cell.job_id
            else f'<i class="{cell.phase}" title="{cell.label}: {cell.phase}"></i>'
            for cell in cells
        )
    )


@register.filter
def program(request: JobRequest) -> str:
    if script := request.script:
        return script[:_SCRIPT_SHOWN] + "\n[The rest is left out here.]" * (len(script) > _SCRIPT_SHOWN)
    return shlex.join([request.command, *request.args]) if request.command else ""


register.filter("shell_words", shlex.join)


@register.filter
def by_phase(counts: Mapping[Phase, int]) -> str:
    return ", ".join(f"{count:,} {phase}" for phase, count in counts.items())


@register.filter
def tally(counts: Mapping[Outcome, int]) -> str:
    if sum(counts.values()) == 1:
        return next(iter(counts)).label.lower()
    return ", ".join(f"{count:,} {outcome.label.lower()}" for outcome, count in counts.items())


@register.filter
def state_words(job: Job) -> str:
    """“Held by you”, “Suspended by the system”."""
    status = job.status
    words = job.phase.capitalize()
    if not (status.held or status.suspended) or status.source is Source.JOB_ERROR:
        return words
    system = status.flags & (Flag.SYSTEM_HOLD if status.held else Flag.SYSTEM_SUSPEND)
    by = (status.source and _BY.get(status.source)) or ("the system" if system else None)
    return f"{words} by {'its owner' if by == 'you' and not job.mine else by}" if by else words


@register.filter
def elapsed(job: Job) -> int | None:
    if not job.started_at or job.state == "Pending":
        return None
    return max(int(((job.ended_at or timezone.now()) - job.started_at).total_seconds()), 0)


@register.filter
def when(moment: datetime | None) -> str:
    """Relative, with the exact time to hand."""
    if moment is None:
        return ""
    seconds = (timezone.now() - moment).total_seconds()
    unit, noun = next((pair for pair in _SPANS if abs(seconds) >= 1.5 * pair[0]), (units.MINUTE, ""))
    span = units.plural(round(abs(seconds) / unit), noun) if noun else f"{round(abs(seconds) / unit)} min"
    relative = "just now" if abs(seconds) < units.MINUTE else f"{span} ago" if seconds > 0 else f"in {span}"
    return SafeString(f'<time datetime="{moment.isoformat()}" title="{exact(moment)}">{relative}</time>')


@register.filter
def exact(moment: datetime | None) -> str:
    if moment is None:
        return ""
    local = timezone.localtime(moment)
    return f"{local:%a} {local.day} {local:%b %Y, %H:%M:%S %Z}"


@register.simple_tag
def phase_bar(counts: Mapping[Phase, int]) -> SafeString:
    total, left, parts = sum(counts.values()) or 1, 0.0, ""
    for phase, count in counts.items():
        parts += f'<rect class="{Phase(phase)}" x="{left:.3f}%" width="{100 * count / total:.3f}%" height="100%"/>'
        left += 100 * count / total
    return SafeString(f'<svg class="bar" role="img" aria-label="{by_phase(counts)}">{parts}</svg>')
