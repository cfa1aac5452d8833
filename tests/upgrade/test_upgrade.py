"""Each `.sql` file here is a dump of a database that the release of that name wrote."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.e2e.portal import environment

MANAGE = Path(__file__).parents[2] / "manage.py"
MIGRATE_AND_READ = """
from django.apps import apps
from django.core.management import call_command
call_command("migrate", verbosity=0)
call_command("makemigrations", check=True, verbosity=0)
for model in apps.get_models():
    list(model.objects.all())
print(list(Job.objects.exclude(nodes="").order_by("pk").values_list("nodes", flat=True)))
"""


def rows_of(database):
    database.row_factory = sqlite3.Row
    tables = [row[0] for row in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    ours = [name for name in tables if name.startswith(("jobs_", "auth_user")) and name != "jobs_census"]
    return {name: [dict(row) for row in database.execute(f"SELECT * FROM {name} ORDER BY 1")] for name in ours}


def manage(data_dir, *arguments):
    env = environment(WHYQUEUED_DATA_DIR=str(data_dir))
    done = subprocess.run([sys.executable, MANAGE, *arguments], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("dump", sorted(Path(__file__).parent.glob("*.sql")), ids=lambda path: path.stem)
def test_what_a_release_stored_opens_whole(tmp_path, dump):
    with closing(sqlite3.connect(tmp_path / "whyqueued.sqlite3")) as database:
        database.executescript(dump.read_text())
        before = rows_of(database)
        assert manage(tmp_path, "shell", "-v0", "-c", MIGRATE_AND_READ).strip() == "[' n1 n2 ', ' n2 ', ' n1 ']"
        after = rows_of(database)
    assert len(before["jobs_job"]) == 7
    for table, rows in before.items():
        assert [{column: new[column] for column in old} for old, new in zip(rows, after[table], strict=True)] == rows


def test_manage_py_works_where_the_portal_has_never_run(tmp_path):
    assert "no issues" in manage(tmp_path / "new", "check", "--database", "default")
    assert (tmp_path / "new").stat().st_mode & 0o777 == 0o700
