"""`whyqueued serve`: the web server, Celery's worker and its beat, as threads of one process."""

import errno
import os
import signal
import socket
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

import click
import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from waitress.server import create_server

from jobs.schedulers.discovery import Address, transport_at

DEFAULT_PORT = 8642
# A sync and the three lanes of commands, so that a cluster that hangs takes no thread from another.
_THREADS_PER_CLUSTER = 4
_SPARE_THREADS = 12


def serve(
    port: int | None, data_dir: Path, addresses: Sequence[Address], schedulers: Sequence[str], read_only: bool
) -> None:
    listener = _listen(port)
    os.environ.update(
        DJANGO_SETTINGS_MODULE="jobsite.settings", WHYQUEUED_DATA_DIR=str(data_dir), WHYQUEUED_READ_ONLY=str(read_only)
    )
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda *_: sys.exit(0))
    django.setup()
    _migrate()
    # These need the models, and so a Django that is set up.
    from jobs.services import clusters, recovery
    from jobsite import gate
    from jobsite.wsgi import application

    try:
        active = clusters.activate(addresses, schedulers)
        recovery.after_restart()
        gate.owner()
        _start_celery(_THREADS_PER_CLUSTER * len(active) + _SPARE_THREADS)
        server = create_server(
            application,
            sockets=[listener],
            threads=8,
            connection_limit=1000,
            asyncore_use_poll=True,
            max_request_body_size=settings.DATA_UPLOAD_MAX_MEMORY_SIZE,
        )
        for cluster in active:
            click.echo(f"{cluster.whereabouts}{' Read-only: nothing will be changed.' * read_only}")
        click.echo("Open this link, and keep it to yourself. Ctrl-C stops the portal, but not your jobs.")
        click.echo(f"http://127.0.0.1:{listener.getsockname()[1]}/?token={settings.ACCESS_TOKEN}")
        server.run()
    finally:
        for address in addresses:
            transport_at(address).close()


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listen(0)  # a login node has many users
        raise click.ClickException(f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}.") from error


def _migrate() -> None:
    executor = MigrationExecutor(connection)
    if executor.loader.applied_migrations.keys() - executor.loader.disk_migrations.keys():
        raise click.ClickException(f"{settings.DATA_DIR} was last used by a newer whyqueued. Upgrade this one.")
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        call_command("migrate", verbosity=0, skip_checks=True)


def _start_celery(threads: int) -> None:
    from celery.beat import EmbeddedService, Scheduler

    from jobsite.celery import ThreadsUntilExit, app

    worker = app.WorkController(
        pool_cls=ThreadsUntilExit, concurrency=threads, without_heartbeat=True, without_mingle=True, without_gossip=True
    )
    threading.Thread(target=worker.start, name="worker", daemon=True).start()
    EmbeddedService(app, thread=True, scheduler_cls=Scheduler).start()
    app.tasks["jobs.tasks.tick"].delay()
