import email
import email.policy
import socket
from unittest.mock import Mock

import pytest
from aiosmtpd.controller import Controller
from django.contrib.auth.models import User

from jobs.domain.actions import Action
from jobs.domain.causes import Cause, Diagnosis
from jobs.domain.states import Flag, Source, State, Status
from jobs.domain.units import GIB
from jobs.models import Cluster, Job, Role, UnixAccount
from jobs.models.notification import Delivery, Notice, Outlet, Receipt
from jobs.queries.standing import clusters_for
from jobs.services import commands, notice_finding, notice_sending, notifications
from tests.portal.conftest import MANY
from tests.portal.scheduler import ADMIN_HELD, FAILED, HELD, RUNNING, WAITING


class MailServer:
    """A real one on loopback. Its port stays reserved while it is down."""

    def __init__(self):
        self.mails, self.refuses, self.controller = [], set(), None
        self.reserved = socket.socket()
        self.reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reserved.bind(("127.0.0.1", 0))
        self.port = self.reserved.getsockname()[1]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self.reserved.close()

    def start(self):
        self.controller = Controller(self, "127.0.0.1", self.port, server_hostname="localhost", ready_timeout=30)
        self.controller.start()

    def stop(self):
        self.controller.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refuses:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        mail.recipients = envelope.rcpt_tos
        self.mails.append(mail)
        return "250 OK"


@pytest.fixture
def smtp(settings):
    settings.SENDS_EMAIL, settings.DEFAULT_FROM_EMAIL = True, "portal@example.org"
    with MailServer() as server:
        options = {"host": "127.0.0.1", "port": server.port, "timeout": 20}
        settings.MAILERS = {"default": {"BACKEND": "django.core.mail.backends.smtp.EmailBackend", "OPTIONS": options}}
        yield server


@pytest.fixture
def poll(site):
    """Syncs and collects. The first sync has been made."""

    def poll():
        site.sync()
        notifications.collect(site.cluster)

    poll()
    return poll


@pytest.fixture
def send(later):
    def send(seconds=20):
        later(seconds=seconds)
        notifications.deliver()

    return send


def operate(site, action, reason):
    operator = site.user("olga", "operator")
    cluster = clusters_for(operator)[site.cluster.pk]
    jobs = list(Job.objects.filter(parent=None))
    for job in jobs:
        job.cluster = cluster
    commands.act_on_many(action, [(job, job.seen) for job in jobs], commands.Sender(user=operator), reason)


def test_an_operator_holding_many_jobs_is_one_mail_with_the_reason(site, scheduler, smtp, poll, send):
    for _ in range(MANY):
        scheduler.add()
    poll()
    operate(site, Action.HOLD, "They fill /scratch")
    scheduler.after["act"] = lambda: (poll(), send(), poll(), send())  # while the command runs
    site.work()
    poll()
    send()
    poll()
    send(3600)
    [mail] = smtp.mails
    assert (mail.recipients, mail["Subject"]) == (["alice@example.org"], f"[lab] {MANY:,} jobs: held")
    assert "The reason given was “They fill /scratch”." in mail.get_content()
    assert f"and {MANY - 10:,} more" in mail.get_content()


def subjects():
    return [notice.subject for notice in Notice.objects.order_by("pk")]


def page(portal, path="/notifications/"):
    response = portal.client.get(path)
    assert response.status_code == 200
    return response.content.decode()


