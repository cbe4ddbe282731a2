"""The names by which a paper refers to a derivation's formulas and tables.

A name that two things would share is given to neither, so that it fails in LaTeX and never means the wrong one.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

import sympy as sp

from ..core.errors import InputError
from ..core.steps import Step
from ..verify.content import Block, Table
from ..verify.derivation import Derivation
from .typeset import lines

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,59}")
_LEFT_SIDE = re.compile(r"[A-Za-z][A-Za-z0-9_()\[\],]{0,39}")


def formula_file(d: Derivation, stem: str) -> dict[str, bytes]:
    """formulas/STEM.tex: each display by its number, each named step, and each equation by its left side."""
    steps = [block for block in d.blocks if isinstance(block, Step)]
    numbered = [line for step in steps for line in lines(step.formulas)]
    if not numbered:
        return {}
    named = {name: _joined(step.formulas) for name, step in _named(d).items() if isinstance(step, Step)}
    equations = defaultdict(set)
    for formula in (formula for step in steps for formula in step.formulas):
        if isinstance(formula, sp.Equality) and _LEFT_SIDE.fullmatch(left := str(formula.lhs).replace(" ", "")):
            equations[f"{left}="].add(_joined([formula]))
    named |= {name: found.pop() for name, found in equations.items() if len(found) == 1}
    rows = [f"\\rmtdefine{{{stem}}}{{{key}}}{{{text}}}%\n" for key, text in (*enumerate(numbered, 1), *named.items())]
    return {f"formulas/{stem}.tex": "".join(rows).encode()}


def table_labels(d: Derivation, table: Table, stem: str) -> list[str]:
    """STEM-N for the N-th table, and STEM--NAME if it has a name: the one given, or else that of its function."""
    tables = [block for block in d.blocks if isinstance(block, Table)]
    given = {id(block): name for name, block in _named(d).items()}
    names = [given.get(id(other)) or getattr(other.rows, "__name__", "") for other in tables]
    place = next(place for place, other in enumerate(tables) if other is table)
    # Some file systems ignore case.
    shared = [name.lower() for name in names].count(names[place].lower()) > 1
    if shared and id(table) in given:
        raise InputError(f"{d.name} has two tables named {names[place]!r}")
    return [f"{stem}-{place + 1}"] + [f"{stem}--{names[place]}"] * bool(_NAME.fullmatch(names[place]) and not shared)


def _named(d: Derivation) -> dict[str, Block]:
    for name in d.names:
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise InputError(f"{d.name}: the name {name!r} must be a letter and up to 59 letters, digits, - or _")
    return d.names


def _joined(formulas: Sequence[sp.Basic]) -> str:
    return r",\penalty0\qquad ".join(line for formula in formulas for line in lines([formula]))
