"""A list's filters, as people say them."""

from jobs.domain.causes import Cause
from jobs.explain.catalogue import common_entries
from jobs.explain.sentences import fill

_ANYONE = {"you": "its owner", "your": "its owner's"}
_NAMES = {"native_id": "Id", "phase": "State", "subject": "About"}
_WHOLE = {"stuck": "Stuck or failed", "array": "Tasks of one array", "template": "From one template"}


def cause_words(cause: Cause) -> str:
    return "Another reason" if cause is Cause.UNKNOWN else fill(common_entries()[cause].short, _ANYONE)


def filter_words(name: str, value: str) -> str:
    """Of a filter that is valid."""
    if name in _WHOLE:
        return _WHOLE[name]
    return cause_words(Cause(value)) if name == "cause" else f"{_NAMES.get(name, name.capitalize())}: {value or 'none'}"
