"""What can be said to someone whose job only waits its turn."""

from datetime import UTC, tzinfo

from jobs.domain.info import JobInfo, Outlook
from jobs.explain.catalogue import phrases
from jobs.explain.cluster_view import ClusterView
from jobs.explain.sentences import listed, phrase


def turn(view: ClusterView, info: JobInfo, outlook: Outlook, zone: tzinfo = UTC) -> list[str]:
    said = (_place(info, outlook), _share(view, info, outlook), _factors(outlook), _estimate(view, outlook, zone))
    return [sentence for sentence in said if sentence]


def _place(info: JobInfo, outlook: Outlook) -> str:
    if not outlook.place:
        return ""
    if outlook.place == 1:
        return phrase("turn.first", queue=info.effective.queue)
    return phrase("turn.place", place=outlook.place, queue=info.effective.queue)


def _share(view: ClusterView, info: JobInfo, outlook: Outlook) -> str:
    membership = view.membership(info.owner, info.effective.account, info.effective.queue)
    if not membership or not membership.share or membership.share_used is None or outlook.place == 1:
        return ""
    if outlook.factors and not any("share" in name.lower() for name in outlook.factors):
        return ""  # this site's priorities do not go by it
    key = "turn.over_share" if membership.share_used > membership.share else "turn.within_share"
    return phrase(
        key, account=membership.account, used=_percent(membership.share_used), share=_percent(membership.share)
    )


def _percent(part: float) -> str:
    """Shares on a large cluster are small."""
    return f"{part:.0%}" if part >= 0.095 or not part else f"{part * 100:.2g}%"


def _factors(outlook: Outlook) -> str:
    names = phrases()["factor"]
    parts = [
        phrase("turn.factor", name=str(names.get(name.lower().replace("_", ""), name)), points=round(points, 2))
        for name, points in sorted(outlook.factors.items(), key=lambda factor: -abs(factor[1]))
        if points
    ]
    priority = None if outlook.priority is None else round(outlook.priority, 2)
    return phrase("turn.factors", priority=priority, parts=listed(parts))


def _estimate(view: ClusterView, outlook: Outlook, zone: tzinfo) -> str:
    if not outlook.estimated_start or outlook.estimated_start <= view.now:
        return ""
    return phrase("turn.estimate", zone, start=outlook.estimated_start)
