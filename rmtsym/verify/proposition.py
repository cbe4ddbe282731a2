"""The result that opens a section. Its formulas are those of the section's steps, and keep their labels."""

from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile
from typing import Any

import sympy as sp

from ..core.errors import InputError
from ..core.latex import latex
from ..core.solution import DEFINITION, solution_steps
from ..core.steps import Step
from ..core.text import Prose
from .claims import Claim
from .content import Block, Clause, Heading, Paragraph

# Of a proposition that nobody wrote: the most results, and the most equations that define their symbols.
_RESULTS, _DEFINITIONS = 6, 10
# A longer name is a phrase: it says what it is, and a line could not break inside it.
_LETTERS = 24
_SETTING = ("Let ", "Define", "Consider")


def cited(text: str, keys: Sequence[str], document: Any) -> Clause:
    """Each key is the name of a step or of a claim, or the left side of the latest equation that has it.

    "0" is the latest equation whose right side is 0, such as that of a spike.
    """
    steps = [block for block in document.blocks if isinstance(block, Step)]
    # A value at some parameters does not displace the formula.
    steps.sort(key=lambda step: step.label != "evaluated")
    equations = {_left(formula): (step.label, formula) for step in steps for formula in step.formulas}
    if roots := [pair for pair in equations.values() if _is_root(pair[1])]:
        equations["0"] = roots[-1]
    claims = {claim.id.removeprefix(f"{document.name}."): claim for claim in document.claims}
    formulas, statements = [], []
    for key in keys:
        if not isinstance(key, str):
            raise InputError(f"a proposition cites by name, not {type(key).__name__}: show the formula with derive()")
        if isinstance(step := document.names.get(key), Step):
            formulas += [(step.label, formula) for formula in step.formulas]
        elif key and key.replace(" ", "") in equations:
            formulas.append(equations[key.replace(" ", "")])
        elif key in claims:
            statements.append(claims[key].id)
        else:
            known = ", ".join(filter(None, equations)) or "none"
            raise InputError(
                f"{document.name} has no step, equation or claim {key!r} before this proposition; "
                f"the left sides so far are: {known}"
            )
    return Clause(text, _by_label(formulas), statements)


def conclusion(steps: Sequence[Step]) -> list[Step]:
    """The step that answers the question put to an engine: its limit, its equation, or its last derived formulas."""
    from ..symbolic.dyson.limit import Asymptotic

    derived = [step for step in steps if step.label == "derived" and step.formulas]
    limits = [step for step in derived if isinstance(step.formulas[0], Asymptotic)]
    return (limits or [step for step in derived[:1] if _is_root(step.formulas[0])] or derived)[-1:]


def opening(blocks: Sequence[Block]) -> list[Paragraph | Step]:
    """The paragraphs and assumptions before anything is computed."""
    start = takewhile(lambda b: isinstance(b, Heading | Paragraph) or _is_assumed(b), blocks)
    return [block for block in start if isinstance(block, Paragraph | Step)]


def drafted(document: Any) -> Iterator[Clause | Paragraph | Step]:
    """What follows the `opening` in a proposition that nobody wrote: the results, each after its own setting."""
    steps = [block for block in document.blocks if isinstance(block, Step)]
    wanted = [*document.conclusions, *document.by_hand[-1:]]
    results = [step for step in steps if any(step is other for other in wanted)] or conclusion(steps)
    results = results[-_RESULTS:]
    if not results:
        if not document.rate_rows:
            claims: list[Claim] = [claim for claim in document.claims if claim.expected == "confirmed"]
            yield Clause("", (), [claim.id for claim in claims[:_RESULTS]])
        return
    first = opening(document.blocks)
    shown = [formula for block in first for formula in getattr(block, "formulas", ())]
    earlier: list[Step] = []
    for block in document.blocks:
        if not results:
            return
        if block is results[0]:
            step = results.pop(0)
            yield step
            shown += step.formulas
            # An engine may define the unknowns of a limit in the steps after it.
            later = takewhile(lambda other: not results or other is not results[0], steps[len(earlier) + 1 :])
            if needed := _defining(step.formulas, [*reversed(earlier), *later], shown):
                yield Clause("Here", _by_label(needed), ())
                shown += [formula for _, formula in needed]
        elif isinstance(block, Paragraph | Step) and block not in first and _is_setting(block, results):
            yield block
            shown += getattr(block, "formulas", ())
        earlier += [block] if isinstance(block, Step) else []


