import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests import cluster

EXAMPLES = int(os.environ.get("WHYQUEUED_TEST_EXAMPLES", "25"))
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=EXAMPLES)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Public sample files, which are not ours to carry."""
    folder = Path(os.environ.get("WHYQUEUED_SHARED") or Path(__file__).parents[2] / "shared")
    if not (folder / "cases").is_dir():
        pytest.skip("needs the public samples: set WHYQUEUED_SHARED to their folder")
    return folder


def pytest_xdist_auto_num_workers(config):
    """Real daemons need the cores. Without them, some test is always waiting for a process."""
    return 3 if config.option.markexpr == "not cluster" or cluster.unavailable() else 2


def pytest_runtest_setup(item):
    if item.get_closest_marker("cluster") and (why := cluster.unavailable()):
        pytest.skip(f"needs the test cluster: {why}")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("WHYQUEUED_TEST_NO_SKIPS") and reporter.stats.get("skipped"):
        reporter.write_line("A skipped test fails this run.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
