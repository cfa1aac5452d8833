import re

import pytest
from django.conf import settings
from django.test import Client

from jobs.models import Cluster, Command
from jobs.schedulers.discovery import HERE
from jobs.schedulers.errors import NotSent
from jobs.services import clusters
from tests.portal.scheduler import HELD


@pytest.fixture
def stranger(portal):
    return Client(enforce_csrf_checks=True, headers={"Host": "127.0.0.1:8642"})


@pytest.mark.parametrize(
    "path", ["/", "/jobs/", "/admin/", "/api/v1/jobs", "/api/v1/docs", "/jobs/?token=", "/?token=é"]
)
def test_without_the_secret_nothing_is_shown(stranger, path):
    for prefix in ("", settings.PRIVATE_PATH.rstrip("/")):
        reply = stranger.get(prefix + path)
        assert reply.status_code == 401
        assert settings.PRIVATE_PATH not in reply.text


def test_the_link_becomes_a_cookie_that_goes_only_to_a_random_path(stranger):
    reply = stranger.get("/", {"token": settings.ACCESS_TOKEN}, follow=True)
    assert reply.redirect_chain[-1][0] == f"{settings.PRIVATE_PATH}jobs/"
    assert {cookie["path"] for cookie in stranger.cookies.values()} == {settings.PRIVATE_PATH}
    assert settings.ACCESS_TOKEN not in reply.text + stranger.cookies.output()


def test_a_foreign_host_is_refused_even_with_the_secret(portal):
    assert portal.client.get("/api/v1/jobs", headers={"Host": "evil.example"}).status_code == 400


def test_a_browser_must_send_its_csrf_token(portal, stranger):
    job = portal.synced(HELD)
    page = stranger.get(f"/jobs/{job.pk}/", {"token": settings.ACCESS_TOKEN}, follow=True).text
    for path in (f"jobs/{job.pk}/release/", f"api/v1/jobs/{job.pk}/release"):
        assert stranger.post(settings.PRIVATE_PATH + path, {}, "application/json").status_code == 403
    assert not Command.objects.exists()
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page)[1]
    assert (
        stranger.post(f"{settings.PRIVATE_PATH}jobs/{job.pk}/release/", {"csrfmiddlewaretoken": token}).status_code
        == 302
    )


def test_a_data_directory_that_was_used_behind_a_prefix_names_it(portal, monkeypatch):
    Cluster.objects.update(prefix=["docker", "exec", "box"])
    monkeypatch.setattr(clusters, "discover", lambda *_: [])
    with pytest.raises(NotSent, match="Start again with --prefix 'docker exec box'"):
        clusters.activate([HERE], [])


def test_the_api_document_names_the_private_path_only_to_a_browser_that_has_it(portal, stranger):
    stranger.get("/", {"token": settings.ACCESS_TOKEN})
    for _ in range(2):
        assert f"{settings.PRIVATE_PATH}api/v1/jobs" in stranger.get(f"{settings.PRIVATE_PATH}api/v1/openapi.json").text
        assert settings.PRIVATE_PATH not in portal.client.get("/api/v1/openapi.json").text
