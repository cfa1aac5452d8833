"""A site's pages, clicks and open tabs, over HTTP."""

import itertools
import random
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from zoneinfo import available_timezones

from benchmarks.browser import Browser
from benchmarks.measure import milliseconds, p95, percentile, report
from jobs.models import Cluster, Command, Job
from jobs.services import statistics as console_figures
from jobs.views.live import SITE_POLL_EVERY

EVERYONES = (
    *("/jobs/", "/jobs/?phase=held", "/jobs/?sort=name", "/jobs/?sort=-memory&queue=long", "/jobs/?owner=user7"),
    *("/jobs/?q=step-17", "/jobs/?q=nothing", "/jobs/?group=name", "/jobs/?group=directory", "/jobs/?older=1"),
    *("/jobs/?group=owner", "/jobs/?node=n17", "/jobs/?node=n17&older=1"),
    *("/api/v1/jobs", "/console/", "/clusters/1/"),
)
OWN = ("/jobs/", "/jobs/?q=step&sort=name", "/jobs/?older=1&q=nothing", "/attention/", "/jobs/new/")
# One round for all sizes, or a larger queue would be served a smaller one's counts.
_ZONES = itertools.cycle(sorted(available_timezones()))


def pages(port: int, bare: float) -> None:
    operator, user = Browser(port, "olga", "operator"), Browser(port, "user7")
    console_figures.record(Cluster.objects.get())
    job = Job.objects.filter(owner="user7", in_queue=True).latest("pk").get_absolute_url()

    def as_a_newcomer() -> None:
        """Counts are remembered for each time zone."""
        operator.zone = user.zone = next(_ZONES)

    for who, browser, paths in (("operator", operator, EVERYONES), ("user", user, (*OWN, job))):
        for path in paths:
            for _ in range(4):  # each process loads its templates and the nodes once
                browser.connection.close()
                browser.get(path)
            report(f"p95 {who} {path}", p95(lambda: browser.get(path), before=as_a_newcomer), bare)  # noqa: B023
    for path in ("/jobs/", "/jobs/?older=1"):
        counted = p95(lambda: operator.poll(path, "provisional"), 20, as_a_newcomer)  # noqa: B023
        report(f"p95 the counts that follow for operator {path}", counted, bare)
    version = [""]

    def catch_up() -> None:
        version[0] = user.poll("/jobs/", version[0]).headers["X-Version"]

    report("p95 a poll that finds nothing new", p95(lambda: user.poll("/jobs/", version[0]), 200, catch_up))


def clicks(port: int, bare_commands: Callable[[str, str], object], label: str) -> None:
    alice = Browser(port, "alice")
    job = Job.objects.filter(owner="alice", phase="waiting").latest("pk")
    steps = itertools.cycle((("hold", "Held by you"), ("release", "Waiting")))

    def click() -> None:
        action, words = next(steps)
        alice.post(f"{job.get_absolute_url()}{action}/")
        while alice.get(job.get_absolute_url()) and f'data-title="{words}' not in alice.text:
            time.sleep(0.05)

    bare = p95(lambda: bare_commands(next(steps)[0], job.native_id), 39)
    report(f"p95 click to confirmed page{label}", p95(click, 39), bare)


def bulk(port: int, jobs: Sequence[Job], bare_command: Callable[[str, Sequence[str]], object]) -> None:
    operator, ids = Browser(port, "olga", "operator"), [job.native_id for job in jobs]
    bare = {action: milliseconds(lambda: bare_command(action, ids)) for action in ("hold", "release")}  # noqa: B023

    def send(action: str) -> None:
        selection = " ".join(f"{job.pk}:" for job in jobs)
        operator.post("/jobs/bulk/", action=action, job=selection, confirmed="1", reason="A benchmark")
        while Command.objects.latest("pk").open:
            time.sleep(0.1)
        if (tally := Command.objects.latest("pk").tally()) != {"done": len(jobs)}:
            raise RuntimeError(tally, Command.objects.latest("pk").items.exclude(outcome="done").first().message)

    for action, baseline in bare.items():
        report(f"{action} {len(jobs):,} jobs", milliseconds(lambda: send(action)), baseline)  # noqa: B023


def tabs(port: int, users: Sequence[str], scheduler_calls: Callable[[], int], change: Callable[[], object]) -> None:
    """Users open their lists over one minute. Two are measured, then two more in which `change` comes every 30 s."""
    polls: list[tuple[float, float]] = []  # when, and how long
    delays: list[float] = []
    errors: list[Exception] = []

    def keep_open(browser: Browser) -> None:
        time.sleep(random.uniform(0, 55))
        version, put_off_at = "", None
        while (began := time.monotonic()) < start + 240:
            try:
                answered = browser.poll("/jobs/", version).headers["X-Version"]
                if answered and put_off_at:
                    delays.append(1000 * (began - put_off_at))
                version, put_off_at = answered or version, None if answered else put_off_at or began
            except (OSError, RuntimeError) as error:
                errors.append(error)
            polls.append((began - start, 1000 * (time.monotonic() - began)))
            time.sleep(SITE_POLL_EVERY / 1000)
        if put_off_at:
            delays.append(1000 * (began - put_off_at))

    def calls_in_two_minutes() -> int:
        before = scheduler_calls()
        time.sleep(120)
        return scheduler_calls() - before

    browsers = [Browser(port, name) for name in users]
    idle, start = calls_in_two_minutes(), time.monotonic() + 60
    with ThreadPoolExecutor(len(browsers)) as pool:
        kept_open = [pool.submit(keep_open, browser) for browser in browsers]
        time.sleep(start - time.monotonic())
        busy = calls_in_two_minutes()
        while time.monotonic() < start + 240:
            change()
            time.sleep(30)
    for tab in kept_open:
        tab.result()
    for label, first in (("no job changing", 0), ("jobs changing", 120)):
        times = [taken for began, taken in polls if first <= began < first + 120]
        report(f"p95 of {len(times):,} polls by {len(users)} tabs, {label}", percentile(times))
        report("... their median", statistics.median(times))
    if len(delays) > 1:
        report(f"p95 delay of the {len(delays):,} redraws that were put off", percentile(delays))
    print(f"  {len(errors)} errors; scheduler calls: {busy}, and {idle} in two minutes with no tab")
