from datetime import UTC, datetime

import pytest

from jobs.domain.causes import Cause, Diagnosis
from jobs.domain.inventory import Limit, NodeState, Per, ReservationInfo
from jobs.domain.states import State, Status
from jobs.domain.units import DAY, GIB, HOUR
from jobs.explain.catalogue import Who
from jobs.explain.cluster_view import Running
from jobs.explain.real_cause import real_cause
from tests.explain.site import HELD_BY_OWNER, IN_LINE, NODES, NOW, QUEUES, altered, cluster, job, maintenance, told


def test_a_job_shown_as_priority_that_is_too_long_is_impossible():
    said = told(cluster(), job(walltime=3 * DAY))
    assert said.headline == "This job can never start as it is."
    assert said.detail == (
        "It asks for 3 days, and queue short allows 4 hours. Queue long allows 7 days and has 12 nodes that fit."
    )
    assert (said.cause, said.waiting_helps, said.who_can_act) == (Cause.IMPOSSIBLE_REQUEST, False, Who.OWNER)


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"memory_per_node": 512 * GIB}, "512 GiB on one node, and the largest in queue short has 16 GiB. Queue himem"),
        ({"cpus_per_task": 64}, "64 cores on one node, and the largest in queue short has 8 cores."),
        ({"nodes": 5}, "It asks for 5 nodes, and queue short has 4."),
        ({"tasks": 33}, "33 cores, and the most that the nodes of queue short can give it is 32."),
        ({"tasks": 16, "memory_per_cpu": 8 * GIB}, "have the memory for only 8."),
        ({"disk": 200 * GIB}, "200 GiB of disk"),
        ({"features": ("amd",)}, "nodes with amd, and queue short has none. Queue long has 12 nodes that fit."),
        ({"candidate_machines": ("nowhere",)}, "only on nowhere"),
        ({"gpus": 1}, "no node in queue short has any. Queue gpu has 1 node that fits."),
        ({"queue": "gpu", "gpus": 1, "gpu_type": "h100"}, "have only a100."),
        ({"queue": "short,himem", "walltime": DAY}, "None of the 2 queues that it may use can run it."),
    ],
)
def test_what_no_node_can_give_is_named_with_its_numbers(asked, words):
    said = told(cluster(), job(**asked))
    assert said.cause is Cause.IMPOSSIBLE_REQUEST
    assert words in said.detail


@pytest.mark.parametrize(
    "asked",
    [
        {},
        {"walltime": 4 * HOUR, "cpus_per_task": 8, "memory_per_node": 16 * GIB, "nodes": 4},
        {"queue": "short,long", "walltime": DAY},
        {"queue": "hidden", "walltime": 100 * DAY},
        {"features": ("[a*2&b]",)},
    ],
)
def test_a_job_that_may_run_keeps_the_schedulers_reason(asked):
    assert real_cause(cluster(), job(**asked), IN_LINE) == IN_LINE


def test_only_a_pending_job_is_judged():
    assert real_cause(cluster(), job(Status(State.RUNNING), walltime=9 * DAY), IN_LINE) == IN_LINE
    assert real_cause(cluster(), job(walltime=9 * DAY), None) is None


def test_where_machines_come_and_go_it_is_impossible_only_if_the_scheduler_agrees():
    view, huge = cluster(nodes_complete=False), job(cpus_per_task=500)
    assert real_cause(view, huge, IN_LINE) == IN_LINE
    assert real_cause(view, huge, Diagnosis(Cause.IMPOSSIBLE_REQUEST)).wording == "no_node_large_enough"


def test_a_second_obstacle_is_told_too():
    detail = told(cluster(), job(walltime=9 * DAY, cpus_per_task=64)).detail
    assert "9 days" in detail
    assert "There is a second obstacle. It asks for 64 cores" in detail


def test_a_hold_or_a_dependency_stays_the_cause_but_the_rest_is_told():
    held = told(cluster(), job(HELD_BY_OWNER, walltime=3 * DAY), Diagnosis(Cause.USER_HOLD))
    assert held.cause is Cause.USER_HOLD
    assert "Even after that, it could never start as it is. It asks for 3 days" in held.detail
    assert told(cluster(), job(walltime=3 * DAY), Diagnosis(Cause.DEPENDENCY_WAITING)).waiting_helps is False


def test_a_stale_qos_is_recognised():
    said = told(cluster(), job(queue="long", qos="debug"))
    assert said.cause is Cause.QOS_OR_ACCOUNT_INVALID
    assert "Queue long does not allow QoS debug, only normal and slow." in said.detail


def test_an_account_that_the_queue_refuses_is_named():
    said = told(cluster(), job(queue="gpu", account="biology"))
    assert said.cause is Cause.ACCESS_DENIED
    assert "does not admit account biology, only physics" in said.detail


def cores_limit(per=Per.USER, value=100, **scope):
    return Limit(resource="cores", per=per, value=value, **scope)


def holding(jobs, cores, user="alice"):
    return Running(user=user, account="physics", qos="normal", queue="long", jobs=jobs, cores=cores)


