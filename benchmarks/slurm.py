"""A site on real Slurm."""

import itertools
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from benchmarks import slurm_load, syncing
from benchmarks.measure import heading, median, milliseconds, p95, report
from benchmarks.setup import Size, site_mode
from jobs.schedulers.slurm import framing, queue
from tests.cluster import Cluster as TestCluster
from tests.site.centre import Centre, allow_sudo

USERS = ["alice", *(f"user{number}" for number in range(1, 500))]
NODES = 10_000
_FOR_SLURMRESTD = 20_000


def main(size: Size) -> None:
    with TestCluster("benchmark", "slurm") as slurm, site_mode(slurm) as centre:
        from jobs.models import Cluster

        slurm_load.add_users(slurm, USERS[1:])
        slurm.run("root", "sacctmgr", "-Qi", "add", "user", ",".join(USERS[1:]), "Account=physics")
        slurm_load.prepare(slurm, NODES)
        allow_sudo(slurm)
        Cluster.objects.create(
            name="lab", scheduler="slurm", connection="slurm", operator_actions=True, act_as_users=True
        )
        centre.start("web", "--bind", f"127.0.0.1:{centre.port}", "--processes", "2", port=centre.port)
        loaded = 0
        for jobs in sorted({size.jobs // 10, _FOR_SLURMRESTD, size.jobs}):
            seconds = milliseconds(lambda: slurm_load.load(slurm, jobs - loaded, USERS)) / 1000  # noqa: B023
            loaded = jobs
            heading(
                f"{jobs:,} jobs of {len(USERS)} users in real Slurm with {NODES:,} nodes; loaded in {seconds:.0f} s"
            )
            if jobs != _FOR_SLURMRESTD or jobs == size.jobs:
                _mirror(slurm, centre, jobs, size.history * jobs // size.jobs)
            if jobs == _FOR_SLURMRESTD:
                _beside_slurmrestd(slurm, centre)
        _in_use(slurm, centre, size.jobs)


def _squeue(slurm: TestCluster, *filters: str) -> None:
    argv = queue.argv(queue.cells_for((24, 11)), framing.new_mark(), "--states=all", *filters)
    slurm.run("portal", "env", "SLURM_TIME_FORMAT=%s", *argv, text=False)


def _mirror(slurm: TestCluster, centre: Centre, jobs: int, history: int) -> None:
    from django.db import connection

    from benchmarks import site_pages
    from benchmarks.history import add_history
    from jobs.models import Cluster, Job

    connection.cursor().execute("TRUNCATE jobs_job CASCADE")
    Cluster.objects.update(inventory_at=None)
    bare = median(lambda: _squeue(slurm))
    syncing.first_sync(bare)
    add_history(history)
    print(f"  with {history:,} generated jobs of history:")
    ids = ",".join(Job.objects.filter(phase="waiting").values_list("native_id", flat=True)[: jobs // 100])
    verbs = itertools.cycle(("uhold", "release"))
    syncing.later_syncs(Cluster.objects.get(), lambda: slurm.run("portal", "scontrol", next(verbs), ids), bare)
    site_pages.pages(centre.port, bare)


def _beside_slurmrestd(slurm: TestCluster, centre: Centre) -> None:
    from benchmarks.browser import Browser
    from jobs.models import Cluster

    def ask() -> None:
        request = "GET /slurm/v0.0.41/jobs HTTP/1.1\r\nAccept: application/json\r\nConnection: close\r\n\r\n"
        # Given no address, it answers one request on its input, for the owner of that pipe.
        security = "SLURMRESTD_SECURITY=disable_unshare_sysv,disable_unshare_files"
        pipeline = f"cat | {security} /usr/sbin/slurmrestd -a rest_auth/local | cat"
        reply = slurm.run("portal", "sh", "-c", pipeline, input=request.encode(), text=False)
        if reply.stdout.count(b'"job_id"') < _FOR_SLURMRESTD:
            raise RuntimeError(reply.stdout[:300] + reply.stderr[-300:])

    syncing.sync_once(Cluster.objects.get())
    operator = Browser(centre.port, "olga", "operator")
    report("p95 operator /jobs/, beside slurmrestd's job list", p95(lambda: operator.get("/jobs/")), milliseconds(ask))


def _in_use(slurm: TestCluster, centre: Centre, jobs: int) -> None:
    from benchmarks import site_pages
    from jobs.models import Job

    def bare_click(action: str, native_id: str) -> None:
        _squeue(slurm, f"--jobs={native_id}")
        slurm.run("alice", "scontrol", {"hold": "uhold"}.get(action, action), native_id)
        _squeue(slurm, f"--jobs={native_id}")

    def bare_bulk(action: str, ids: Sequence[str]) -> None:
        slurm.run("portal", "scontrol", action, ",".join(ids))

    def calls() -> int:
        counts = re.findall(r"REQUEST_(?!STATS)\w+ +\( *\d+\) count:(\d+)", slurm.run("root", "sdiag").stdout)
        return sum(map(int, counts))

    heading(f"The same {jobs:,} jobs, with a worker")
    centre.start("worker")
    site_pages.clicks(centre.port, bare_click, "")
    with _syncing_without_pause():
        site_pages.clicks(centre.port, bare_click, ", during syncs")
    site_pages.bulk(centre.port, list(Job.objects.filter(phase="waiting").only("native_id")[:10_000]), bare_bulk)
    centre.start("beat")
    # 1% of every user's jobs, so that every tab must be drawn again.
    some = list(Job.objects.filter(phase="waiting").order_by("pk").values_list("native_id", flat=True))[::100]
    verbs = itertools.cycle(("hold", "release"))
    site_pages.tabs(centre.port, USERS, calls, lambda: bare_bulk(next(verbs), some))
    if "Traceback" in centre.log():
        raise RuntimeError(centre.log()[-5000:])


@contextmanager
def _syncing_without_pause() -> Iterator[None]:
    from jobs.models import Cluster
    from jobs.services import dispatch

    done = threading.Event()

    def keep_asking() -> None:
        while not done.wait(0.2):
            Cluster.objects.update(attempted_at=None)
            dispatch.later("tick")

    threading.Thread(target=keep_asking).start()
    try:
        yield
    finally:
        done.set()