def test_many_jobs_held_over_several_syncs_are_one_message(site, scheduler, smtp, poll, send):
    broken, missing = Status(State.PENDING, Flag.SYSTEM_HOLD, Source.JOB_ERROR), Cause.INPUT_MISSING
    for wave in range(4):
        for index in range(MANY // 4):
            scheduler.add(broken, diagnosis=Diagnosis(missing, facts={"path": f"/in/{wave}.{index}"}))
        poll()
        send(5 if wave < 2 else 600)
    assert subjects() == [f"{MANY:,} jobs: held"]
    [mail] = smtp.mails
    assert mail["Subject"] == f"[lab] {MANY * 3 // 4:,} jobs: held"
    assert "/in/0.0" in mail.get_content()
    assert f"job-{MANY}" in page(site, Notice.objects.get().path)


def test_a_steady_trickle_does_not_put_the_mail_off_for_ever(scheduler, smtp, poll, send):
    for _ in range(20):
        scheduler.add(ADMIN_HELD)
        poll()
        send(10)
    assert len(smtp.mails) == 1


def test_the_same_cause_much_later_is_a_new_message(scheduler, smtp, poll, send):
    for _ in range(2):
        scheduler.add(ADMIN_HELD)
        poll()
        send(3600)
    assert [mail["Subject"] for mail in smtp.mails] == ["[lab] Job 1 (job-1): held", "[lab] Job 2 (job-2): held"]


def test_each_kind_of_news_is_told_once_with_its_explanation(site, scheduler, poll):
    failing, finishing = scheduler.add(RUNNING), scheduler.add(RUNNING)
    scheduler.add(HELD)
    scheduler.add(WAITING)
    poll()
    assert subjects() == []
    huge = scheduler.add(request={"memory_per_node": 4096 * GIB}, memory=4096 * GIB)
    scheduler.end(failing, FAILED, exit_code=3)
    scheduler.end(finishing)
    poll()
    scheduler.set(huge, WAITING, comment="rewritten")
    poll()
    assert sorted(subjects()) == ["Job 1 (job-1): failed", "Job 2 (job-2): finished", "Job 5 (job-5): cannot start"]
    assert "exited with code 3" in Notice.objects.get(kind="failed").text
    assert "4 T" in Notice.objects.get(kind="never_starts").text


def test_a_hold_by_its_owner_is_no_news(site, poll):
    site.command(f"jobs/{site.synced().pk}/hold", {"reason": "later"})
    poll()
    assert (site.job("1").phase, subjects()) == ("held", [])


def test_a_job_held_again_between_two_readings_is_told_again(site, scheduler, poll, later):
    held = scheduler.add(ADMIN_HELD)
    poll()
    later(hours=1)
    scheduler.set(held, WAITING)
    site.sync()
    scheduler.set(held, ADMIN_HELD)
    poll()
    assert subjects() == ["Job 1 (job-1): held"] * 2


def test_an_operators_cancellation_is_told_with_its_reason(site, scheduler, poll):
    scheduler.add(RUNNING)
    scheduler.after["act"] = lambda: scheduler.end("1", Status(State.CANCELLED))
    poll()
    operate(site, Action.CANCEL, "It mines coins")
    site.work()
    poll()
    assert subjects() == ["Job 1 (job-1): cancelled by the site"]
    assert "It mines coins" in Notice.objects.get().text


@pytest.mark.parametrize(("wording", "told"), [("policy_retrying", []), ("policy_held", ["2 jobs: held"])])
def test_a_policys_hold_is_told_unless_it_is_a_step_of_a_retry(site, scheduler, poll, wording, told):
    for used in (17, 23):
        job = site.synced(ADMIN_HELD)
        verdict = Diagnosis(Cause.SITE_POLICY, wording, {"policy": "Memory", "note": f"It used {used} GB."})
        Job.objects.filter(pk=job.pk).update(imposed_by=Source.POLICY, verdict=verdict)
        scheduler.set(job.native_id, ADMIN_HELD, comment="rewritten")
    poll()
    assert subjects() == told
    assert all("It used 17 GB." in notice.text for notice in Notice.objects.all())


def test_an_operators_hold_of_an_array_is_told_once_with_its_reason(site, scheduler, poll, monkeypatch):
    tasks = [scheduler.add(WAITING, f"7_{task}", array_id="7", task_id=task) for task in range(3)]
    poll()
    real = scheduler.set
    monkeypatch.setattr(scheduler, "set", lambda _, status, **more: [real(task, status, **more) for task in tasks])
    operate(site, Action.HOLD, "Too many")
    site.work()
    poll()
    [notice] = Notice.objects.all()
    assert (notice.named[0]["native_id"], notice.count, "Too many" in notice.text) == ("7", 1, True)


def test_an_array_finishes_once_and_its_failed_tasks_are_one_message(scheduler, poll):
    def array(name):
        return [scheduler.add(RUNNING, f"{name}_{task}", array_id=name, task_id=task) for task in range(3)]

    good, bad = array("7"), array("8")
    poll()
    for task in good:
        scheduler.end(task)
    for task in bad:
        scheduler.end(task, FAILED, exit_code=1)
    poll()
    assert sorted(subjects()) == ["3 jobs: failed", "Job 7 (job-7_2): finished"]


def test_what_the_first_sync_finds_is_no_news_even_when_its_row_changes(site, scheduler, later):
    held = scheduler.add(ADMIN_HELD)
    scheduler.end(scheduler.add(), FAILED, exit_code=1)
    late = scheduler.add()
    scheduler.end(late, FAILED, exit_code=1)
    record = scheduler.records.pop(late)
    later(minutes=1)
    site.sync()
    site.work()
    scheduler.set(held, ADMIN_HELD, comment="changed")
    scheduler.records[late] = record
    site.sync()
    site.work()
    assert (Job.objects.filter(stuck=True).count(), subjects()) == (3, [])


def test_a_run_that_dies_loses_nothing_and_repeats_nothing(site, scheduler, poll, monkeypatch):
    scheduler.add(ADMIN_HELD)
    with monkeypatch.context() as patch:
        patch.setattr(notice_finding, "describe", Mock(side_effect=SystemExit))
        with pytest.raises(SystemExit):
            poll()
    poll()
    poll()
    assert subjects() == ["Job 1 (job-1): held"]


def test_nothing_new_costs_a_few_queries(site, poll, django_assert_max_num_queries):
    with django_assert_max_num_queries(7):
        notifications.collect(site.cluster)
        notifications.deliver()


def test_only_those_who_are_the_jobs_owner_are_told(site, scheduler, smtp, poll, send):
    Cluster.objects.update(login_suffix="@uni")
    site.cluster.refresh_from_db()
    for name in ("bob", "bob@uni", "Bob@uni", "carol@uni", "portal@uni", "root@uni"):
        site.user(name)
    site.user("olga", "operator")
    for login, account in (("robert", "bob"), ("carol@uni", "someone"), ("left", "bob")):
        UnixAccount.objects.create(user=site.user(login), cluster=site.cluster, username=account)
    User.objects.filter(username="left").update(is_active=False)
    for owner in ("bob", "carol", "portal", "root"):
        scheduler.add(ADMIN_HELD, owner=owner)
    poll()
    assert sorted(Receipt.objects.values_list("user__username", "notice__owner")) == [
        ("bob@uni", "bob"),
        ("robert", "bob"),
    ]
    assert "job-1" not in page(site)


def test_one_who_loses_the_account_is_told_no_more(site, scheduler, smtp, poll, send):
    scheduler.add(ADMIN_HELD)
    poll()
    assert "job-1" in page(site)
    UnixAccount.objects.create(user=site.user("alice"), cluster=site.cluster, username="")
    send()
    assert "job-1" not in page(site)
    assert (smtp.mails, Delivery.objects.count()) == ([], 0)


@pytest.mark.parametrize(
    "name", ["x\r\nBcc: eve@example.org", "=?utf-8?q?=0D=0ABcc:_eve?=", "<b>é\u2028\0\x85</b>", "長" * 900]
)
def test_a_jobs_name_stays_text(site, scheduler, smtp, poll, send, name):
    site.synced(ADMIN_HELD)
    Job.objects.update(name=name.replace("\0", ""))
    notifications.collect(site.cluster)
    notifications.tell_owners(Job.objects.all(), name, name)
    send()
    assert len(smtp.mails) == 2
    for mail in smtp.mails:
        assert (mail.recipients, mail["Bcc"], mail.get_content_type()) == (["alice@example.org"], None, "text/plain")
        assert mail["Subject"].strip().startswith(f"[lab] Job 1 ({name[0]}")
        assert mail["Subject"].isprintable()
    assert "<b>é" not in page(site)


def test_a_dead_mail_server_is_tried_ever_less_often_and_loses_nothing(scheduler, smtp, poll, send):
    smtp.stop()
    scheduler.add(ADMIN_HELD)
    poll()
    failures = []
    for seconds in (20, 5, 6, 15, 6):
        send(seconds)
        failures.append(Outlet.objects.get().failures)
    smtp.start()
    assert failures == [1, 1, 2, 2, 3]
    send(600)
    send(600)
    assert (len(smtp.mails), Outlet.objects.get().failures) == (1, 0)


def test_a_refused_address_holds_up_no_other_and_is_given_up_at_last(site, scheduler, smtp, poll, send):
    smtp.refuses.add("alice@example.org")
    site.user("bob")
    scheduler.add(ADMIN_HELD)
    scheduler.add(ADMIN_HELD, owner="bob")
    poll()
    send()
    assert [mail.recipients for mail in smtp.mails] == [["bob@example.org"]]
    for _ in range(notice_sending.MOST_REFUSALS - 1):
        assert Delivery.objects.exists()
        send(7 * 3600)
    assert not Delivery.objects.exists()


def test_a_second_sender_leaves_the_mail_to_the_first(scheduler, smtp, poll, send, monkeypatch):
    scheduler.add(ADMIN_HELD)
    poll()
    real = notice_sending.notice_mail.send
    monkeypatch.setattr(notice_sending.notice_mail, "send", lambda each: (notifications.deliver(), real(each)))
    send()
    assert len(smtp.mails) == 1


def test_the_mail_of_a_sender_that_was_killed_is_taken_up(scheduler, smtp, poll, send, monkeypatch):
    scheduler.add(ADMIN_HELD)
    poll()
    with monkeypatch.context() as patch:
        patch.setattr(notice_sending.notice_mail, "send", Mock(side_effect=SystemExit))
        with pytest.raises(SystemExit):
            send()
    send(30)
    assert len(smtp.mails) == 1


def test_an_alert_reaches_that_clusters_operators_once(site, smtp, send):
    site.user("olga", "operator")
    site.user("helen", "help_desk")
    site.user("otto", "operator", cluster=Cluster.objects.create(name="other", scheduler="slurm"))
    for count in (51, 52):
        notifications.alert_operators(site.cluster, "A policy stopped", f"It matched {count} jobs.", "/console/")
        send(0)
    [mail] = smtp.mails
    assert (mail.recipients, mail["Subject"]) == (["olga@example.org"], "[lab] A policy stopped")
    assert "http://127.0.0.1/console/" in mail.get_content()
    site.log_in("olga")
    assert "It matched 51 jobs." in page(site)
    Role.objects.all().delete()
    assert "It matched" not in page(site)


def test_a_policy_tells_each_owner_of_their_own_jobs(site, smtp, send):
    site.user("bob")
    jobs = [site.synced(owner=owner) for owner in ("alice", "bob", "alice")]
    notifications.tell_owners(jobs, "idle", "It uses no CPU.")
    send()
    told = {mail.recipients[0]: mail["Subject"] for mail in smtp.mails}
    assert told == {"alice@example.org": "[lab] 2 jobs: idle", "bob@example.org": "[lab] Job 2 (job-2): idle"}


def test_choices_decide_what_is_shown_and_what_is_mailed(site, scheduler, smtp, poll, send):
    chosen = {"in_portal": ["held"], "by_email": ["finished"]}
    assert site.client.post("/notifications/choices/", chosen).status_code == 302
    assert page(site, "/notifications/choices/").count(" checked") == 2
    scheduler.add(ADMIN_HELD)
    scheduler.end(scheduler.add())
    poll()
    send()
    assert [mail["Subject"] for mail in smtp.mails] == ["[lab] Job 2 (job-2): finished"]
    assert [receipt.notice.kind for receipt in Receipt.objects.all()] == ["held"]
    assert site.client.post("/notifications/choices/", {"by_email": "\0"}).status_code == 400


def test_the_bell_counts_what_is_unread(site, scheduler, poll):
    scheduler.add(ADMIN_HELD)
    poll()
    seen = Receipt.objects.get().pk
    scheduler.end(scheduler.add())
    poll()
    assert '2<span class="hidden"> unread' in page(site, "/jobs/")
    site.log_in("bob").post("/notifications/", {"newest": seen + 1})
    site.log_in("alice").post("/notifications/", {"newest": seen})
    assert '1<span class="hidden"> unread' in page(site, "/jobs/")


def test_the_list_is_paged_in_a_fixed_number_of_queries(site, django_assert_max_num_queries):
    job = site.synced()
    for index in range(35):
        notifications.tell_owners([job], f"topic {index}.", "")
    with django_assert_max_num_queries(8):
        first = site.client.get("/notifications/")
    assert b"topic 5." in first.content
    assert page(site, f"/notifications/?before={first.context['older']}").count("topic ") == 5


def test_old_notices_are_deleted(scheduler, poll, later, settings):
    settings.KEEP_DAYS = 10
    scheduler.add(ADMIN_HELD)
    for kept in (1, 1, 0):
        poll()
        assert Notice.objects.count() == kept
        later(days=6)


def test_personal_mode_tells_its_one_user(portal, scheduler):
    assert "Nothing to tell" in page(portal)
    for status in (WAITING, ADMIN_HELD):
        scheduler.add(status)
        portal.sync()
        portal.work()
    assert "Job 2 (job-2): held" in page(portal)
    assert "By email" not in page(portal, "/notifications/choices/")