def test_a_limit_is_named_with_what_uses_it_up():
    view = cluster([holding(3, 96), holding(9, 50, "bob")], limits=(cores_limit(qos="normal"),))
    said = told(view, job(cpus_per_task=8))
    assert (said.cause, said.waiting_helps) == (Cause.USER_LIMIT, True)
    assert said.detail.startswith(
        "Your 3 running jobs hold 96 of your 100 cores, and it needs 8. The limit is that of QoS"
    )
    assert told(view, job(cpus_per_task=4)).cause is Cause.PRIORITY
    assert told(view, job(cpus_per_task=8, qos="debug")).cause is Cause.PRIORITY


def test_jobs_are_not_counted_when_they_do_not_account_for_the_schedulers_figure():
    view = cluster([holding(3, 40)], limits=(cores_limit(user="alice", used=96),))
    assert told(view, job(cpus_per_task=8)).detail.startswith("Your running jobs hold 96 of your 100 cores")


def test_a_groups_limit_counts_everyones_jobs():
    view = cluster([holding(1, 46), holding(4, 50, "bob")], limits=(cores_limit(Per.GROUP, account="physics"),))
    said = told(view, job(cpus_per_task=8))
    assert (said.cause, said.who_can_act) == (Cause.GROUP_LIMIT, Who.GROUP)
    assert said.detail.startswith("5 running jobs hold 96 of the 100 cores")


def test_a_limit_on_the_number_of_jobs():
    view = cluster([holding(2, 2)], limits=(Limit(resource="jobs", per=Per.USER, value=2),))
    assert told(view, job()).headline == "You may run only 2 jobs at a time."


def test_a_job_that_is_over_a_shared_limit_by_itself_is_impossible():
    said = told(cluster(limits=(cores_limit(value=4, qos="normal"),)), job(cpus_per_task=8))
    assert "It asks for 8 cores, and QoS normal allows one user 4 cores in all." in said.detail


def test_a_qos_limit_overrides_an_accounts():
    limits = (cores_limit(Per.JOB, 2, account="physics"), cores_limit(Per.JOB, 8, qos="normal"))
    assert told(cluster(limits=limits), job(cpus_per_task=8)).cause is Cause.PRIORITY
    assert told(cluster(limits=limits), job(cpus_per_task=8, qos="debug")).cause is Cause.IMPOSSIBLE_REQUEST


def test_an_allocation_is_told_only_when_the_scheduler_blames_it():
    limit = Limit(resource="core_time", per=Per.GROUP, value=100 * HOUR, used=98 * HOUR, account="physics")
    view, info = cluster(limits=(limit,)), job(cpus_per_task=4)
    assert told(view, info).cause is Cause.PRIORITY
    assert (
        "It might use 4 core-hours, and 2 core-hours" in told(view, info, Diagnosis(Cause.ALLOCATION_EXHAUSTED)).detail
    )


def test_the_maintenance_that_it_would_run_into_is_named():
    view = cluster(reservations=(maintenance(2 * HOUR),))
    assert told(view, job(walltime=3 * HOUR)).detail == (
        "It asks for 3 hours, and maintenance (upgrade) takes the nodes that it needs on Fri 15 Jan 2027, 10:00 UTC. "
        "As it is, it waits until that ends on Sat 16 Jan 2027, 10:00 UTC."
    )
    assert told(view, job(walltime=2 * HOUR)).cause is Cause.PRIORITY


@pytest.mark.parametrize(
    ("window", "wording"),
    [(maintenance(-HOUR), "maintenance_now"), (maintenance(-2 * DAY), ""), (maintenance(60, "s[1-3]"), "")],
)
def test_maintenance_counts_only_while_it_takes_the_nodes_that_are_needed(window, wording):
    assert real_cause(cluster(reservations=(window,)), job(), IN_LINE).wording == wording


def test_a_reservation_keeps_others_out_and_its_own_jobs_waiting_for_it():
    course = ReservationInfo(name="course", starts_at=NOW + 60, machines="s[1-4]", users=("alice",))
    view = cluster(reservations=(course,))
    assert real_cause(view, job(), IN_LINE).wording == "reservation_ahead"
    assert real_cause(view, job(reservation="course"), IN_LINE).wording == "own_reservation_ahead"


def test_nodes_that_are_down_and_a_stopped_queue_are_not_impossibilities():
    down = told(cluster(nodes=altered(NODES, "g", state=NodeState.DOWN, reason="fan")), job(queue="gpu"))
    assert down.cause is Cause.NODES_UNAVAILABLE
    assert "Out of service: g1 (fan)." in down.detail
    assert told(cluster(queues=altered(QUEUES, "short", starts_jobs=False)), job()).cause is Cause.QUEUE_CLOSED


@pytest.mark.parametrize(("starts_in", "cause"), [(120, Cause.NODES_UNAVAILABLE), (DAY, Cause.BEGIN_TIME)])
def test_a_job_that_its_only_nodes_death_requeued_is_not_told_to_wait_two_minutes(starts_in, cause):
    view = cluster(nodes=altered(NODES, "g", state=NodeState.DOWN))
    requeued = job(queue="gpu", start_after=datetime.fromtimestamp(NOW + starts_in, UTC))
    assert told(view, requeued, Diagnosis(Cause.BEGIN_TIME)).cause is cause
    assert told(cluster(), requeued, Diagnosis(Cause.BEGIN_TIME)).cause is Cause.BEGIN_TIME
