"""Every public function and command at its usual size, and at ten times that size.

Each figure comes from a process of its own, with the libraries imported and every cache cold. It is the CPU time of a
first call, and for the larger size the growth of the peak memory too. The last row names what no case runs.
``python benchmarks/scaling.py WORD`` runs only the cases with that word in their title.
"""

import contextlib
import inspect
import multiprocessing
import pkgutil
import resource
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cached_property
from importlib import import_module
from types import CodeType

from harness import duration, show

import rmtsym as rs
from rmtsym.cli.main import app

HEADER = "Job", "Size", "Time", "At 10 times the size", "Ratio", "Memory there"


def cases() -> list:
    for name in ("symbolic", "numeric", "samples", "ensembles", "learning", "commands"):
        import_module(f"cases.{name}")
    return import_module("cases").CASES


def public_code() -> dict[str, CodeType]:
    """The code of each public function, and of each public method or property of a public class."""
    members = {f"strategies.{name}": value for name, value in vars(rs.strategies).items() if not name.startswith("_")}
    for name in rs.__all__:
        if inspect.isclass(value := getattr(rs, name)):
            members |= {
                f"{name}.{key}": inspect.getattr_static(value, key)
                for key in dir(value)
                if not key.startswith("_") or key in ("__init__", "__new__")
            }
        else:
            members[name] = value
    found = {}
    for name, member in members.items():
        member = member.func if isinstance(member, cached_property) else getattr(member, "fget", member)
        if inspect.isfunction(member := inspect.unwrap(member)) and member.__module__.startswith("rmtsym"):
            found[name] = member.__code__
    return found


def usage() -> tuple[float, float]:
    """CPU seconds, those of finished commands included, and the peak memory in MB."""
    own, children = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return own.ru_utime + own.ru_stime + children.ru_utime + children.ru_stime, own.ru_maxrss / 1024


def measure(index: int, size: int) -> tuple[float, float]:
    job = cases()[index].prepare(size)
    before = usage()
    job()
    after = usage()
    return after[0] - before[0], after[1] - before[1]


def reached(index: int, size: int) -> set[str]:
    """The public names whose code a case runs."""
    job, seen = cases()[index].prepare(size), set()
    sys.settrace(lambda frame, *_: seen.add(id(frame.f_code)))
    job()
    sys.settrace(None)
    return {name for name, code in public_code().items() if id(code) in seen}


def isolated(function: object, *arguments: int) -> object:
    """In a forked process, and an empty folder."""
    fork = multiprocessing.get_context("fork")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), ProcessPoolExecutor(1, fork) as pool:
        return pool.submit(function, *arguments).result()


def rows(word: str = "") -> Iterator[tuple[str, ...]]:
    for module in pkgutil.walk_packages(rs.__path__, "rmtsym."):
        if not module.name.startswith(("rmtsym.derivations", "rmtsym.__main__", "rmtsym.verify.plugin")):
            import_module(module.name)
    commands = {f"rmtsym {command.name or command.callback.__name__}" for command in app.registered_commands}
    missing = set(public_code()) | commands
    for index, case in enumerate(cases()):
        if word not in case.title:
            continue
        missing -= {case.title} if case.title in commands or word else isolated(reached, index, case.size)
        small = isolated(measure, index, case.size)[0]
        if not case.size:
            yield case.title, "", duration(small), "", "", ""
            continue
        large, memory = isolated(measure, index, 10 * case.size)
        growth = "" if case.title in commands else f"{memory:,.0f} MB"
        yield (
            case.title,
            f"{case.unit}: {case.size:,}",
            duration(small),
            duration(large),
            f"{large / small:.1f}",
            growth,
        )
    if not word:
        yield f"Not run by any case: {', '.join(sorted(missing)) or 'nothing'}", "", "", "", "", ""


if __name__ == "__main__":
    show(HEADER, rows(*sys.argv[1:]))
