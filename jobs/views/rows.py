"""A job as one line of a table. It is written here, as a template takes ten times as long over fifty rows."""

from collections.abc import Sequence
from html import escape

from django.urls import reverse
from django.utils.safestring import SafeString

from jobs.domain.states import Phase
from jobs.domain.units import MINUTE, plural, say_duration_briefly, say_size
from jobs.models import Job
from jobs.queries import commands
from jobs.queries.explanations import reason_of
from jobs.templatetags import portal

COLUMNS = (
    ("name", "Job"),
    ("phase", "State"),
    ("reason", "Why"),
    ("queue", "Queue"),
    ("cores", "Cores"),
    ("memory", "Memory"),
    ("walltime", "Time"),
    ("submitted_at", "Submitted"),
)


def rows_of(jobs: Sequence[Job], *, name_clusters: bool = False, selectable: bool = False) -> list[SafeString]:
    busy, base = commands.under_way(jobs), reverse("jobs")
    return [_row(job, base, busy.get(job.pk), name_clusters, selectable) for job in jobs]


def _row(job: Job, base: str, under_way: str | None, name_cluster: bool, selectable: bool) -> SafeString:
    words, why = portal.state_words(job), _reason(job)
    texts = (job.native_id, job.full_name or "(no name)", job.note if why == words else why, job.queue)
    native_id, name, reason, queue = map(escape, texts)
    tags = "".join(f' <span class="tag">{escape(tag)}</span>' for tag in _tags(job, name_cluster))
    state = portal.busy_badge(under_way) if under_way else portal.phase_badge(job.phase, words)
    tick = f'<input type="checkbox" id="tick-{job.pk}" name="job" value="{job.pk}:{job.seen}" '
    tick = f'{tick}aria-label="Tick job {native_id}">' if job.live else ""
    return SafeString(
        f'<tr class="{_tone(job)}">'
        + (f'<td class="tick">{tick}</td>' if selectable else "")
        + f'<td class="id" title="{native_id}">{native_id}</td>'
        f'<td class="name"><a id="job-{job.pk}" href="{base}{job.pk}/" title="{name}">{name}</a>{tags}</td>'
        f'<td class="phase">{state}</td>'
        f'<td class="reason" title="{reason}">{portal.phase_bar(job.array.counts) if job.array else ""}{reason}</td>'
        f'<td class="queue">{queue}</td>'
        f'<td class="cores">{_processors(job)}</td>'
        f'<td class="memory">{say_size(job.memory) if job.memory else ""}</td>'
        f'<td class="walltime">{_time(job)}</td>'
        f'<td class="submitted_at">{portal.when(job.submitted_at)}</td></tr>\n'
    )


def _tone(job: Job) -> str:
    trouble = "" if not job.attention else "broken" if job.phase == Phase.FAILED else "stuck"
    return trouble if job.live else f"ended {trouble}"


def _tags(job: Job, name_cluster: bool) -> list[str]:
    tags = [job.cluster.name] if name_cluster else []
    if not job.mine:
        tags.append(job.owner)
    if job.array:
        tags.append(plural(job.array.size, "task"))
    return [*tags, "changed by the site"] if job.rewritten else tags


def _reason(job: Job) -> str:
    if job.array and len(job.array.counts) > 1:
        return portal.by_phase(job.array.counts)
    if steps := job.info.progress:
        return f"{steps.done:,} of {plural(steps.total, 'step')} done, {steps.failed:,} failed"
    return reason_of(job) or (f"On {job.info.machines}" if job.phase == Phase.RUNNING and job.info.machines else "")


def _processors(job: Job) -> str:
    gpus = job.info.effective.gpus
    cores = f"{job.cores:,}" if job.cores else ""
    return f'{cores} <span class="tag">+ {plural(gpus, "GPU")}</span>' if gpus else cores


def _time(job: Job) -> str:
    ran = None if job.array else portal.elapsed(job)
    limit = say_duration_briefly(job.walltime) if job.walltime and job.live else ""
    if ran is None:
        return limit
    if not job.live or job.started_at is None:
        return say_duration_briefly(ran)
    so_far = say_duration_briefly(ran - ran % MINUTE or ran)
    return f'<span data-since="{job.started_at.isoformat()}">{so_far}</span>' + (f" / {limit}" if limit else "")
