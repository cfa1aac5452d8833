"""Every route, who gets what from it, and the data that it needs."""

import time

from jobs.domain.causes import Cause, Diagnosis
from jobs.domain.info import TaskGroup
from jobs.domain.request import Dependency
from jobs.models.policy import Policy
from tests.portal.scheduler import FAILED, HELD

# In what a role may see of Alice's jobs, and in what is hers alone.
SEEN, PRIVATE = "alices-marker", "alices-secret"

VISITORS = ("anonymous", "bob", "lead", "help_desk", "operator", "alice")
OK, OUT, NO, GONE = "let in", "sent to log in", 403, 404
PUBLIC = (OK, OK, OK, OK, OK, OK)
ANYONE = (OUT, OK, OK, OK, OK, OK)
SEES = (OUT, GONE, OK, OK, OK, OK)
ACTS = (OUT, GONE, NO, NO, OK, OK)
READS = (OUT, GONE, NO, NO, NO, OK)
OWNS = (OUT, GONE, GONE, GONE, GONE, OK)
STAFF = (OUT, NO, NO, OK, OK, NO)
OPERATORS = (OUT, NO, NO, NO, OK, NO)
ADMINS = (OUT, NO, NO, NO, NO, NO)
NOT_CONFIGURED = (GONE,) * 6

WHY = {"reason": "Because."}
TRUE = {"command": "true"}
ROUTES = [
    ("GET /", ANYONE),
    ("GET /login/", PUBLIC),
    ("GET /login/oidc/", NOT_CONFIGURED),
    ("GET /login/oidc/return/", NOT_CONFIGURED),
    ("POST /logout/", ANYONE),
    ("GET /account/", ANYONE),
    ("GET /admin/login/", ADMINS),
    ("GET /jobs/", ANYONE),
    ("GET /jobs/?q=alices&older=1", ANYONE),
    ("GET /jobs/?group=comment", ANYONE),
    ("GET /jobs/?group=directory&owner=alice", ANYONE),
    ("GET /jobs/?array={array}", ANYONE),
    ("GET /jobs/?stuck=1", ANYONE),
    ("GET /jobs/?node=n1", ANYONE),
    ("GET /jobs/?group=owner", ANYONE),
    ("GET /jobs/?template={template}", ANYONE),
    ("GET /jobs/export.csv?older=1", ANYONE),
    ("GET /jobs/new/", ANYONE),
    ("GET /jobs/new/?from={held}", READS),
    ("GET /jobs/new/?again={command}", OWNS),
    ("GET /jobs/new/?template={template}", OWNS),
    ("POST /jobs/new/", OWNS, {"script": "x", "update": "1", "template": "1"}),
    ("POST /jobs/new/preview/", ANYONE, {"depends_on": "1"}),
    ("POST /jobs/new/example/hello/", ANYONE),
    ("POST /jobs/bulk/", ANYONE, {"action": "cancel", "all": "1"}),
    ("POST /jobs/bulk/", ANYONE, {"action": "cancel", "job": "1: 2: 3:", "confirmed": "1", **WHY}),
    ("GET /jobs/{held}/", SEES),
    ("GET /jobs/{failed}/", SEES),
    ("GET /jobs/{array}/", SEES),
    ("GET /jobs/{bobs}/", (OUT, OK, GONE, OK, OK, GONE)),
    ("POST /jobs/{held}/analyse/", SEES),
    ("GET /jobs/{held}/change/", ACTS),
    ("POST /jobs/{held}/fix/", ACTS, WHY),
    ("POST /jobs/{held}/release/", ACTS, WHY),
    ("GET /jobs/{held}/cancel/", ACTS),
    ("POST /jobs/{array}/rerun-failed/", READS, {"tasks": "1"}),
    ("GET /jobs/{failed}/stdout/", READS),
    ("GET /jobs/{failed}/stderr/download/", READS),
    ("POST /jobs/{held}/save/", READS),
    ("GET /templates/", ANYONE),
    ("GET /templates/{template}/", OWNS),
    ("POST /templates/{template}/edit/", OWNS, {"delete": "1"}),
    ("GET /convert/", ANYONE),
    ("GET /explain/", ANYONE),
    ("GET /attention/", ANYONE),
    ("GET /attention/fix/", ANYONE),
    ("POST /attention/fix/", ANYONE, {"job": "1:x 2:x"}),
    ("GET /commands/", ANYONE),
    ("GET /commands/{command}/?record", OWNS),
    ("GET /clusters/{cluster}/", ANYONE),
    ("POST /clusters/refresh/", ANYONE),
    ("POST /clusters/{cluster}/reconnect/", ANYONE),
    ("GET /notifications/", ANYONE),
    ("POST /notifications/choices/", ANYONE),
    ("GET /metrics", STAFF),
    ("GET /console/", STAFF),
    ("GET /console/jobs/", STAFF),
    ("GET /console/jobs/{held}/as-owner/", STAFF),
    ("GET /console/jobs/{failed}/as-owner/", STAFF),
    ("GET /console/audit/", STAFF),
    ("GET /console/audit/export.csv", STAFF),
    ("GET /console/audit/{command}/", STAFF),
    ("GET /console/policies/", STAFF),
    ("GET /console/policies/new/", OPERATORS),
    ("GET /console/policies/{policy}/", STAFF),
    ("POST /console/policies/{policy}/switch/", OPERATORS, {"mode": "off"}),
    ("GET /console/wording/", STAFF),
    ("POST /console/wording/", OPERATORS),
    ("GET /api/v1/", (OUT, *(GONE,) * 5)),
    ("GET /api/v1/docs", ANYONE),
    ("GET /api/v1/openapi.json", ANYONE),
    ("GET /api/v1/jobs?older=1", ANYONE),
    ("POST /api/v1/jobs", ANYONE, TRUE),
    ("GET /api/v1/jobs/{held}", SEES),
    ("GET /api/v1/jobs/{failed}", SEES),
    ("GET /api/v1/jobs/{bobs}", (OUT, OK, GONE, OK, OK, GONE)),
    ("GET /api/v1/jobs/{held}/nodes", SEES),
    ("GET /api/v1/jobs/{held}/drmaa", SEES),
    ("GET /api/v1/jobs/{held}/document", READS),
    ("GET /api/v1/jobs/{failed}/output", READS),
    ("POST /api/v1/jobs/{held}/fix", ACTS, WHY),
    ("POST /api/v1/jobs/{held}/change", ACTS, {"walltime": 60, **WHY}),
    ("POST /api/v1/jobs/{held}/move", ACTS, {"queue": "long", **WHY}),
    ("POST /api/v1/jobs/{held}/cancel", ACTS, WHY),
    ("POST /api/v1/jobs/{array}/rerun-failed", READS),
    ("POST /api/v1/bulk/cancel", SEES, {"jobs": [1], **WHY}),
    ("GET /api/v1/commands", ANYONE),
    ("GET /api/v1/commands/{command}", OWNS),
    ("GET /api/v1/clusters", ANYONE),
    ("GET /api/v1/clusters/{cluster}", ANYONE),
    ("POST /api/v1/clusters/{cluster}/reconnect", ANYONE),
    ("POST /api/v1/refresh", ANYONE),
    ("POST /api/v1/explain", ANYONE, {"scheduler": "slurm", "text": "Priority"}),
    ("POST /api/v1/dry-run", ANYONE, TRUE),
    ("POST /api/v1/convert", ANYONE, {"text": "true", "target": "slurm"}),
    ("POST /api/v1/documents", ANYONE, {"text": "true"}),
    ("GET /api/v1/templates", ANYONE),
    ("POST /api/v1/templates", ANYONE, {"name": "t", "request": TRUE}),
    ("POST /api/v1/templates/{template}/run", OWNS),
]


