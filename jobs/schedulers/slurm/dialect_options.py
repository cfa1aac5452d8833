"""The words of an #SBATCH line, as sbatch cuts them up and names them."""

import re
import shlex
from collections.abc import Iterator, Sequence

# Each long name, with its letter after a slash.
_WITH_VALUE = """
    account/A acctg-freq array/a batch bb bbf begin/b chdir/D cluster-constraint clusters/M comment constraint/C
    container container-id core-spec/S cores-per-socket cpu-freq cpus-per-gpu cpus-per-task/c deadline delay-boot
    dependency/d distribution/m error/e exclude/x export export-file extra extra-node-info/B gid gpu-bind gpu-freq
    gpus/G gpus-per-node gpus-per-socket gpus-per-task gres gres-flags hint input/i job-name/J kill-on-invalid-dep
    licenses/L mail-type mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu mincpus network nodefile/F
    nodelist/w nodes/N ntasks/n ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket open-mode output/o
    partition/p power prefer priority profile qos/q reservation segment signal sockets-per-node switches thread-spec
    threads-per-core time/t time-min tmp tres-bind tres-per-task uid wait-all-nodes wckey wrap
"""
# Some of these take a value, but only after =.
_SWITCHES = """
    contiguous exclusive get-user-env help/h hold/H ignore-pbs nice no-kill/k no-requeue oom-kill-step overcommit/O
    oversubscribe/s parsable propagate quiet/Q reboot requeue resv-ports spread-job stepmgr test-only usage
    use-min-nodes verbose/v version/V wait/W
"""
_OLD_NAMES = {"workdir": "chdir", "tasks-per-node": "ntasks-per-node", "cluster": "clusters"}

_ENTRIES = [
    (*entry.partition("/")[::2], table is _WITH_VALUE) for table in (_WITH_VALUE, _SWITCHES) for entry in table.split()
]
_TAKES_VALUE = {name: takes_value for name, _, takes_value in _ENTRIES}
_LETTERS = {letter: name for name, letter, _ in _ENTRIES if letter}
_PIECE = r"""\\.?|"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'"""


def read_options(text: str) -> Iterator[tuple[str, str]]:
    """Long names, each with its value or "". Raises ValueError."""
    return named_options(_words(text))


def is_known(name: str) -> bool:
    return name in _TAKES_VALUE


def named_options(given_words: Sequence[str]) -> Iterator[tuple[str, str]]:
    words = list(reversed(given_words))
    while words:
        word = words.pop()
        if not re.match(r"--?[A-Za-z]", word):
            raise ValueError(f"“{word[:40]}” is not an option. Put quotes around a value with spaces")
        if word.startswith("--"):
            given, attached, value = word[2:].partition("=")
            name = _full_name(given)
        elif name := _LETTERS.get(word[1], ""):
            attached = value = word[2:]
            if value and not _TAKES_VALUE[name]:
                words.append(f"-{value}")
                value = ""
        else:
            raise ValueError(f"sbatch has no option {word[:2]}")
        # One that is not known may be a plug-in's.
        if not attached and _TAKES_VALUE.get(name, bool(words) and not words[-1].startswith("-")):
            if not words:
                raise ValueError(f"{word} needs a value")
            value = words.pop()
        yield name, value


def native_option(name: str, value: str) -> str:
    """An empty value keeps its =, or sbatch would take the next option for it."""
    return f"--{name}={shlex.quote(value)}" if value or _TAKES_VALUE.get(name) else f"--{name}"


def _full_name(given: str) -> str:
    if given in _TAKES_VALUE:
        return given
    names = {_OLD_NAMES.get(name, name) for name in (*_TAKES_VALUE, *_OLD_NAMES) if name.startswith(given)}
    if len(names) > 1:
        raise ValueError(f"--{given} could be {' or '.join(f'--{name}' for name in sorted(names))}")
    return names.pop() if names else given


def _words(text: str) -> list[str]:
    """Unlike in a shell, a backslash works inside any quotes, and # starts a comment inside a word."""
    words = []
    for found in re.finditer(rf"""((?:{_PIECE}|[^\s"'\\#])++)|#.*|(["'])""", text, re.ASCII):
        if found[2]:
            raise ValueError("a quote is not closed")
        if found[1]:
            words.append(re.sub(_PIECE, lambda piece: _plain(piece[0]), found[1]))
    return words


def _plain(piece: str) -> str:
    return re.sub(r"\\(.?)", r"\1", piece if piece[0] == "\\" else piece[1:-1])


def directive(option: str) -> str:
    """`option` is one word, such as --comment=a b."""
    name, equals, value = option.partition("=")
    if not name.startswith("--"):
        name, equals, value = option[:2], "", option[2:]
    if re.search(r"""[\s"'\\#]""", value):
        value = '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'
    return f"#SBATCH {name}{equals}{value}"
