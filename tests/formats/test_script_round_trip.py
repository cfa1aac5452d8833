"""Request to script to request loses nothing that is not reported."""

from datetime import UTC, datetime
from posixpath import join

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from jobs.domain.request import Condition, CpuTime, Dependency, InvalidRequest, JobRequest, field_label
from jobs.domain.units import GIB, HOUR, MIB
from jobs.formats.documents import Reading, read_document, translate, write_document
from jobs.schedulers.dialect import dialects
from jobs.schedulers.registry import SCHEDULERS, adapter_class
from jobs.schedulers.script import user_script

AWKWARD = [*"a1 '\"\\$#%,:;=-/é`", "$(x)", "$HOME", "%j", " -V ", "'\"$nl\"'"]
WORDS = st.sampled_from(["a", "long", "x_1", "gpu"])
LINES = WORDS | st.lists(st.sampled_from(AWKWARD), min_size=1, max_size=5).map("".join)
TEXTS = st.lists(st.sampled_from([*AWKWARD, "\n", "\r", "\t", "\n#$ -h\n", "\n#BSUB -H\n"]), max_size=5).map("".join)
SIZES = st.sampled_from([MIB, 1500 * MIB, 4 * GIB, 5_000_001])
TIMES = st.sampled_from([1, 90, HOUR, 50 * HOUR + 1])
COUNTS = st.sampled_from([1, 2, 3, 8])
SCRIPTS = [
    "#!/bin/bash\n# remark\n\n./run \"$1\" 'it''s' $(date) \\\n  --more\n",
    "echo no first line",
    "#!/usr/bin/env python3\nif True:\n\tprint('a')\n",
    "#!/bin/tcsh\nsetenv A 1\n",
]
FIELDS = {
    "name": LINES,
    "args": st.lists(TEXTS, max_size=3).map(tuple),
    "environment": st.dictionaries(st.sampled_from(["A", "B_2"]), TEXTS),
    **dict.fromkeys(("working_directory", "stdin", "stdout", "stderr", "queue", "account", "qos", "container"), LINES),
    "reservation": st.sampled_from(["course", "12", "R12"]),
    **dict.fromkeys(("nodes", "tasks", "cpus_per_task", "gpus"), COUNTS),
    **dict.fromkeys(("memory_per_node", "memory_per_cpu", "disk"), SIZES),
    **dict.fromkeys(("walltime", "cpu_time_limit"), TIMES),
    **dict.fromkeys(
        ("candidate_machines", "features", "transfer_input", "transfer_output"),
        st.lists(LINES, min_size=1, max_size=2, unique=True).map(tuple),
    ),
    **dict.fromkeys(("exclusive", "rerunnable", "hold"), st.booleans()),
    **dict.fromkeys(
        ("individual_cpu_time", "total_cpu_time"), st.builds(CpuTime, floor=st.none() | st.just(1), ceiling=TIMES)
    ),
    "gpu_type": WORDS,
    "array": st.sampled_from(["0-9", "1-100%5", "2-20:2", "7", "0", "1,5,6"]),
    "depends_on": st.lists(
        st.builds(Dependency, st.sampled_from(["5", "12"]), st.sampled_from(Condition)), max_size=2
    ).map(tuple),
    "start_after": st.sampled_from(
        [datetime(2040, 7, 1, 12, 30, tzinfo=UTC), datetime(2041, 1, 2, 3, 4, 5, tzinfo=UTC)]
    ),
}
SAME_AS_UNSET = {"nodes": 1, "tasks": 1, "cpus_per_task": 1, "exclusive": False}


@st.composite
def requests(draw):
    program = draw(
        st.fixed_dictionaries({"script": st.sampled_from(SCRIPTS)}) | st.fixed_dictionaries({"command": LINES})
    )
    request = JobRequest(**program)
    for name in draw(st.lists(st.sampled_from(sorted(FIELDS)), min_size=2, max_size=10, unique=True)):
        try:
            (larger := JobRequest(**request.given(), **{name: draw(FIELDS[name])})).check()
        except InvalidRequest:
            continue
        request = larger
    return request


def meaning(request, name):
    value = getattr(request, name)
    if name == "script":
        return value and user_script(request)
    if name == "array":
        return request.array_tasks, request.array_throttle
    return SAME_AS_UNSET.get(name) if value is None else set(value) if name in ("depends_on", "features") else value


@pytest.mark.parametrize("scheduler", dialects())
@given(request=requests())
def test_whatever_does_not_come_back_is_named(scheduler, request):
    written = write_document(request, scheduler)
    back = read_document(written.text.encode(), scheduler).request
    for name in request.given():
        in_directory = name in ("stdout", "stderr") and join(request.working_directory or "", getattr(request, name))
        if meaning(back, name) not in (meaning(request, name), in_directory or object()):
            assert any(sentence.startswith(f"{field_label(name)}:") for sentence in written.lost), (name, written)
    assert back.hold == request.hold  # no text became a directive


@pytest.mark.parametrize("scheduler", dialects())
@given(args=FIELDS["args"], environment=FIELDS["environment"], is_script=st.booleans())
@example(args=(" a ",), environment={"A": " b "}, is_script=False)
def test_arguments_and_variables_always_come_back(scheduler, args, environment, is_script):
    program = {"script": SCRIPTS[0]} if is_script else {"command": "./run it"}
    request = JobRequest(**program, args=args, environment=environment)
    assert read_document(write_document(request, scheduler).text.encode(), scheduler).request == request


@pytest.mark.parametrize("scheduler", dialects())
def test_an_ordinary_request_comes_back_whole(scheduler):
    wanted = {"name": "fit", "account": "lab", "queue": "long", "working_directory": "/data/run", "stdin": "in.txt"}
    wanted |= {"stdout": "/logs/out", "stderr": "/logs/err", "walltime": 2 * HOUR, "memory_per_node": 4 * GIB}
    wanted |= {"array": "1-10", "hold": True, "rerunnable": True, "environment": {"A": "b c"}, "script": SCRIPTS[0]}
    offered = adapter_class(scheduler).capabilities.request_fields
    request = JobRequest(**{name: value for name, value in wanted.items() if name in offered})
    written = write_document(request, scheduler)
    back = read_document(written.text.encode(), prefer=scheduler)
    assert written.lost == ()
    assert (back.source, back.request.native, back.unhonoured) == (scheduler, (), ())
    assert {name: getattr(back.request, name) for name in request.given()} == request.given()


@pytest.mark.parametrize("target", SCHEDULERS)
@given(request=requests(), source=st.sampled_from(list(dialects())))
def test_any_translation_passes_the_targets_check(target, request, source):
    reading = read_document(write_document(request, source).text.encode(), source)
    for one in (reading, Reading(request=request, source="json")):
        translation = translate(one, target)
        adapter_class(target).check_request(translation.request)
        assert translation.request.walltime == one.request.walltime or one.request.walltime is None
