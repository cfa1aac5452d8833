"""Telling what a file is, and taking its request to another scheduler."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobs.domain.request import MAX_SCRIPT_SIZE, InvalidRequest, JobRequest
from jobs.domain.units import GIB
from jobs.formats.documents import read_document, translate, write_document
from jobs.schedulers.dialect import dialects
from tests.formats.test_script_reading import CASES, PREFIXES

SCRIPT = "#!/bin/bash\n#SBATCH -J café -t 5\necho one \\\n  two\n"


def taken_to(target, text):
    return translate(read_document(text.encode()), target)


@pytest.mark.parametrize(
    ("text", "prefer", "source"),
    [
        ("#!/bin/sh\n#$HOME/old\nqueue add\n", None, None),
        ("{ echo a; } >b\n", None, None),
        ('{"command": "true"}', None, "json"),
        ("#PBS -l nodes=1:ppn=2\nx\n", None, "torque"),
        ("#PBS -l nodes=1:ppn=2\nx\n", "openpbs", "openpbs"),
        ("#PBS -l ncpus=2\nx\n", None, "openpbs"),
        ("#PBS -l select=1\nx\n", "torque", "openpbs"),
        ("#PBS -t 1-4\nx\n", "openpbs", "torque"),
        ("#PBS -N a\n#SBATCH -J a\nx\n", "slurm", "slurm"),
        ("#SBATCH -n1\ncat <<E\n#$ -N a\n#$ -A b\nE\n", "gridengine", "slurm"),
        ("Executable=a\nQueue\n", "slurm", "htcondor"),
        ("#!/bin/sh\ncat <<E\nexecutable = a\nqueue\nE\n", "htcondor", None),
    ],
)
def test_a_files_kind_is_told_from_its_contents(text, prefer, source):
    assert read_document(text.encode(), prefer=prefer).source == source


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_file_from_another_system_reads_like_a_clean_one(encoding, line_end):
    saved = SCRIPT.replace("\n", line_end).encode(encoding)
    assert read_document(saved).request == read_document(SCRIPT.encode()).request


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"#" * (MAX_SCRIPT_SIZE + 1), "larger than 4 MiB"),
        (b" \n", "empty"),
        (b"a\n\x7fELF\0", "Line 2: this is not text"),
        (b'{"wall_time": 5}', "“wall_time” is not a field"),
        (b'{"nodes": "two"}', "Expected `int"),
        (b"#SBATCH -H\n" * 10_001, "Line 10001: the directives are too many"),
    ],
    ids=lambda value: value[:12],
)
def test_a_file_that_cannot_be_read_is_refused_by_cause(data, words):
    with pytest.raises(InvalidRequest, match=words):
        read_document(data)


@pytest.mark.parametrize("scheduler", dialects())
@given(data=st.data())
def test_damaged_directives_are_read_or_refused(scheduler, data):
    lines = " | ".join(
        data.draw(st.lists(st.sampled_from([lines for lines, _ in CASES[scheduler]]), min_size=1, max_size=3))
    )
    start = data.draw(st.integers(0, len(lines)))
    damage = data.draw(st.sampled_from(["", *"0²'\"\\:,=-$([ %", "9" * 30]))
    lines = lines[:start] + damage + lines[start + data.draw(st.integers(0, 3)) :]
    header = "".join(f"{PREFIXES.get(scheduler, '')}{line}\n" for line in lines.split(" | "))
    target = data.draw(st.sampled_from(list(dialects())))
    with suppress(InvalidRequest):
        reading = read_document(
            (header + ("./run\n" if scheduler in PREFIXES else "executable=a\nqueue\n")).encode(), scheduler
        )
        assert write_document(translate(reading, target).request, target).text


@pytest.mark.parametrize(
    ("target", "fields"),
    [
        ("gridengine", {"stdout": "$JOB_NAME-$JOB_ID_$TASK_ID.log", "native": ("-j y", "-cwd")}),
        ("lsf", {"stdout": "fit-%J_%I.log", "stderr": None}),
        ("htcondor", {"stdout": "fit-$(Cluster)_$(Process).log", "stderr": "fit-$(Cluster)_$(Process).log"}),
        ("torque", {"native": ("-j oe", "-o '${PBS_JOBNAME}-${PBS_JOBID}_${PBS_ARRAYID}.log'")}),
    ],
)
def test_an_output_pattern_is_spelt_as_the_target_does(target, fields):
    request = taken_to(target, "#SBATCH -J fit -a 1-3 -o %x-%j.log\nx\n").request
    assert {name: getattr(request, name) for name in fields} == fields


def test_a_pattern_reaches_slurm_as_an_option_since_its_field_is_literal():
    assert taken_to("slurm", "#BSUB -o 5%-%J\nx\n").request.native == ("--output=5%%-%A",)


def test_a_placeholder_with_no_counterpart_is_reported():
    translation = taken_to("openpbs", "#SBATCH -o %j.log\nx\n")
    assert translation.request.stdout is None
    assert translation.lost == ("Output file: left to the default, since OpenPBS cannot put the job's id in its name.",)


def test_options_fields_and_variables_that_do_not_carry_over_are_listed():
    text = "#SBATCH --qos=a --nice -d afterok:4\n# $SLURM_JOB_ID\nx ${SLURM_ARRAY_TASK_ID} $SLURM_PROCID\n"
    assert taken_to("lsf", text).lost == (
        "The Slurm option “--nice” does not carry over.",
        "Depends on: left out, since the ids are those of Slurm jobs.",
        "The script uses $SLURM_ARRAY_TASK_ID, which LSF does not set. For the array task's number, see $LSB_JOBINDEX.",
        "The script uses $SLURM_PROCID, which LSF does not set.",
        "QoS: not available on LSF. It was left out.",
    )


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("#$ -pe smp 2-8 -l mem_free=2G", {"cpus_per_task": 2, "memory_per_cpu": 2 * GIB}),
        ("#BSUB -R rusage[mem=4096] -gpu num=1:mode=shared", {"memory_per_node": 4 * GIB, "gpus": 1}),
        ("#PBS -l select=3:ncpus=2:mpiprocs=2:mem=1gb", {"nodes": 3, "tasks": 6, "memory_per_node": GIB}),
    ],
)
def test_an_option_that_depends_on_the_site_is_taken_in_its_usual_sense(text, fields):
    translation = taken_to("slurm", f"{text}\nx\n")
    assert {name: getattr(translation.request, name) for name in fields} == fields
    assert translation.lost


@pytest.mark.parametrize(("target", "array"), [("htcondor", "0-9"), ("lsf", "1-10%2"), ("torque", "0-9%2")])
def test_an_array_is_changed_as_little_as_will_do(target, array):
    translation = taken_to(target, "#SBATCH -a 0-9%2\nx\n")
    assert translation.request.array == array
    assert bool(translation.lost) == (array != "0-9%2")


@pytest.mark.parametrize(
    ("scheduler", "text", "option"),
    [
        ("slurm", "#SBATCH --wait\nx", "--wait"),
        ("gridengine", "#$ -sync y\nx", "-sync y"),
        ("htcondor", "executable = x\nmachine_count = 4\nqueue", "machine_count = 4"),
    ],
)
def test_an_option_that_the_adapter_bars_is_left_out_by_name(scheduler, text, option):
    translation = taken_to(scheduler, text)
    assert translation.request.native == ()
    assert [option in sentence for sentence in translation.lost] == [True]


def test_a_job_still_starts_where_it_is_submitted():
    assert taken_to("torque", "#!/bin/sh\n#SBATCH -n1\nx\n").request.script == '#!/bin/sh\ncd "$PBS_O_WORKDIR"\nx\n'


def test_a_comment_does_not_become_the_targets_directive():
    assert taken_to("gridengine", "#SBATCH -n1\nx\n#$HOME/old\n").request.script == "x\n##$HOME/old\n"


def test_a_field_overrides_the_scripts_own_directive_when_written():
    request = JobRequest(script="#!/bin/sh\n#SBATCH -t 5 -p short\nx\n", walltime=600)
    assert write_document(request, "slurm").text == "#!/bin/sh\n#SBATCH --partition=short\n#SBATCH --time=10\nx\n"


def test_rounding_is_reported():
    assert write_document(JobRequest(command="x", walltime=90), "lsf").lost == (
        "Time limit: 1 minute 30 seconds became 2 minutes.",
    )


@pytest.mark.parametrize("kind", ["json", "jsdl"])
def test_a_request_comes_back_from_the_neutral_formats(kind):
    request = JobRequest(name="fit", command="/bin/run", args=("a b",), walltime=60)
    reading = read_document(write_document(request, kind).text.encode())
    assert (reading.source, reading.request) == (kind, request)