def _is_setting(block: Paragraph | Step, results: Sequence[Step]) -> bool:
    """The equation of a solution counts only if one of the `results` holds that solution."""
    if block.text == DEFINITION:
        return block in solution_steps([formula for step in results for formula in step.formulas])
    return block.text.startswith(_SETTING)


def steps_of(parts: Sequence[Clause | Paragraph | Step]) -> list[Step]:
    return [step for part in parts for step in getattr(part, "steps", [part]) if isinstance(step, Step)]


def glossary(parts: Sequence[Clause | Paragraph | Step]) -> str:
    """What kind of thing each symbol is that neither a sentence nor an equation of `parts` introduces."""
    formulas = [formula for step in steps_of(parts) for formula in step.formulas if isinstance(formula, sp.Basic)]
    said = {piece for part in parts if isinstance(part.text, Prose) for piece in part.text.split("$")[1::2]}
    said |= {latex(formula.args[0]) for formula in formulas if _left(formula)}
    kinds: dict[tuple[str, str], list[str]] = {}
    for symbol in sorted({each for formula in formulas for each in _letters(formula)}, key=str):
        if latex(symbol) not in said and len(str(symbol)) <= _LETTERS:
            kinds.setdefault(_kind(symbol), []).append(f"${latex(symbol)}$")
    entries = []
    for (one, several), names in kinds.items():
        *others, last = dict.fromkeys(names)
        entries.append(f"{', '.join(others)} and {last} are {several}" if others else f"{last} is {one}")
    return Prose(f"In these formulas {'; '.join(entries)}.") if entries else ""


def _kind(symbol: Any) -> tuple[str, str]:
    """In the singular and in the plural."""
    if not symbol.is_Matrix:
        kind = ("positive " if symbol.is_positive else "") + ("whole number" if symbol.is_integer else "number")
        return f"a {kind}", f"{kind}s"
    if symbol.cols == 1:
        return f"a vector of ${latex(symbol.rows)}$ entries", f"vectors of ${latex(symbol.rows)}$ entries"
    shape = rf"${latex(symbol.rows)} \times {latex(symbol.cols)}$"
    return f"a matrix of size {shape}", f"matrices of size {shape}"


def _letters(formula: sp.Basic) -> set[sp.Basic]:
    return {symbol for symbol in formula.free_symbols if not isinstance(symbol, sp.Dummy)}


def _defining(formulas: Sequence[Any], steps: Sequence[Step], shown: Sequence[Any]) -> list[tuple[Any, Any]]:
    """The first equation in `steps` for each symbol of `formulas`, and for the symbols of those in turn."""
    equations = {_left(formula): (step.label, formula) for step in reversed(steps) for formula in step.formulas}
    known = {"", *map(_left, shown)}
    found: list[tuple[Any, Any]] = []
    queue = [formula for formula in formulas if isinstance(formula, sp.Basic)]
    for formula in queue:
        for node in sp.preorder_traversal(formula.args[1] if _left(formula) and not _is_root(formula) else formula):
            name = str(node).replace(" ", "") if hasattr(node, "name") else ""
            if name in equations and name not in known and len(found) < _DEFINITIONS:
                known.add(name)
                found.append(equations[name])
                queue.append(equations[name][1])
    return found


def _by_label(formulas: Sequence[tuple[Any, Any]]) -> list[Step]:
    return [Step(label, "", [pair[1] for pair in group]) for label, group in groupby(formulas, lambda pair: pair[0])]


def _is_assumed(block: Block) -> bool:
    return isinstance(block, Step) and block.label == "assumed"


def _is_root(formula: Any) -> bool:
    return isinstance(formula, sp.Equality) and formula.rhs == 0


def _left(formula: Any) -> str:
    return str(formula.lhs).replace(" ", "") if isinstance(formula, sp.Equality) else ""
