import shutil
import subprocess
import sys

import pytest
from filelock import FileLock
from playwright.sync_api import expect, sync_playwright

from tests.cluster import Cluster
from tests.e2e.portal import Portal, behind, environment, local_portal_in

CHROMIUMS = ("chromium-headless-shell", "chromium", "chromium-browser")  # the quickest first
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

# After one slow answer, the portal rests ten times as long before it asks again.
PATIENCE = 90_000
expect.set_options(timeout=PATIENCE)


# Playwright runs an event loop in this thread, beside which Django refuses to use its database.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := next(filter(None, map(shutil.which, CHROMIUMS)), None)):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """Fails its test if a script throws, the content security policy is broken, or another host is asked."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(sent.url))
        page.on("dialog", lambda dialog: faults.append(f"dialog: {dialog.message}"))
        yield page
    assert not faults


@pytest.fixture(scope="session")
def migrated(tmp_path_factory, worker_id):
    """An empty data directory, made once for all workers, which saves each test a second."""
    own = tmp_path_factory.getbasetemp()
    folder = (own if worker_id == "master" else own.parent) / "migrated"
    migrate = [sys.executable, "-m", "django", "migrate", "-v0", "--settings", "jobsite.settings"]
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            folder.mkdir()
            subprocess.run(migrate, env=environment(WHYQUEUED_DATA_DIR=str(folder)), check=True)
    return folder


@pytest.fixture
def local(tmp_path, migrated):
    """A portal with no job yet, which a test may stop."""
    with local_portal_in(tmp_path, migrated) as portal:
        yield portal


@pytest.fixture(scope="module")
def local_portal(tmp_path_factory, migrated):
    with local_portal_in(tmp_path_factory.mktemp("local"), migrated) as portal:
        yield portal


@pytest.fixture
def on_local(local_portal):
    """The module's portal, left with no live job."""
    yield local_portal
    local_portal.cancel_all()


def _site(scheduler):
    @pytest.fixture(scope="module", name=scheduler)
    def site(request):
        with Cluster(f"e2e-{request.path.stem.removeprefix('test_').replace('_', '-')}-{scheduler}", scheduler) as up:
            yield up

    @pytest.fixture(scope="module", name=f"{scheduler}_portal")
    def portal(request, tmp_path_factory):
        with Portal(tmp_path_factory.mktemp(scheduler), *behind(request.getfixturevalue(scheduler))) as running:
            yield running

    @pytest.fixture(name=f"on_{scheduler}")
    def borrowed(request):
        """The module's portal, left with no live job."""
        running = request.getfixturevalue(f"{scheduler}_portal")
        yield running
        running.cancel_all()

    return site, portal, borrowed


_slurm, _slurm_portal, _on_slurm = _site("slurm")
_htcondor, _htcondor_portal, _on_htcondor = _site("htcondor")
_gridengine, _gridengine_portal, _on_gridengine = _site("gridengine")
