"""From statistics, as they are written, to functions of independent factors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import sympy as sp

from ...core.checks import is_random, nodes, variables
from ...core.ensembles import RandomMatrix
from ...core.fields import Field, is_complex
from ...core.matrices import covariance, matrix
from ...core.samples import Average, Sample
from ...core.scalars import Tr
from ...core.variables import NewPoint
from .factors import Scalars, refusal, tidy
from .merging import Merger, State
from .reading import Reading
from .realising import in_factors
from .shapes import is_product
from .whitening import WhiteSources, covariance_of, has_plain_root


class Reduction(NamedTuple):
    """The statistics in Bartlett's factors, and after those are merged."""

    scalars: Scalars
    first: State
    last: State


def reduced(exprs: Sequence[sp.Expr], value: Callable[[sp.Expr], sp.Expr | None] = lambda _: None) -> Reduction:
    """The joint law of checked scalars. `value` is as in `Scalars`."""
    whole = sp.Tuple(*(Tr(expr) if expr.is_Matrix and expr.shape == (1, 1) else expr for expr in exprs))
    if any(expr.is_Matrix for expr in whole):
        raise refusal("it is a matrix, of which rs.dot, rs.tr and sp.det make scalars")
    scalars = Scalars(2 if _field(whole) == "complex" else 1, value)
    if scalars.beta == 2:
        laws = sp.Tuple(*(part for source in variables(whole) for part in (covariance_of(source), *_sizes(source))))
        for symbol in whole.atoms(sp.Symbol) - laws.free_symbols:
            if not symbol.is_real:
                scalars.pair(symbol, sp.conjugate(symbol))
    read = _in_stages(scalars, whole)
    if any(expr.has(sp.zoo, sp.nan) for expr in read):
        raise refusal("it divides by zero, or takes the logarithm of zero")
    first = State(tuple(read), tuple(scalars.used(read)))
    merger = Merger(scalars, lambda state: all(is_product(expr, state.factors) for expr in state.exprs))
    return Reduction(scalars, first, merger.in_real_parts(merger(first)))


def _field(whole: sp.Tuple) -> Field:
    sources = sorted(variables(whole), key=str)
    for source in sources:
        if isinstance(source, NewPoint):
            raise source.without_class()
        if not source.ensemble.gaussians:
            raise refusal(f"{source} is {source.ensemble.name}, and only Gaussian data are covered")
    fields = {source.field for source in sources}
    if len(fields) != 1 or (fields == {"real"} and is_complex(whole)):
        raise refusal("it mixes real data with complex ones" if sources else "nothing in it is random")
    return fields.pop()


def _sizes(source: Sample | RandomMatrix) -> tuple[sp.Expr, ...]:
    return (source.size,) if isinstance(source, Sample) else source.ensemble.sizes


def _in_stages(scalars: Scalars, whole: sp.Tuple) -> list[sp.Expr]:
    """Sources on which the law of another depends are held fixed. The scalars that hold them are then reduced too."""
    field: Field = "complex" if scalars.beta == 2 else "real"
    held = {parent for source in variables(whole) for part in source.args for parent in variables(part)}
    whole = _with_plain_covariances(scalars, _with_fixed(scalars, whole, held))
    reading = Reading(WhiteSources(scalars, field), whole)
    read = in_factors(reading, [reading.scalar(expr) for expr in whole])
    factors = scalars.used(read)
    present = sp.Tuple(*read, *(factor.noncentrality for factor in factors)).free_symbols
    meanings = {symbol: scalars.meaning(symbol) for symbol in scalars.meanings if symbol in present}
    if left := {symbol: meaning for symbol, meaning in meanings.items() if is_random(meaning)}:
        images = dict(zip(left, _in_stages(scalars, sp.Tuple(*left.values())), strict=True))
        read = [tidy(expr.xreplace(images)) for expr in read]
        for factor in factors:
            scalars.factors[factor.symbol] = replace(factor, noncentrality=tidy(factor.noncentrality.xreplace(images)))
    if reading.determinants or whole.has(sp.Inverse) or any(power.exp.is_negative for power in whole.atoms(sp.MatPow)):
        for spread in (scalars.meaning(covariance_of(source)) for source in variables(whole)):
            if is_random(spread):
                # Only for the sizes at which it can be inverted.
                _in_stages(scalars, sp.Tuple(sp.Determinant(spread)))
            else:
                scalars.inverted.add(spread)
    return read


def _stand_in(scalars: Scalars, meaning: sp.MatrixExpr, positive: bool) -> sp.MatrixSymbol:
    name, field = f"fixed {len(scalars.meanings)}", "complex" if is_complex(meaning) else "real"
    symbol = covariance(name, meaning.rows, field) if positive else matrix(name, *meaning.shape, field)
    scalars.meanings[symbol] = meaning
    return symbol


def _with_fixed(scalars: Scalars, whole: sp.Tuple, held: set[sp.Basic]) -> sp.Tuple:
    images = {}
    for node in nodes(whole):
        if isinstance(node, RandomMatrix | Average) and getattr(node, "sample", node) in held:
            if isinstance(node, Average) and not (node.is_Matrix and variables(node) <= held):
                raise refusal(f"{node} is an average over a sample on which another law depends")
            images[node] = _stand_in(scalars, node, node.positive)
    return whole.xreplace(images)


def _with_plain_covariances(scalars: Scalars, whole: sp.Tuple) -> sp.Tuple:
    """A covariance that is a formula gets a symbol, so that its root cancels."""
    for spread in dict.fromkeys(map(covariance_of, sorted(variables(whole), key=str))):
        if not has_plain_root(spread):
            scale, shape = spread.as_coeff_mmul()
            symbol = _stand_in(scalars, shape := shape.doit(deep=False), positive=True)
            whole = whole.xreplace({spread: scale * symbol, shape: symbol})
    return whole
