"""What an outside job was submitted with, beyond the fields of its request."""

import re
from collections.abc import Iterator

from jobs.domain.info import JobInfo
from jobs.domain.request import JobRequest
from jobs.schedulers.contract import Origin
from jobs.schedulers.htcondor.ads import Ad, quoted
from jobs.schedulers.htcondor.effective import words_in

ATTRIBUTES = ("Environment", "Env", "ProjectName", "ShouldTransferFiles", "TransferOutputRemaps")

_COMMANDS = {"Requirements": "requirements", "ConcurrencyLimits": "concurrency_limits", "RequireGPUs": "require_gpus"}
_VARIABLE = re.compile(r"([A-Za-z_]\w*)=(.*)", re.ASCII | re.DOTALL)
_OWN_PATH = re.compile(r"dirname\b.{0,100}\$\{?0|\$\{0%|BASH_SOURCE|__file__")


def read(ad: Ad, job: JobInfo, script: str) -> Origin:
    text = ad.text("Environment")
    settings = (ad.text("Env") or "").split(";") if text is None else words_in(text)
    native = [f"{_COMMANDS[name]} = {value}" for name, value in job.other_constraints.items() if name in _COMMANDS]
    if project := ad.text("ProjectName"):
        native.append(f"MY.ProjectName = {quoted(project)}")
    if transfers := ad.text("ShouldTransferFiles") == "YES":
        native.append("should_transfer_files = YES")
    request = JobRequest(
        environment={found[1]: found[2] for item in settings if (found := _VARIABLE.fullmatch(item))},
        native=tuple(native),
    )
    return Origin(request, " ".join(_doubts(ad, job, script, transfers)))


def _doubts(ad: Ad, job: JobInfo, script: str, transfers: bool) -> Iterator[str]:
    if universe := job.other_constraints.get("Universe"):
        yield f"It ran in the {universe} universe."
    if ad.text("TransferOutputRemaps"):
        yield "Its output files were given other names as they came back, by transfer_output_remaps."
    if transfers and not script:
        yield "Its program was sent to the machine that ran it, and a copy would look for it there."
    if not transfers and _OWN_PATH.search(script):
        yield "Its script looks for files beside itself, and a copy runs from another place."
