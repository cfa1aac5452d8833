import os
from datetime import timedelta

import pytest
from django.conf import settings
from django.contrib.auth.models import User
from django.core.cache import cache
from django.test import Client
from django.utils import timezone

from jobs import tasks
from jobs.models import Cluster, Job, Role
from jobs.models.statistics import Census
from jobs.queries import clusters as cluster_queries
from jobs.services import clusters, commands, dispatch
from jobsite import gate
from jobsite.settings.base import middleware
from tests.portal.routes import plant
from tests.portal.scheduler import Scheduler

# How many jobs the tests of bulk work use. The default is more than one batch, and more than one step of a command.
MANY = int(os.environ.get("WHYQUEUED_TEST_MANY", "520"))


class Portal:
    """The portal in this process. Tasks wait until `work` runs them."""

    def __init__(self, scheduler):
        self.scheduler = scheduler
        self.cluster = Cluster.objects.create(name="lab", scheduler="slurm", username="alice", where="in a test")
        self.client = Client(headers={"Host": "127.0.0.1", "Authorization": f"Bearer {settings.ACCESS_TOKEN}"})
        self.pending = []

    def dispatch(self, task, *arguments):
        if task in ("read_output", "dry_run", "check_cluster"):  # a page is waiting for these
            getattr(tasks, task)(*arguments)
        else:
            self.pending.append((task, *arguments))

    def work(self):
        while self.pending:
            task, *arguments = self.pending.pop(0)
            getattr(tasks, task)(*arguments)

    def sync(self):
        Cluster.objects.update(refresh_wanted=True)
        tasks.sync_cluster(self.cluster.pk)
        self.cluster.refresh_from_db()

    def job(self, native_id):
        return Job.objects.get(native_id=native_id, current=True)

    def synced(self, *arguments, **fields):
        """Puts a job in the scheduler's queue, and returns its row."""
        native_id = self.scheduler.add(*arguments, **fields)
        self.sync()
        return self.job(native_id)

    def get(self, path, **query):
        return self.client.get(f"/api/v1/{path}", query).json()

    def post(self, path, body=None, **headers):
        return self.client.post(f"/api/v1/{path}", body or {}, "application/json", headers=headers)

    def command(self, path, body=None):
        """Sends it, lets the worker run, and returns it as it then is."""
        reply = self.post(path, body)
        assert reply.status_code == 202, reply.json()
        self.work()
        return self.get(f"commands/{reply.json()['id']}")


@pytest.fixture
def scheduler():
    return Scheduler()


@pytest.fixture
def portal(db, scheduler, monkeypatch):
    portal = Portal(scheduler)
    monkeypatch.setattr(clusters, "adapter_at", lambda *_: scheduler)
    monkeypatch.setattr(dispatch, "later", portal.dispatch)
    monkeypatch.setattr(commands, "wait_for", lambda command, seconds: command)
    monkeypatch.setattr(cluster_queries, "_views", {})
    gate.owner.cache_clear()
    cache.clear()
    return portal


class Site(Portal):
    """The same in site mode, with both further steps of trust switched on. It starts logged in as alice."""

    def __init__(self, portal):
        vars(self).update(vars(portal))
        Cluster.objects.update(username="portal", connection="here", act_as_users=True, operator_actions=True)
        self.cluster.refresh_from_db()
        self.log_in("alice")

    def user(self, name, role=None, **more):
        user = User.objects.get_or_create(username=name, defaults={"password": "!", "email": f"{name}@example.org"})[0]
        if role:
            Role.objects.create(user=user, kind=role, **more)
        return user

    def log_in(self, name, role=None, **more):
        """None is nobody."""
        self.client = Client(headers={"Host": "127.0.0.1"})
        if name:
            self.client.force_login(self.user(name, role, **more))
        return self.client


@pytest.fixture
def site(portal, scheduler, settings, monkeypatch):
    settings.SITE_MODE, settings.PRIVATE_PATH, settings.SITE_URL = True, "/", "http://127.0.0.1"
    settings.MIDDLEWARE = middleware("jobsite.health.probes", "jobsite.auth.middleware.identify")
    settings.CONNECTIONS, settings.AS_USER_PROGRAM = {"here": ("", ())}, "/as-user"
    settings.LOGIN_URL, settings.LOGIN_REDIRECT_URL, settings.LOGOUT_REDIRECT_URL = "login", "jobs", "login"
    settings.OIDC, settings.TRUSTED_PROXIES, settings.PROXY_USER_HEADER = {"issuer": None}, [], None
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    monkeypatch.setattr(clusters, "adapter_at", lambda *_: scheduler.acting_as("portal"))
    monkeypatch.setattr(clusters, "_as_user", lambda own, owner, period: scheduler.acting_as(owner))
    return Site(portal)


@pytest.fixture
def planted(site, scheduler):
    return plant(site, scheduler)


@pytest.fixture
def count(site, later):
    """Syncs, lets the worker count, and returns the census."""

    def count(minutes=3):
        later(minutes=minutes)
        site.sync()
        site.work()
        return Census.objects.get(pk=site.cluster.pk)

    site.log_in("olga", "operator")
    return count


@pytest.fixture
def later(monkeypatch):
    """Moves the portal's clock on."""

    def advance(**span):
        now = timezone.now
        monkeypatch.setattr(timezone, "now", lambda: now() + timedelta(**span))

    return advance
