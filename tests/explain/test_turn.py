from dataclasses import replace

from jobs.domain.info import Outlook
from jobs.explain.turn import turn
from tests.explain.site import MEMBERSHIPS, NOW, cluster, job


def with_share(used):
    return cluster(memberships=(replace(MEMBERSHIPS[0], share=0.1, share_used=used),))


def test_place_fair_share_factors_and_estimate():
    outlook = Outlook(
        place=4, priority=1200, factors={"age": 1000, "fair_share": 200, "qos": 0}, estimated_start=NOW + 60
    )
    place, share, factors, estimate = turn(with_share(0.31), job(), outlook)
    assert place == "It is number 4 in line in queue short."
    assert "account physics has had 31% of the cluster's recent use, against a share of 10%" in share
    assert factors == "Its priority of 1,200 comes from time in the queue (1,000) and fair share (200)."
    assert "Fri 15 Jan 2027, 08:01 UTC. That is only an estimate" in estimate


def test_an_account_within_its_share_is_not_blamed():
    assert "within its fair share, with 0.4%" in turn(with_share(0.004), job(), Outlook())[0]


def test_fair_share_is_not_blamed_at_the_head_of_the_line_or_where_it_does_not_count():
    assert turn(with_share(0.9), job(), Outlook(place=1)) == ["It is first in line in queue short."]
    assert "share" not in " ".join(turn(with_share(0.9), job(), Outlook(place=2, factors={"age": 5})))


def test_nothing_is_said_that_is_not_known_or_is_past():
    assert turn(cluster(), job(), Outlook(estimated_start=NOW - 1)) == []
