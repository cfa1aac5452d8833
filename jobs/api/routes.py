"""The JSON API. A route finds, validates, calls one service and presents."""

from datetime import date
from functools import lru_cache
from typing import Any, Literal

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Body, NinjaAPI, Query, Router, Schema, Status, Swagger
from ninja.errors import HttpError
from ninja.openapi.schema import OpenAPISchema, get_schema
from ninja.security import APIKeyCookie, HttpBearer
from pydantic import Field

from jobs.api import documents, present, schemas
from jobs.api.common import ACCEPTED, Id, Key, Wait, accepted, cluster_named, given, request_in, sender
from jobs.api.errors import answer_errors
from jobs.domain.actions import Action
from jobs.domain.causes import MAX_REASON_LENGTH, NativeReason
from jobs.domain.request import InvalidRequest, JobRequest
from jobs.domain.states import Phase, State
from jobs.explain.fit import fit
from jobs.models import Command, Detail
from jobs.queries.clusters import inventory_for_viewer, view_of
from jobs.queries.commands import summaries
from jobs.queries.explanations import explain_pasted
from jobs.queries.listing import PAGE_SIZE, JobFilter
from jobs.queries.selection import load_selection
from jobs.schedulers.registry import SCHEDULERS
from jobs.services import clusters, commands, details, fixes
from jobs.web.inputs import find_job, served


class Token(HttpBearer):
    """The middleware has checked the token. Naming it here puts it in the OpenAPI document."""

    def authenticate(self, request: HttpRequest, token: str) -> object:
        return request.user if "whyqueued.scope" in request.META else None


class Browser(APIKeyCookie):
    """The middleware has checked the cookie, and this checks the CSRF token that must come with it."""

    param_name = "whyqueued"

    def authenticate(self, request: HttpRequest, key: str | None) -> object:
        return request.user if request.user.is_authenticated else None


class Api(NinjaAPI):
    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        """Remembered, as it takes longer to work out than any page. A browser's paths have a private prefix."""
        return _schema_under(self, options.get("path_prefix") or self.get_root_path({}))


_schema_under = lru_cache(maxsize=4)(get_schema)


api = Api(
    title="whyqueued",
    version="1",
    description="Sizes are bytes, durations seconds. A change is a command: it answers 202, and has its outcome later.",
    auth=[Token(), Browser()],
    docs=Swagger(settings={"validatorUrl": None, "persistAuthorization": False}),
)
answer_errors(api)
router = Router()
# Before /jobs/ID/ACTION, which would take their paths.
api.add_router("", documents.router)
api.add_router("", router)

ActionName = Literal["hold", "release", "suspend", "resume", "cancel", "requeue", "stop_and_hold"]


class JobQuery(Schema):
    q: str | None = Field(None, description="Words in the name or comment, or the start of the scheduler's id.")
    state: State | None = None
    phase: Phase | None = None
    attention: bool | None = None
    cause: str | None = None
    cluster: int | None = None
    native_id: str | None = None
    name: str | None = None
    comment: str | None = None
    directory: str | None = None
    queue: str | None = None
    account: str | None = None
    array: int | None = Field(None, description="List this array's tasks.")
    node: str | None = Field(None, description="Jobs and tasks that run or last ran on a node, or on any of n[1-4].")
    owner: str | None = None
    mine: bool | None = Field(None, description="Only my own, whatever my roles.")
    template: int | None = None
    since: date | None = Field(None, description="Submitted on this day or later.")
    until: date | None = None
    older: bool | None = Field(None, description="Include jobs that ended more than a day ago.")
    sort: str | None = Field(
        None, description="submitted_at, name, phase, queue, cores, memory or walltime; - reverses."
    )
    after: str | None = None
    limit: int = Field(PAGE_SIZE, ge=1, le=1000)


@router.get("/jobs", response=schemas.JobList, tags=["jobs"])
def list_jobs(request: HttpRequest, query: Query[JobQuery]) -> schemas.JobList:
    """Newest first."""
    listing = JobFilter(query.model_dump(mode="json", exclude_none=True), served(request))
    for field, errors in listing.errors.items():
        raise InvalidRequest(f"{field}: {errors[0]}", field)
    page = listing.page(query.limit)
    return schemas.JobList(items=[present.job(job) for job in page.jobs], next=page.next)


@router.post("/jobs", response=ACCEPTED, tags=["jobs"])
def submit_job(request: HttpRequest, body: schemas.Submission, wait: Wait = 0, key: Key = None) -> Any:  # type: ignore[valid-type]
    return accepted(commands.submit(*request_in(request, body), sender(request, key)), wait)


@router.get("/jobs/{int:job_id}", response=schemas.JobOut, tags=["jobs"])
def get_job(request: HttpRequest, job_id: Id) -> schemas.JobOut:
    job = find_job(request, job_id)
    if job.phase == Phase.FAILED and job.array is None and job.readable:
        details.ask(job, Detail.Kind.ERRORS, renew=False)
    return present.job(job, in_full=True)


@router.get("/jobs/{int:job_id}/nodes", response=schemas.FitOut, tags=["jobs"])
def why_not_this_node(request: HttpRequest, job_id: Id) -> schemas.FitOut:
    job = find_job(request, job_id)
    return schemas.FitOut.model_validate(fit(view_of(job.cluster), job.info), from_attributes=True)


