"""Host lists, such as node[1-4],gpu7."""

import re
from collections.abc import Iterable
from functools import lru_cache

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException
from ClusterShell.RangeSet import RangeSetException

from jobs.explain.sentences import listed

MAX_HOSTS = 1_000_000
MOST_NAMED = 64  # in a host list that a page shows or filters by


@lru_cache(maxsize=256)
def expand(hosts: str) -> frozenset[str] | None:
    """None for what is not a plain host list: a pattern, a host group, or more names than any cluster has."""
    if not re.fullmatch(r"[\w.,\[\]-]*", hosts, re.ASCII) or most_names(hosts) > MAX_HOSTS:
        return None
    if "[" not in hosts:
        return frozenset(filter(None, hosts.split(",")))
    try:
        return frozenset(NodeSet(hosts, resolver=RESOLVER_NOGROUP))
    except NodeSetException, RangeSetException, ValueError:
        return None


def short_name(host: str) -> str:
    """Schedulers mix n1, N1.example.org and slot1@n1."""
    return host.rpartition("@")[2].partition(".")[0].lower()


def short_names(hosts: str) -> list[str]:
    return sorted({short_name(name) for name in expand(hosts) or hosts.split(",")})


def say_hosts(names: Iterable[str], most: int = 3) -> str:
    ordered = sorted(names)
    return listed([*ordered[:most], f"{len(ordered) - most:,} more"] if len(ordered) > most else ordered)


def most_names(hosts: str) -> int:
    """Counted from the text, since NodeSet would build n[1-999999999] to measure it."""
    total, product = 0, 1
    for ranges, comma in re.findall(r"\[([^\[\]]*)\]|(,)", hosts):
        if comma:
            total, product = total + product, 1
            continue
        bounds = [[int(n[:12]) for n in re.findall(r"\d+", part)] or [0] for part in ranges.split(",")]
        product = min(product * sum(max(pair) - min(pair) + 1 for pair in bounds), MAX_HOSTS + 1)
    return total + product
