import pytest

from jobs.domain.info import JobInfo
from jobs.domain.request import JobRequest
from jobs.domain.states import State, Status
from jobs.schedulers.slurm import origin

PASSES_ON = '#!/bin/sh\nrun "$@"\n'
WRAPPED = "#!/bin/sh\n# This script was created by sbatch --wrap.\n\nsh job.sh 1; exit\n"


def read(line, script=PASSES_ON, **fields):
    request = JobRequest(**{"command": "/home/alice/job.sh", "name": "a b", "rerunnable": True, **fields})
    job = JobInfo(native_id="1", owner="alice", status=Status(State.FAILED), native_state="", effective=request)
    return origin.read(line, job, script)


@pytest.mark.parametrize(
    ("line", "script", "expected"),
    [
        ("sbatch job.sh", PASSES_ON, ()),
        ("sbatch -J a b job.sh in.csv --rate 0.1 -v", PASSES_ON, ("in.csv", "--rate", "0.1", "-v")),
        ("sbatch -H --comment job.sh -W ./job.sh -v ", PASSES_ON, ("-v", "")),
        ("sbatch job.sh --wrap 80", PASSES_ON, ("--wrap", "80")),
        ("sbatch job.sh a b", 'run "$1" "${2}"', ("a", "b")),
    ],
)
def test_arguments_are_the_words_after_the_script(line, script, expected):
    found = read(line, script)
    assert (found.request.args, found.doubt) == (expected, "")


@pytest.mark.parametrize(
    ("line", "script"),
    [
        ("sbatch --nice=5", PASSES_ON),
        (
            "sbatch --wrap sh job.sh 1; exit --nice=5",
            WRAPPED,
        ),
    ],
)
def test_a_script_with_no_file_has_options_but_no_arguments(line, script):
    assert read(line, script, command=None) == origin.Origin(JobRequest(native=("--nice=5",)), "", line)


@pytest.mark.parametrize(
    ("line", "script", "doubt"),
    [
        ("", PASSES_ON, "no record"),
        ("sbatch job.sh a b", PASSES_ON, "may be one"),
        ("sbatch job.sh --title=a b", PASSES_ON, "may be one"),
        ("sbatch job.sh train.py --fast", "python $1", "may be one"),
        ("sbatch job.sh data my label", 'run "$1" "$2" "${3:-x}"', "may be one"),
        ("sbatch job.sh a b", "awk '{print $2}' \"$1\"", "may be one"),
        ("sbatch --comment run job.sh job.sh", PASSES_ON, "sbatch command without"),
        ("sbatch --export=ALL,A=--lr 0.1 --epochs 5,B=2 job.sh", PASSES_ON, "sbatch command without"),
        ("sbatch --export=A=x --fast job.sh", PASSES_ON, "cannot repeat"),
        ("sbatch --export=A,B=2 job.sh", PASSES_ON, "from the terminal"),
        ("sbatch --export=B=2 job.sh", "#SBATCH --export=A=1", "was overridden"),
        ("sbatch -D logs job.sh", "cd $SLURM_SUBMIT_DIR", "SLURM_SUBMIT_DIR"),
    ],
)
def test_what_a_copy_might_get_wrong_is_named(line, script, doubt):
    found = read(line, script)
    assert doubt in found.doubt
    assert [word for word in line.split()[1:] if len(word) > 3 and word in found.doubt] == []


def test_a_job_known_only_from_the_history_is_in_doubt():
    assert "never saw it" in read("sbatch job.sh", command=None, name="job.sh", rerunnable=None).doubt


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("""--export V1='a,b',V2="c",V3=,V4=x=y""", {"V1": "'a,b'", "V2": '"c"', "V3": "", "V4": "x=y"}),
        ("--export=V5,V6=1 --export=ALL,V7=2", {"V7": "2"}),
        ("--export=NONE", {}),
    ],
)
def test_exported_variables_are_those_that_the_job_gets(options, expected):
    found = read(f"sbatch {options} job.sh --export=V8=1")
    assert (found.request, found.doubt) == (JobRequest(args=("--export=V8=1",), environment=expected), "")


def test_options_are_carried_unless_a_field_stands_for_them():
    line = "sbatch -W -t 2 --mem-per-cpu=1G --gres=gpu:1,disk:9 -d 7 -C a|b -x n1 -o %j.log -e errors job.sh"
    fields = {"walltime": 120, "memory_per_node": 2**30, "gpus": 1, "stdout": "/1.log", "stderr": "/errors"}
    found = read(line, "#SBATCH -a 1-9%2", **fields).request
    assert found.native == ("--gres=disk:9", "--constraint='a|b'", "--exclude=n1", "--output=%j.log")
    assert found.array_throttle == 2