@router.post("/jobs/{int:job_id}/fix", response=ACCEPTED, tags=["actions"])
def fix_job(
    request: HttpRequest,
    job_id: Id,
    body: Body[schemas.FixIn] = schemas.FixIn(),  # noqa: B008
    wait: Wait = 0,
    key: Key = None,
) -> Any:
    job = find_job(request, job_id)
    return accepted(fixes.apply(job, body.name, sender(request, key), given=body.values, reason=body.reason), wait)


@router.post("/jobs/{int:job_id}/change", response=ACCEPTED, tags=["actions"])
def change_job(request: HttpRequest, job_id: Id, body: schemas.Changes, wait: Wait = 0, key: Key = None) -> Any:  # type: ignore[valid-type]
    cleared, fields = JobRequest(), given(body)
    reason = fields.pop("reason", "")
    changes = {name: getattr(cleared, name) if value is None else value for name, value in fields.items()}
    return accepted(commands.change(find_job(request, job_id), changes, "", sender(request, key), reason), wait)


@router.post("/jobs/{int:job_id}/move", response=ACCEPTED, tags=["actions"])
def move_job(request: HttpRequest, job_id: Id, body: schemas.MoveIn, wait: Wait = 0, key: Key = None) -> Any:
    """Keeps the job's QoS if the new queue allows it, and otherwise sets that queue's default."""
    job = find_job(request, job_id)
    return accepted(commands.change(job, {"queue": body.queue}, "", sender(request, key), body.reason), wait)


@router.post("/jobs/{int:job_id}/{action}", response=ACCEPTED, tags=["actions"])
def act_on_job(
    request: HttpRequest,
    job_id: Id,
    action: ActionName,
    body: Body[schemas.ActionIn] = schemas.ActionIn(),  # noqa: B008
    wait: Wait = 0,
    key: Key = None,
) -> Any:
    return accepted(
        commands.act(Action(action), find_job(request, job_id), body.seen, sender(request, key), body.reason), wait
    )


@router.post("/bulk/{action}", response={202: schemas.CommandList}, tags=["actions"])
def act_on_many(request: HttpRequest, action: ActionName, body: schemas.BulkIn, wait: Wait = 0, key: Key = None) -> Any:
    """One command for each cluster. Jobs that the action does not suit are skipped, each with its reason."""
    jobs = list(load_selection({pk: "" for pk in body.jobs if 0 < pk < 2**63}, served(request)))
    if unknown := set(body.jobs) - {job.pk for job, _ in jobs}:
        raise HttpError(404, f"There is no job {min(unknown)}.")
    sent = commands.act_on_many(Action(action), jobs, sender(request, key), body.reason)
    return Status(202, schemas.CommandList(items=[present.command(commands.wait_for(one, wait)) for one in sent]))


@router.get("/commands", response=schemas.CommandList, tags=["commands"])
def list_commands(request: HttpRequest) -> schemas.CommandList:
    """The latest fifty, each with its first ten items."""
    latest = Command.objects.sent_by(request.user).defer("typed").order_by("-pk")[:PAGE_SIZE]
    return schemas.CommandList(items=[present.summarised(summary) for summary in summaries(latest)])


@router.get("/commands/{int:command_id}", response=schemas.CommandOut, tags=["commands"])
def get_command(request: HttpRequest, command_id: Id, wait: Wait = 0) -> schemas.CommandOut:
    return present.command(
        commands.wait_for(get_object_or_404(Command.objects.sent_by(request.user), pk=command_id), wait)
    )


@router.get("/clusters", response=schemas.ClusterList, tags=["clusters"])
def list_clusters(request: HttpRequest) -> Any:
    return {"items": [present.cluster(cluster) for cluster in served(request).values()]}


@router.get("/clusters/{int:cluster_id}", response=schemas.ClusterDetail, tags=["clusters"])
def get_cluster(request: HttpRequest, cluster_id: Id) -> Any:
    cluster = cluster_named(request, cluster_id)
    return schemas.ClusterDetail(**present.cluster(cluster), inventory=inventory_for_viewer(cluster))


@router.post("/refresh", response={202: None}, tags=["clusters"])
def refresh(request: HttpRequest) -> Any:
    """Ask every scheduler now. `synced_at` of each cluster tells when it has answered."""
    clusters.ask_for_refresh(served(request).values())
    return Status(202, None)


@router.post("/clusters/{int:cluster_id}/reconnect", response={202: None}, tags=["clusters"])
def reconnect(request: HttpRequest, cluster_id: Id) -> Any:
    """One ssh login, after the connection has dropped. Any second factor is asked for in the portal's terminal."""
    clusters.ask_to_reconnect(cluster_named(request, cluster_id))
    return Status(202, None)


@router.post("/explain", response=schemas.ExplanationOut, tags=["explanations"])
def explain_reason(request: HttpRequest, body: schemas.ReasonIn) -> schemas.ExplanationOut:
    """Explains a pasted reason. It changes nothing."""
    if body.scheduler not in SCHEDULERS:
        raise InvalidRequest(f"scheduler: it must be one of {', '.join(SCHEDULERS)}.", "scheduler")
    if len(body.text) > MAX_REASON_LENGTH:
        raise InvalidRequest(f"text: longer than {MAX_REASON_LENGTH:,} characters.", "text")
    reason = NativeReason(body.text, body.code, body.subcode)
    return present.explanation(explain_pasted(body.scheduler, reason, served(request).values()))
