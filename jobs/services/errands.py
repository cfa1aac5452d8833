"""Quick questions that a page must wait for, and only a worker can answer. Answers pass through the cache."""

import secrets
import time
from collections.abc import Callable
from typing import Any

from django.core.cache import caches
lazy from redis import RedisError

from jobs.domain.request import InvalidRequest
from jobs.schedulers.errors import NotSent, SchedulerError, TimedOut
from jobs.services import dispatch

PATIENCE = 20


def ask(task: str, cluster_id: int, *arguments: object) -> Any:
    """Raises SchedulerError."""
    key, deadline = f"errand-{secrets.token_hex(16)}", time.time() + PATIENCE
    dispatch.later(task, cluster_id, key, deadline, *arguments)
    pause = 0.005
    try:
        while (reply := caches["shared"].get(key)) is None:
            if time.time() > deadline:
                raise TimedOut(f"The cluster gave no answer in {PATIENCE} seconds.")
            time.sleep(pause)
            pause = min(pause * 1.3, 0.1)
        caches["shared"].delete(key)
    except RedisError:
        raise NotSent("The portal cannot reach its workers just now.") from None
    problem, result = reply
    if problem:
        raise SchedulerError(problem)
    return result


def answer(key: str, deadline: float, work: Callable[[], object]) -> None:
    if time.time() < deadline:
        try:
            caches["shared"].set(key, ("", work()), PATIENCE)
        except (SchedulerError, InvalidRequest) as error:
            caches["shared"].set(key, (str(error), None), PATIENCE)
