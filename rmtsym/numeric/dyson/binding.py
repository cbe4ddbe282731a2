"""The user's values in a system: each fixed matrix as an array, with multiplicities if it has few eigenvalues."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES, Arithmetic
from ...core.block_matrices import Embedding
from ...core.checks import nodes
from ...core.errors import InputError, NotComputable
from ...core.kinks import CORNERS, kinks, switches
from ...core.laws import Continuous, Law
from ...core.matrices import Ones
from ...core.matrix_function import MatrixFunction
from ...core.parse import exact
from ...core.program import Rule
from ...core.typical import is_fixed_by_entries
from ...core.values import Blocks, Values
from ...symbolic.algebra.words import Word
from ...symbolic.dyson.letters import (
    Abbreviation,
    Average,
    Base,
    Determinant,
    Fixed,
    LogModulus,
    OnDiagonal,
    Poly,
    Resolvent,
    Trace,
    entry,
    is_entrywise,
)
from ...symbolic.dyson.limit import Limit
from ...symbolic.dyson.sizes import LARGEST_RANK, SMALL
from ...symbolic.dyson.system import System
from .. import quadrature
from ..digits import Effort, check_dense
from ..substitution import Substitution
from .fixed_values import entrywise_value, to_sympy
from .matrices import Matrices
from .operands import Operand, simplest
from .point import Setting, SystemPoint
from .spaces import Space, Spaces

# Blocks are written out only beside a plain array, or if they are not numbers.
MOST_ENTRIES = 25_000_000


def bind(
    limit: Limit,
    results: Sequence[sp.Expr],
    given: Values,
    free: Sequence[sp.Symbol],
    effort: Effort,
    rule: Callable[[Law], Rule] | None = None,
) -> Setting:
    """What `results` and their equations need. `rule` replaces the usual quadrature for every law."""
    system, numbers = limit.system, effort.numbers
    algebra = system.algebra
    usual = partial(quadrature.rule, numbers=numbers, fineness=effort.fineness, depth=effort.depth)
    stages, needed = system.relevant(results)
    for twin in (stage.core.twin for stage in stages if stage.core and stage.core.noise):
        needed |= system.needs([*twin.equations.values(), *(entry for row in twin.stability for entry in row)])

    pivots = [pivot for stage in stages if stage.core for pivot in stage.core.pivots.values()]
    needed |= system.needs(part for pivot in pivots for part in _scalars(pivot))

    meanings = [algebra.meanings.get(symbol) for symbol in needed]
    traces = [[meaning.word] for meaning in meanings if isinstance(meaning, Trace)]
    sums = [poly for m in meanings if isinstance(m, Determinant | LogModulus) for poly in m.polynomials]
    spaces = Spaces([*traces, *sums, *pivots])
    bases = spaces.bases
    fixed = {base: _value(base.node, given, numbers) for base in bases if isinstance(base, Fixed)}
    _check_eigenvectors(fixed, spaces)
    sizes = {size for base in bases for size in (base.rows, base.cols)}

    symbols = {symbol for symbol in needed if not symbol.is_Dummy}.union(*(size.free_symbols for size in sizes))
    parameters = {s: _number(given[s], s, numbers) for s in sp.ordered(symbols - set(free) - set(algebra.laws))}
    _check_sizes(limit, given)
    if numbers is not DOUBLES:
        check_dense(fixed.values())
    operands, weights = _laid_out(fixed, spaces, given, numbers, rule or usual, algebra.finite)
    for word in algebra.spread:
        if spaces.holds(word) and all(letter.base in operands for letter in word):
            _check_spread(word, Matrices(operands, weights, spaces))
    inverted = [
        base for base in bases if isinstance(base, Resolvent | Abbreviation) and base.rows not in algebra.finite
    ]
    laws = [*algebra.laws.values(), *(value for value in fixed.values() if isinstance(value, Law))]
    setting = Setting(algebra, numbers, Matrices(operands, weights, spaces, inverted), parameters, {}, laws)
    corners = _corners((each.integrand for each in meanings if isinstance(each, Average)), system, setting, given)
    setting.rules = {
        variable: rule(law) if rule else usual(law, breaks=_breaks(corners, variable, numbers))
        for variable, law in algebra.laws.items()
    }
    if numbers is DOUBLES and rule is None and any(isinstance(law, Continuous) for law in laws):
        spread = frozenset(spaces.rows(base) for base, value in fixed.items() if isinstance(value, Continuous))
        matrices = setting.matrices
        if spread:
            matrices = Matrices(*_laid_out(fixed, spaces, given, numbers, _span, algebra.finite), spaces, inverted)
        setting.span = replace(setting, matrices=matrices, rules={v: _span(law) for v, law in algebra.laws.items()})
        setting.continuous = spread | {v for v, law in algebra.laws.items() if isinstance(law, Continuous)}
    return setting


def _check_eigenvectors(fixed: Mapping[Fixed, Any], spaces: Spaces) -> None:
    seen = {spaces.rows(base) for base in spaces.bases if isinstance(base, OnDiagonal)}
    for base, value in fixed.items():
        if isinstance(value, Law) and spaces.rows(base) in seen and value.support[0] != value.support[1]:
            raise NotComputable(
                f"{base.node} is given as a law, but the kurtosis of the entries sees its eigenvectors too; give it as "
                "an array, as a 1-D array if it is diagonal, or as rs.Blocks"
            )


def _check_spread(word: Word, matrices: Matrices) -> None:
    """u' D v is a sum of independent terms. It concentrates only if many entries of u and v count."""
    squares, counts = np.array(abs(matrices.product(word).dense()) ** 2, dtype=float), matrices.weights(word)
    counts = np.ones(len(squares)) if counts is None else np.array(counts, dtype=float)
    length, used = counts.sum(), counts > 0
    for column in squares[used].T:
        effective = column.sum() ** 2 / np.sum(column**2 / counts[used]) if column.any() else length
        if length > SMALL and effective < length**0.5:
            raise NotComputable(
                f"{word[-1].base.node} meets a random diagonal, but rests on about {effective:.0f} of its "
                f"{length:.0f} entries, so the form between them does not concentrate; declare the diagonal with "
                "rs.symmetric and give its entries"
            )


