"""What has become of commands, for those who sent them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.models import AnonymousUser
from django.db.models import Count, Max, Q
from django.utils import timezone

from jobs.models import Command, CommandItem, Job, Outcome
from jobs.models.command import OPEN_OUTCOMES

NEWS_FOR = timedelta(seconds=30)
_JOB_COLUMNS = ("native_id", "name")


@dataclass(frozen=True, slots=True)
class Summary:
    command: Command
    tally: Mapping[Outcome, int]
    items: Sequence[CommandItem]  # the first few, starting with those that did not succeed

    @property
    def size(self) -> int:
        return sum(self.tally.values())

    @property
    def begun(self) -> int:
        """How many the worker has reached."""
        return self.size - self.tally.get(Outcome.UNSENT, 0)

    @property
    def trouble(self) -> str:
        """What was said of the first item that did not succeed."""
        failed = next((item for item in self.items if not item.open and item.outcome != Outcome.DONE), None)
        return (failed.message or failed.get_outcome_display()) if failed else ""

    @property
    def job(self) -> Job | None:
        """The job that it is about, if it is about one. A copy stands for the job that it replaces."""
        if len({item.job_id or -item.pk for item in self.items}) != 1:
            return None
        return next((item.submitted for item in self.items if item.submitted), self.items[0].job)


def summaries(commands: Iterable[Command], most_items: int = 10) -> list[Summary]:
    if not (commands := list(commands)):
        return []
    counts: dict[int, dict[str, int]] = defaultdict(dict)
    counted = CommandItem.objects.filter(command__in=commands).order_by().values_list("command", "outcome")
    for pk, outcome, count in counted.annotate(Count("pk")):
        counts[pk][outcome] = count
    columns = [f"{relation}__{column}" for relation in ("job", "submitted") for column in _JOB_COLUMNS]
    items = CommandItem.objects.select_related("job", "submitted")
    items = items.only("command", "outcome", "message", "field", *columns)
    small = [pk for pk, count in counts.items() if sum(count.values()) <= most_items]
    found: dict[int, list[CommandItem]] = defaultdict(list)
    for item in sorted(items.filter(command__in=small), key=lambda item: item.outcome == Outcome.DONE):
        found[item.command_id].append(item)
    for pk in counts.keys() - small:
        if counts[pk].keys() != {Outcome.DONE}:
            found[pk] += items.filter(command=pk).exclude(outcome=Outcome.DONE)[:most_items]
        found[pk] += items.filter(command=pk, outcome=Outcome.DONE)[: most_items - len(found[pk])]
    return [
        Summary(each, {kind: counts[each.pk][kind] for kind in Outcome if kind in counts[each.pk]}, found[each.pk])
        for each in commands
    ]


def news(user: AbstractBaseUser | AnonymousUser, job: Job | None = None) -> list[Summary]:
    """Commands that are under way or have just ended, the latest first."""
    lately = Q(touched_at__gte=timezone.now() - NEWS_FOR)
    unfinished = Q(status__in=[status for status in Command.Status if status != Command.Status.DONE])
    commands = Command.objects.sent_by(user).filter(lately | unfinished).defer("typed").order_by("-pk")
    found = list(commands.filter(pk__in=job.command_items.values("command"))[:1] if job else commands[:3])
    return summaries(found[:1] + [command for command in found[1:] if command.open])


def news_stamp(user: AbstractBaseUser | AnonymousUser) -> str:
    """Differs once a command of theirs has moved on, or its news has expired."""
    latest = Command.objects.filter(user=user.pk or 0).aggregate(at=Max("touched_at"))["at"]
    return f"{latest.timestamp()}{'+' * (latest >= timezone.now() - NEWS_FOR)}" if latest else ""


def under_way(jobs: Sequence[Job]) -> dict[int | None, str]:
    """The action of each job's open command."""
    items = CommandItem.objects.filter(job__in=[job.pk for job in jobs], outcome__in=OPEN_OUTCOMES)
    return dict(items.values_list("job", "command__action"))
