"""/healthz and /readyz, for a load balancer. They need no login, and tell nothing but yes or no."""

from collections.abc import Callable

from django.core.cache import caches
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from django.http import HttpRequest, HttpResponse, JsonResponse
lazy from redis import RedisError

Handler = Callable[[HttpRequest], HttpResponse]


def probes(handle: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path == "/healthz":
            return JsonResponse({"alive": True})
        if request.path == "/readyz":
            parts = {"database": not database_fault(), "broker": not broker_fault()}
            return JsonResponse(parts, status=200 if all(parts.values()) else 503)
        return handle(request)

    return middleware


def database_fault() -> str | None:
    try:
        executor = MigrationExecutor(connection)
    except DatabaseError as error:
        return f"WHYQUEUED_DATABASE_URL: PostgreSQL does not answer. Start it, or correct the address. {error}"
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        return "The database's tables are missing or out of date. Run: whyqueued manage migrate"
    return None


def broker_fault() -> str | None:
    try:
        caches["shared"].get("probe")
    except RedisError as error:
        return f"WHYQUEUED_REDIS_URL: Redis does not answer. Start it, or correct the address. {error}"
    return None
