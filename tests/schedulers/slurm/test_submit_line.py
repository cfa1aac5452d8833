import pytest

from jobs.domain.request import JobRequest
from jobs.schedulers.slurm.submit_line import inputs

SEEN, NO_FILE = JobRequest(command="/home/alice/job.sh", name="other"), JobRequest(name="sbatch")


@pytest.mark.parametrize(
    ("line", "job", "expected"),
    [
        ("sbatch job.sh", SEEN, ()),
        ("sbatch --mem 50M -J a b job.sh x y z", SEEN, ("x", "y", "z")),
        ("sbatch -H -J job.sh --comment job.sh -W ./job.sh -v ", SEEN, ("-v", "")),
        ("sbatch job.sh --wrap 80", SEEN, ("--wrap", "80")),
        ("sbatch --wrap sh job.sh 1", JobRequest(name="job.sh"), ()),
        ("sbatch --mem=50M -p short", NO_FILE, ()),
        ("sbatch", NO_FILE, ()),
        ("", NO_FILE, ()),
        ("sbatch bin/job.sh 7", JobRequest(name="job.sh"), ("7",)),
        ("sbatch -J other job.sh 7", JobRequest(name="other"), None),
        ("sbatch --comment run job.sh now job.sh", SEEN, None),
        ("", SEEN, None),
    ],
)
def test_arguments_are_the_words_after_the_script_or_not_known(line, job, expected):
    assert inputs(line, job) == (None if expected is None else JobRequest(args=expected))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("sbatch --export=ALL,V1=a,V2=b c job.sh --export=V3=1", {"V1": "a", "V2": "b c"}),
        ("""sbatch --export V1='a,b',V2="c",V3=,V4=x=y job.sh""", {"V1": "'a,b'", "V2": '"c"', "V3": "", "V4": "x=y"}),
        ("sbatch --export=V5,V6=1 --export=V7=2 -p short job.sh", {"V7": "2"}),
        ("sbatch --export=NONE --export-file=a=b job.sh", {}),
    ],
)
def test_exported_variables_are_those_that_the_job_gets(line, expected):
    assert inputs(line, SEEN).environment == expected
