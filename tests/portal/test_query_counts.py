"""No page's number of queries may grow with the queue. The routes' table is complete, so this covers a new page too."""

from django.core.cache import cache
from django.db import connection
from django.test.utils import CaptureQueriesContext

from jobs.domain.causes import Cause, Diagnosis
from jobs.domain.info import TaskGroup
from jobs.domain.request import Dependency
from jobs.domain.units import DAY
from jobs.models.policy import Policy
from jobs.queries.dependencies import dependency_chain
from tests.portal.routes import ROUTES, visit
from tests.portal.scheduler import FAILED, HELD, RUNNING, WAITING

PAGES = [route for route, *_ in ROUTES if route.startswith("GET ")]
MOST_QUERIES = 25


def add_one_of_everything(site, scheduler, planted, number):
    site.log_in("alice")
    site.command("jobs", {"command": "true", "name": f"sent-{number}"})
    site.post("templates", {"name": f"template-{number}", "request": {"command": "true"}})
    Policy.objects.create(cluster=site.cluster, name=f"policy-{number}", text="HOLD = false")
    for owner in ("alice", f"user{number}"):
        for status in (WAITING, RUNNING, HELD):
            scheduler.add(status, owner=owner, request={"name": f"job-{number}"})
        scheduler.add(FAILED, owner=owner, exit_code=1)
        scheduler.add(owner=owner, request={"walltime": (3 + number) * DAY}, diagnosis=Diagnosis(Cause.PRIORITY))
        waits = {"request": {"depends_on": (Dependency("1"),)}, "diagnosis": Diagnosis(Cause.DEPENDENCY_WAITING)}
        scheduler.add(owner=owner, **waits)
        scheduler.add(owner=owner, groups=(TaskGroup(tasks="1-9", status=WAITING),))
    scheduler.add(FAILED, f"3_{number + 3}", array_id="3", task_id=number + 3, exit_code=1)
    site.sync()
    site.work()


def test_pages_make_as_many_queries_for_many_jobs_as_for_few(site, scheduler, planted):
    def queries(route):
        cache.clear()
        with CaptureQueriesContext(connection) as made:
            visit(site, planted, route).getvalue()
        return len(made)

    def pages_after(numbers):
        for number in numbers:
            add_one_of_everything(site, scheduler, planted, number)
        for visitor in ("alice", "operator"):
            site.log_in(visitor)
            yield from ((visitor, route) for route in PAGES)

    site.user("operator", "operator")
    # A first visit may make more, once.
    few = {(visitor, route): min(queries(route), queries(route)) for visitor, route in pages_after([0])}
    assert {page: count for page, count in few.items() if count > MOST_QUERIES} == {}
    grown = [
        (who, route)
        for who, route in pages_after(range(1, 12))
        if all(queries(route) > few[who, route] for _ in range(2))
    ]
    assert grown == []


def test_a_step_along_a_chain_of_dependencies_reads_no_other_job(portal, scheduler):
    link = scheduler.add(HELD)
    for _ in range(200):
        waits = Diagnosis(Cause.DEPENDENCY_WAITING, facts={"dependency": link})
        link = scheduler.add(request={"depends_on": (Dependency(link),)}, diagnosis=waits)
    portal.sync()
    last, instructions = portal.job(link), []
    if connection.vendor == "sqlite":
        connection.connection.set_progress_handler(lambda: instructions.append(None), 1)
    try:
        assert dependency_chain(last)[0].native_id == "1"
    finally:
        if connection.vendor == "sqlite":
            connection.connection.set_progress_handler(None, 1)
    assert len(instructions) < 200 * 100
