"""Whether a script can be run again with the arguments that a scheduler kept, which have lost their quotes."""

import re
from itertools import pairwise

from jobs.domain.request import JobRequest
from jobs.schedulers.common.directives import is_shell_script

_AWK_PROGRAM = re.compile(r"awk\b[^'\n]{0,200}'[^']*'")
_ARGUMENT = re.compile(r"\$\{?([1-9@*#]|BASH_ARGV|argv)|\b(?:getopts|shift)\b")
_FLAG = re.compile(r"--?[A-Za-z][\w-]*")


def doubt_about(script: str, inputs: JobRequest | None, scheduler: str) -> str | None:
    """None if `inputs` surely has the script's arguments. It is None if the scheduler does not tell them."""
    read = set(_ARGUMENT.findall(_AWK_PROGRAM.sub("", script)))
    if inputs is None:
        needs_them = read or not (script and is_shell_script(JobRequest(script=script)))
        return f"{scheduler} does not tell its arguments, and its script may read some." if needs_them else None
    words = inputs.args
    may_be_one = any(not (_FLAG.fullmatch(left) or right.startswith("-")) for left, right in pairwise(words))
    if may_be_one and str(len(words)) not in read:
        return f"{scheduler} kept its arguments without their quotes, so some may be one: “{' '.join(words)}”."
    return None
