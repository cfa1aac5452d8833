"""Where a job's files are. qstat tells their patterns, and qacct only what fills them in."""

from collections.abc import Mapping

from jobs.domain.request import JobRequest
from jobs.schedulers.gridengine import options


def patterns(given: Mapping[str, str], home: str, *, array: bool) -> dict[str, str]:
    """Whole paths, by request field, from the values of -wd, -i, -o, -e and -j. `home` is empty if not known."""

    def whole(path: str, directory: str) -> str:
        path = path.replace("$HOME", home or "$HOME")
        return options.absolute(path, directory, home) if directory or path.startswith("/") else ""

    directory = whole(given.get("-wd") or "~", home)
    found = {"working_directory": directory}
    for name, option in options.STREAMS.items():
        path = given.get(option, "")
        if name != "stdin" and (path in ("", ".") or path.endswith("/")):
            path = f"{path.removesuffix('.')}$JOB_NAME.{option[1]}$JOB_ID" + ".$TASK_ID" * array
        found[name] = path and whole(path, directory)
    if given.get("-j", "").lower().startswith(("y", "t")):
        del found["stderr"]
    return {name: path for name, path in found.items() if path}


def requested_patterns(request: JobRequest, home: str) -> dict[str, str]:
    given = options.last_values(request, home)
    for option in given.keys() & options.STREAMS.values():
        first = given[option].partition(",")[0]
        given[option] = first.partition(":")[2] if ":" in first else first
    return patterns(given, home, array=bool(request.array) or "-t" in given)


def symbols(native_id: str, owner: str, name: str, host: str, *, folded: bool = False) -> dict[str, str]:
    number, _, task = native_id.partition(".")
    task = "" if folded else task or "undefined"
    return {"USER": owner, "JOB_ID": number, "JOB_NAME": name, "HOSTNAME": host, "TASK_ID": task}


def filled_in(patterns: Mapping[str, str], symbols: Mapping[str, str]) -> dict[str, str]:
    """As the job opens them. A placeholder stays while its value is not known."""
    return {
        name: options.PLACEHOLDER.sub(lambda found: symbols.get(found[1]) or found[0], pattern)
        for name, pattern in patterns.items()
    }
