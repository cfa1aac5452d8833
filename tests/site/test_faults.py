"""A site under faults. WHYQUEUED_FAULT_COMMANDS=1000 makes it the long test."""

import json
import os
import random
import subprocess
import threading
import time
import urllib.error
from collections import Counter
from http.client import HTTPException
from itertools import pairwise

import pytest
from redis import Redis

from tests.cluster import Cluster
from tests.e2e.portal import ServerError, until
from tests.site.centre import Centre

pytestmark = pytest.mark.cluster

COMMANDS = int(os.environ.get("WHYQUEUED_FAULT_COMMANDS", "80"))
USERS = ("alice", "bob")
PHASES = {"JobHeldUser": "held", "BeginTime": "waiting"}
# Notes each client that is run, before it runs.
SPY = """
cd /opt/slurm/bin; install -m 666 /dev/null /tmp/calls
for client in sbatch scontrol scancel squeue; do
  mv $client $client.real
  printf '#!/bin/bash\\necho "$(date +%%s.%%N) %s $*" >>/tmp/calls\\n' $client >$client
  printf 'exec -a %s %s "$@"\\n' $client $PWD/$client.real >>$client
  chmod 755 $client
done
"""


@pytest.fixture(scope="module")
def slurm():
    with Cluster("faults", "slurm") as cluster:
        cluster.run("root", "sh", "-ec", SPY)
        cluster.run(
            "root", "sh", "-ec", "sed -i 's/^MinJobAge=.*/MinJobAge=7200/' /etc/slurm/slurm.conf; scontrol reconfigure"
        )
        yield cluster


@pytest.fixture(scope="module")
def centre(slurm, tmp_path_factory):
    with Centre(tmp_path_factory.mktemp("centre"), slurm, COMMANDS_PER_MINUTE="100000") as centre:
        centre.open(workers=4, beats=2)
        centre.users = {name: centre.user(name) for name in USERS}
        yield centre


def calls(slurm):
    lines = slurm.run("root", "cat", "/tmp/calls").stdout.splitlines()
    return [(float(at), call) for at, _, call in (line.partition(" ") for line in lines)]


def test_two_beats_and_four_workers_sync_once_and_act_once(slurm, centre):
    alice, began = centre.users["alice"], time.time()
    jobs = [alice.submit(name=f"once-{n}", start_after="2099-01-01T00:00:00Z") for n in range(8)]
    for job in jobs:
        alice.command(f"jobs/{job}/hold")

    def syncs():
        whole_queue = ("--states=all --Format", "Reason")
        return [at for at, call in calls(slurm) if at > began and all(words in call for words in whole_queue)]

    until(lambda: len(syncs()) >= 7, "seven syncs", seconds=120, pause=2)
    gaps = [later - earlier for earlier, later in pairwise(syncs())]
    # They are due every five seconds. A late one shortens one gap, and a second poller every other one at least.
    assert sum(gap < 4 for gap in gaps) < len(gaps) // 2, gaps
    changes = Counter(
        call for at, call in calls(slurm) if at > began and (call.startswith("sbatch") or "hold " in call)
    )
    assert (len(changes), set(changes.values())) == (16, {1})


def test_no_command_is_lost_or_sent_twice_and_the_mirror_ends_equal_to_slurm(slurm, centre):
    redis = Redis.from_url(centre.redis.url)

    def bounce(*processes):
        for process in processes:
            process.stop()
        for process in processes:
            process.start()

    def bounce_slurmctld():
        slurm.run("root", "sh", "-ec", "slurm-daemon stop slurmctld; sleep 2; slurm-daemon start slurmctld")

    faults = [lambda: bounce(*centre.workers), redis.flushall, lambda: bounce(centre.redis)]
    faults += [lambda: bounce(centre.postgresql), lambda: bounce(*centre.workers[:2]), bounce_slurmctld]
    accepted, names = {}, []

    def send(user, path, body, key):
        """As a careful client would: again with the same key, until it knows."""

        def attempt():
            try:
                return centre.users[user].request("POST", f"/api/v1/{path}", body, {"Idempotency-Key": key})
            except ServerError, urllib.error.URLError, HTTPException, ConnectionError:
                return None

        reply = until(attempt, path, seconds=120, pause=0.5)
        assert reply.status in (202, 409), reply.text
        if reply.status == 202:
            accepted[reply.json["id"]] = user

    def one_more(chance, number):
        user = chance.choice(USERS)
        try:
            live = [job for job in centre.users[user].get("jobs")["items"] if job["state"] == "Pending"]
        except ServerError:
            live = []
        if len(live) < 3 or chance.random() < 0.5:
            names.append(f"job-{number}")
            request = {"name": names[-1], "command": "true", "start_after": "2099-01-01T00:00:00Z"}
            return send(user, "jobs", request | {"hold": chance.random() < 0.5}, str(number))
        job = chance.choice(live)
        action = "cancel" if chance.random() < 0.3 else "release" if job["phase"] == "held" else "hold"
        return send(user, f"jobs/{job['id']}/{action}", None, str(number))

    chance, order = random.Random(6), random.Random(7)
    rounds = max(COMMANDS // 250, 1)
    schedule = [fault for _ in range(rounds) for fault in order.sample(faults, len(faults))]
    number = 0
    for done, fault in enumerate(schedule, 1):
        failures = []
        striking = threading.Timer(order.uniform(0.3, 1.5), _guarded, (fault, failures))
        striking.start()
        while len(accepted) < COMMANDS * done / len(schedule):
            one_more(chance, number := number + 1)
            time.sleep(0.2)
        striking.join()
        assert not failures

    def outcomes():
        code = "print(json.dumps(list(CommandItem.objects.values_list('command', 'command__status', 'outcome'))))"
        return {
            command: (status, outcome) for command, status, outcome in json.loads(centre.python(f"import json; {code}"))
        }

    until(lambda: {status for status, _ in outcomes().values()} == {"done"}, "every outcome", seconds=400, pause=3)
    ended = outcomes()
    assert accepted.keys() <= ended.keys()
    tally = Counter(ended[command][1] for command in accepted)
    print(f"{len(accepted)} commands, {len(schedule)} faults: {dict(tally)}")
    assert tally["done"] > len(accepted) / 2

    listed = [line.split() for line in slurm.run("root", "squeue", "-htall", "-o%i %j %u %T %r").stdout.splitlines()]
    assert [name for name, count in Counter(row[1] for row in listed).items() if count > 1] == []
    truth = {
        row[0]: (row[1], row[2], PHASES.get(row[4], "waiting") if row[3] == "PENDING" else row[3].lower())
        for row in listed
    }

    def mirror():
        jobs = centre.operator.get("jobs", limit=1000)["items"]
        return len(jobs), {job["native_id"]: (job["name"], job["owner"], job["phase"]) for job in jobs}

    until(lambda: mirror() == (len(truth), truth), lambda: set(mirror()[1].items()) ^ set(truth.items()), pause=2)
    assert all(job["requested"] for job in centre.operator.get("jobs", limit=1000)["items"])


def _guarded(fault, failures):
    try:
        fault()
    except (AssertionError, subprocess.CalledProcessError) as error:
        failures.append(error)
