"""A page's script moves its times on in the words that the server would use."""

from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from pathlib import Path

import pytest
from django.utils.html import strip_tags

from jobs.domain.units import DAY, HOUR, say_duration_briefly
from jobs.templatetags.portal import when

pytestmark = pytest.mark.browser

CLOCK = Path(__file__).parents[2] / "static/clock.js"
AGES = [0, 59, 60, 100, HOUR, HOUR + 600, 89 * 60, 91 * 60, DAY + 120, DAY + 5 * HOUR, 37 * HOUR, 1200 * DAY]


def test_the_script_and_the_server_agree_though_the_browsers_clock_is_wrong(page, monkeypatch):
    now = datetime(2027, 1, 15, tzinfo=UTC)
    monkeypatch.setattr("django.utils.timezone.now", lambda: now)
    moments = [now - timedelta(seconds=age) for age in (*AGES, -600, -3 * DAY)]
    page.clock.set_fixed_time(now + timedelta(hours=3))
    page.set_content(
        "".join(f'<time datetime="{m.isoformat()}"></time><b data-since="{m.isoformat()}"></b>' for m in moments)
    )
    page.add_script_tag(content=CLOCK.read_text().replace("export ", ""))
    page.evaluate("date => showTimes(date)", format_datetime(now, usegmt=True))
    assert page.locator("time").all_text_contents() == [strip_tags(when(moment)) for moment in moments]
    assert page.locator("b").all_text_contents()[:-2] == [say_duration_briefly(age - age % 60 or age) for age in AGES]