def _span(law: Law) -> Rule:
    """Points from one end of the support to the other, which the nodes of a quadrature need not reach."""
    if not isinstance(law, Continuous):
        return quadrature.rule(law, DOUBLES)
    lower, upper = np.clip(np.array(law.support, dtype=float), 1e-60, 1e60)
    points = np.geomspace(lower, upper, 241)
    return Rule(points, 0 * points)


def _scalars(poly: Poly) -> list[sp.Expr]:
    inner = [symbol for word in poly for letter in word for symbol in letter.base.symbols]
    return [entry(poly)] if is_entrywise(poly) else [*poly.values(), *inner]


def _breaks(corners: Iterable[sp.Basic], variable: sp.Symbol, numbers: Arithmetic) -> list[Any]:
    """Where a function of the entries of a random diagonal has a kink or a jump."""
    switched = (sp.sign(switch) for corner in corners for switch in switches(corner))
    return [kink.locate(numbers) for c in switched if c.free_symbols == {variable} for kink in kinks(c, variable)]


def _corners(integrands: Iterable[sp.Expr], system: System, setting: Setting, given: Values) -> list[sp.Basic]:
    """With numbers for the parameters, and for the traces and forms of fixed matrices."""
    corners, meanings = sp.Tuple(*{x for each in integrands for x in each.atoms(*CORNERS)}), system.algebra.meanings
    known, point = {}, SystemPoint(setting, {})
    for symbol in corners.free_symbols:
        needed = system.needs([symbol])
        if symbol in given:
            known[symbol] = exact(given[symbol], str(symbol))
        elif all(x in setting.parameters or isinstance(meanings.get(x), Trace | sp.Expr) for x in needed):
            known[symbol] = to_sympy(np.asarray(point.scalar(symbol)).item(), setting.numbers.digits + 5)
    return list(corners.xreplace(known).atoms(*CORNERS))


def _value(node: sp.MatrixExpr, given: Values, numbers: Arithmetic) -> Any:
    if isinstance(node, MatrixFunction):
        run = Substitution(given, numbers.digits + 20, in_doubles=numbers is DOUBLES)
        stack = run.matrix(node)
        if run.spectra:
            raise NotComputable(
                f"{node} needs the eigenvectors of its matrix here: give an array or rs.Blocks, not a law"
            )
        return Blocks(stack.blocks.ravel() if stack.width == 1 else stack.blocks, stack.counts.tolist())
    if is_fixed_by_entries(node):
        return entrywise_value(node, given, numbers)
    if isinstance(node, Embedding):
        return node.array(given.size)
    if isinstance(node, sp.Adjoint):
        value = given[node.arg.T]
        if isinstance(value, Blocks):
            return Blocks(np.conj(value.blocks), value.counts)
        return value if isinstance(value, Law) else np.conj(value)
    if isinstance(node, Ones):
        return Blocks([1], [given.size(node.rows)])
    return np.array(node.tolist(), dtype=object) if isinstance(node, sp.MatrixBase) else given[node]


