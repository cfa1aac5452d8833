import os

from celery import Celery, signals
from celery.concurrency.thread import TaskPool
from django.db import close_old_connections

from jobsite.interpreter import tune_interpreter

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "jobsite.settings")
tune_interpreter()

# Celery's Django hooks would close each thread's database connection after every task.
app = Celery("whyqueued", include=["jobs.tasks"], fixups=[])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()


@signals.task_prerun.connect  # type: ignore[untyped-decorator]
def _drop_a_broken_connection(**_: object) -> None:
    close_old_connections()


class ThreadsUntilExit(TaskPool):  # type: ignore[misc]
    """Drops a message that comes while Python exits. It is only a wake-up call: the work is in the database."""

    def on_apply(self, *arguments: object, **options: object) -> object:
        try:
            return super().on_apply(*arguments, **options)
        except RuntimeError as error:
            if "shutdown" not in str(error):
                raise
            return None
