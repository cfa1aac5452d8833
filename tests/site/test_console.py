"""An operator and a user, in Chromium, on a real Slurm with a real mail server."""

import csv
from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks import slurm_load
from tests.cluster import Cluster
from tests.e2e.looks import faults_of
from tests.e2e.portal import until
from tests.portal.test_notifications import MailServer
from tests.site.centre import Centre

pytestmark = pytest.mark.cluster

REASON = "They would flood the file server"


@pytest.fixture(scope="module")
def smtp():
    with MailServer() as server:
        yield server


@pytest.fixture(scope="module")
def slurm():
    with Cluster("console", "slurm") as cluster:
        slurm_load.prepare(cluster)
        yield cluster


@pytest.fixture(scope="module")
def centre(tmp_path_factory, slurm, smtp):
    mail = {"EMAIL_URL": f"smtp://127.0.0.1:{smtp.port}", "EMAIL_FROM": "portal@example.org"}
    with Centre(tmp_path_factory.mktemp("centre"), slurm, **mail) as centre:
        yield centre.open(web_processes=1)


def on_all(page, centre, query, action):
    page.goto(f"{centre.url}/jobs/?{query}")
    page.locator("#tick-page").check()
    page.get_by_label("All 1,000 that match").check()
    page.get_by_role("button", name=action, exact=True).click()


def confirm(page, button, reason):
    page.get_by_label("Reason, which the owner will read").fill(reason)
    page.get_by_role("button", name=button).click()


def test_an_operator_holds_a_thousand_jobs_which_their_owner_cannot_release(centre, slurm, smtp, page):
    def held():
        return slurm.run("portal", "squeue", "-h", "-ualice", "-o%r").stdout.split().count("JobHeldAdmin")

    def finished(action):
        return centre.python(f"print(Command.objects.get(action={action!r}).status)") == "done"

    centre.user("alice")
    slurm_load.load(slurm, 1000)
    centre.log_in(page, "olga")
    page.goto(f"{centre.url}/jobs/?owner=alice")
    expect(page.locator("#tab-waiting")).to_contain_text("1,000")
    on_all(page, centre, "owner=alice", "Hold")
    confirm(page, "Hold 1,000 jobs", REASON)
    page.get_by_role("link", name="Console").click()
    expect(page.get_by_role("heading", name="1,000 jobs stuck on slurm")).to_be_visible(timeout=90_000)
    assert held() == 1000

    [mail] = until(lambda: smtp.mails, centre.log, seconds=200)
    assert (mail["To"], "1,000 jobs" in mail["Subject"]) == ("alice@example.org", True)
    assert REASON in mail.get_content()

    centre.log_in(page, "alice")
    page.locator("td.name a").first.click()
    expect(page.locator("#verdict")).to_contain_text(REASON)
    expect(page.get_by_text("You cannot release it.")).to_be_visible()
    on_all(page, centre, "phase=held", "Release")
    expect(page.get_by_role("heading", name="There is nothing to release")).to_be_visible()
    expect(page.get_by_text("1,000 jobs left alone.")).to_be_visible()
    assert held() == 1000

    centre.log_in(page, "olga")
    page.get_by_role("link", name="Console").click()
    page.get_by_role("row", name="Held by an admin").get_by_role("button", name="Release").click()
    confirm(page, "Release 1,000 jobs", "The file server is mended")
    until(lambda: finished("release"), centre.log, seconds=120)
    assert held() == 0

    page.get_by_role("link", name="Audit log").click()
    for action, reason in (("Hold", REASON), ("Release", "The file server is mended")):
        expect(
            page.get_by_role("row", name=f"olga as operator {action} 1,000 jobs {reason} 1,000 done")
        ).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export as CSV").click()
    rows = list(csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines()))
    assert len({(row["action"], row["job"]) for row in rows}) == len(rows) == 2000
    assert {(row["who"], row["owner"], row["outcome"]) for row in rows} == {("olga", "alice", "done")}
    assert (len(smtp.mails), centre.python("print(Delivery.objects.count())")) == (1, "0")
    assert "Traceback" not in centre.log()


def test_an_operator_moves_the_jobs_that_can_never_start(centre, slurm, page):
    centre.user("bob")
    ids = [slurm.run("bob", "sbatch", "--parsable", "-pshort", "-t1-0", "--wrap=true").stdout.strip() for _ in range(2)]
    centre.log_in(page, "olga")
    page.get_by_role("link", name="Console").click()
    page.get_by_role("link", name="2 can never start").click()
    page.get_by_role("button", name="Move").click()
    page.get_by_label("Queue").fill("long")
    confirm(page, "Move 2 jobs", "A day is too long for short")
    expect(page.get_by_role("heading", name="There are none now")).to_be_visible()
    assert slurm.run("portal", "squeue", "-h", "-ubob", "-o%P").stdout.split() == ["long", "long"]
    page.goto(f"{centre.url}/jobs/{centre.operator.find(ids[0])}/")
    expect(page.locator("#operators-word")).to_be_visible()
    page.get_by_role("link", name="See it as bob does").click()
    expect(page.locator("#operators-word")).to_contain_text("A day is too long for short")
    expect(page.get_by_role("button", name="Cancel")).to_be_disabled()


def test_an_operator_finds_a_dead_node_and_the_job_that_it_threw_off(centre, slurm, page):
    native_id = slurm.run("alice", "sbatch", "--parsable", "-Jtrain", "-pgpu", "--wrap=sleep 1h").stdout.strip()
    # Behind the other tests' jobs, it would wait for the scheduler's full pass, once a minute.
    slurm.run("root", "scontrol", "update", f"JobId={native_id}", "Priority=1000000")
    job = centre.operator.wait(centre.operator.find(native_id), phase="running")["id"]
    slurm.run("root", "scontrol", "update", "NodeName=gpu1", "State=DOWN", "Reason=fan failure")
    centre.operator.wait(job, cause="nodes_unavailable")
    centre.log_in(page, "olga")
    page.get_by_role("link", name="Console").click()
    expect(page.get_by_role("link", name="Queue gpu has no node in service")).to_be_visible()
    page.get_by_role("row", name="gpu1 Down fan failure").get_by_role("link").click()
    page.get_by_role("link", name="train").click()
    expect(page.locator("#verdict")).to_contain_text("Out of service: gpu1 (fan failure)")
    expect(page.locator(".timeline")).to_contain_text("Started on gpu1")


def test_axe_finds_nothing_serious_on_a_sites_own_pages(centre, slurm, page):
    job = centre.operator.find(slurm.run("bob", "sbatch", "--parsable", "-pshort", "-t1-0", "--wrap=:").stdout.strip())
    command = centre.operator.command(f"jobs/{job}/hold", {"reason": "To look at it"})["id"]
    policy = centre.python("print(Policy.objects.create(cluster_id=1, name='Strict', text='HOLD = true').pk)")
    console = ["", "jobs/?stuck=1", f"jobs/{job}/as-owner/", "audit/", f"audit/{command}/", "wording/"]
    console += ["policies/", "policies/new/", f"policies/{policy}/"]
    paths = ["jobs/", f"jobs/{job}/", "account/", "notifications/choices/", *(f"console/{path}" for path in console)]
    assert faults_of(page, f"{centre.url}/", ["login/"]) == []
    centre.log_in(page, "olga")
    assert faults_of(page, f"{centre.url}/", paths) == []
