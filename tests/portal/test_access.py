"""Every route, as every kind of visitor. A route that the table does not have fails the test."""

from urllib.parse import urlsplit

import pytest
from django.contrib import admin
from django.contrib.auth.models import Permission, User
from django.db import transaction
from django.urls import URLResolver, get_resolver, resolve

from jobs.api import api
from jobs.models import Job
from tests.portal.routes import GONE, NO, OK, OUT, PRIVATE, ROUTES, SEEN, VISITORS, visit


def verdict(reply):
    if reply.status_code == 401 or reply.get("Location", "").startswith("/login/?next="):
        return OUT
    assert reply.status_code in (200, 201, 202, 302, 400, 403, 404)
    return reply.status_code if reply.status_code in (NO, GONE) else OK


@pytest.mark.parametrize("visitor", VISITORS)
def test_each_visitor_gets_what_the_table_says_and_nothing_of_alices(site, scheduler, planted, visitor):
    role = {"lead": {"account": "physics"}, "help_desk": {}, "operator": {}}.get(visitor)
    name = None if visitor == "anonymous" else visitor
    site.log_in(name, *([visitor] if role is not None else []), **role or {})
    hidden = {"alice": [], "anonymous": [SEEN, PRIVATE], "bob": [SEEN, PRIVATE]}.get(visitor, [PRIVATE])
    before = list(scheduler.queue.values())
    wrong = []
    for route, expected, *body in ROUTES:
        with transaction.atomic():
            reply = visit(site, planted, route, *body)
            text = reply.getvalue().decode()
            if visitor not in ("alice", "operator"):
                site.work()
            site.pending.clear()
            transaction.set_rollback(True)
        if route == "POST /logout/":
            site.log_in(name)
        if verdict(reply) != expected[VISITORS.index(visitor)] or any(marker in text for marker in hidden):
            wrong.append((route, verdict(reply), [marker for marker in hidden if marker in text]))
    assert wrong == []
    assert list(scheduler.queue.values())[:3] == before[:3]


def test_the_table_has_every_route():
    def patterns(entries):
        for entry in entries:
            if not isinstance(entry, URLResolver):
                yield entry
            elif entry.app_name != "admin":
                yield from patterns(entry.url_patterns)

    class Ones(dict):
        def __missing__(self, name):
            return 1

    calls = [route.format_map(Ones()).split() for route, *_ in ROUTES]
    visited = [(method, resolve(urlsplit(path).path)) for method, path in calls]
    every = list(patterns(get_resolver().url_patterns))
    known = {str(each.pattern) for each in every if each.callback in {match.func for _, match in visited}}
    assert {str(each.pattern) for each in every} - known == set()
    operations = {(method, match.route) for method, match in visited if match.route.startswith("api/v1/")}
    documented = [method for path in api.get_openapi_schema()["paths"].values() for method in path]
    assert len(operations) - len(("", "docs", "openapi.json")) == len(documented)


@pytest.mark.parametrize("visitor", ["bob", "staff", "superuser"])
def test_django_admin_shows_no_more_than_the_portal(site, planted, visitor):
    user = site.user(visitor, "help_desk" if visitor == "superuser" else None)
    user.is_staff, user.is_superuser = visitor != "bob", visitor == "superuser"
    user.save()
    user.user_permissions.set(Permission.objects.filter(codename__startswith="view_"))
    site.log_in(visitor)
    for model in admin.site._registry:
        base = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
        for path in (base, *(f"{base}{pk}/change/" for pk in model.objects.values_list("pk", flat=True)[:5])):
            reply = site.client.get(path, follow=True)
            assert reply.status_code == (403 if visitor == "bob" else 200), path
            assert PRIVATE not in reply.text, path
            assert visitor == "superuser" or SEEN not in reply.text, path


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("job/?requested__contains=a", 400),
        ("commanditem/?request__contains=a", 400),
        ("job/?cluster__id__exact=1", 200),
    ],
)
def test_django_admin_filters_only_by_what_it_offers(site, query, status):
    User.objects.filter(pk=site.user("hal", "help_desk").pk).update(is_staff=True, is_superuser=True)
    assert site.log_in("hal").get(f"/admin/jobs/{query}").status_code == status


def test_a_role_that_says_so_reads_scripts_and_output(site, planted):
    site.log_in("lead", "lead", account="physics", reads_private=True)
    assert PRIVATE in site.get(f"jobs/{planted['held']}")["requested"]["script"]
    assert PRIVATE in site.get(f"jobs/{planted['failed']}/output")["text"]
    assert Job.objects.count() == 4