def plant(site, scheduler):
    """The ids that ROUTES names. Bob's job waits for one of Alice's."""
    site.sync()
    request = {"name": SEEN, "working_directory": f"/{SEEN}", "account": "physics", "stdout": "out"}
    request |= {"script": f"echo {PRIVATE}", "args": [PRIVATE], "environment": {"KEY": PRIVATE}}
    command = site.command("jobs", {**request, "hold": True})
    failed = site.command("jobs", request)["job"]
    array = site.command("jobs", {**request, "array": "1-2"})["job"]
    scheduler.set("1", HELD, comment=SEEN)
    scheduler.set("2", FAILED, exit_code=1, machines="n1", started_at=int(time.time()))
    scheduler.set("3", FAILED, groups=(TaskGroup(tasks="1-2", status=FAILED),))
    scheduler.transport.answer("read", stdout=f"99\nModuleNotFoundError: No module named '{PRIVATE}'\n")
    waiting = {"request": {"depends_on": (Dependency("1"),)}, "diagnosis": Diagnosis(Cause.DEPENDENCY_WAITING)}
    bobs = site.synced(owner="bob", **waiting).pk
    site.get(f"jobs/{failed}")
    site.work()
    assert PRIVATE in site.get(f"jobs/{failed}")["explanation"]["headline"]
    template = site.post("templates", {"name": PRIVATE, "request": request}).json()["id"]
    found = {"held": command["job"], "command": command["id"], "failed": failed, "array": array, "bobs": bobs}
    policy = Policy.objects.create(cluster=site.cluster, name="p", text="HOLD = false").pk
    return found | {"template": template, "cluster": site.cluster.pk, "policy": policy}


def visit(site, planted, route, body=None):
    method, path = route.format(**planted).split()
    # The bodies name the first jobs and the first template by number.
    body = dict(body or {})
    if "template" in body:
        body["template"] = planted["template"]
    if "jobs" in body:
        body["jobs"] = [planted["held"]]
    if "job" in body:
        body["job"] = " ".join(f"{planted[name]}:" for name in ("held", "failed", "array"))
    if method == "GET":
        return site.client.get(path)
    return site.client.post(path, body, **({"content_type": "application/json"} if "/api/" in path else {}))