def _check_sizes(limit: Limit, given: Values) -> None:
    for size in {size for source in limit.sources for node in nodes(source) if node.is_Matrix for size in node.shape}:
        if all(symbol in given and not np.ndim(given[symbol]) for symbol in size.free_symbols):
            length = size.xreplace({symbol: sp.S(given[symbol]) for symbol in size.free_symbols})
            if not length.is_positive:
                raise InputError(f"the size {size} must be positive; it is {length}")
            if size in limit.system.algebra.finite and length > LARGEST_RANK:
                raise InputError(f"{size} is the rank of a perturbation, which is at most {LARGEST_RANK}; got {length}")


def _number(value: Any, symbol: sp.Symbol, numbers: Arithmetic) -> Any:
    if np.ndim(value):
        raise InputError(f"{symbol} must be a single number here; got an array")
    if numbers is not DOUBLES and isinstance(value, float | complex):
        value = exact(value.real, str(symbol)) + sp.I * exact(value.imag, str(symbol))
    return numbers.convert(value)


def _laid_out(
    fixed: Mapping[Fixed, Any],
    spaces: Spaces,
    given: Values,
    numbers: Arithmetic,
    rule: Callable[[Law], Rule],
    finite: frozenset[sp.Expr],
) -> tuple[dict[Base, Operand], dict[Space, Any]]:
    """A space whose matrices are given by a law or by repeated numbers keeps one entry for each distinct value."""
    operands: dict[Base, Operand] = {}
    weights: dict[Space, Any] = {}
    sides = {base: (spaces.rows(base), spaces.cols(base)) for base in fixed}
    for space in {space for pair in sides.values() for space in pair if space.size not in finite}:
        size, members = space.size, {base: value for base, value in fixed.items() if space in sides[base]}
        laws = {base: value for base, value in members.items() if isinstance(value, Law)}
        repeated = {b: v for b, v in members.items() if isinstance(v, Blocks) and v.blocks.ndim == 1}
        if laws:
            base, law = next(iter(laws.items()))
            for other in members:
                if other is not base and not (
                    other in repeated and other.rows == other.cols and len(repeated[other].counts) == 1
                ):
                    raise NotComputable(
                        f"{base.node} is given as a law, which does not say how its eigenvectors lie against "
                        f"{other.node}; give both as arrays, or as rs.Blocks"
                    )
            points = rule(law)
            length = size.xreplace({symbol: exact(given[symbol], str(symbol)) for symbol in size.free_symbols})
            operands[base], weights[space] = Operand(points.points, True), points.weights * numbers.convert(length)
            choices = {other: np.zeros(len(points.points), dtype=int) for other in repeated}
        elif len(repeated) == len(members):
            ends = {base: np.cumsum(np.array([*map(int, value.counts)], object)) for base, value in repeated.items()}
            cuts = np.unique(np.concatenate([[0], *ends.values()]))
            weights[space] = numbers.read(np.diff(cuts))
            choices = {base: np.searchsorted(ends[base], cuts[1:]) for base in repeated}
        else:
            continue
        for base, choice in choices.items():
            entries = numbers.read(repeated[base].blocks)[choice]
            is_square = base.rows == base.cols
            operands[base] = (
                Operand(entries, True) if is_square else _vector(base, entries * numbers.sqrt(weights[space]))
            )
    for base, value in fixed.items():
        if base not in operands:
            operands[base] = _written_out(base, value, numbers)
    return operands, weights


def _vector(base: Base, entries: Any) -> Operand:
    return Operand(entries[:, None] if base.cols == 1 else entries[None, :], False)


def _written_out(base: Fixed, value: Any, numbers: Arithmetic) -> Operand:
    if isinstance(value, Law):
        raise InputError(f"{base.node} is a small matrix, so it needs an array and not a law")
    if not isinstance(value, Blocks):
        return simplest(numbers.read(value))
    blocks = numbers.read(value.blocks)
    if value.size ** max(blocks.ndim - 1, 1) > MOST_ENTRIES:
        raise InputError(
            f"{base.node} is too large to write out; here only Blocks of single numbers may be of any size"
        )
    whole = value.written_out(blocks)
    if blocks.ndim == 3:
        return simplest(whole)
    return Operand(whole, True) if base.rows == base.cols else _vector(base, whole)
