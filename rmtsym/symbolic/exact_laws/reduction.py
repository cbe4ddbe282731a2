"""From statistics, as they are written, to functions of independent factors."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import sympy as sp

from ...core.checks import is_random, nodes, variables
from ...core.ensembles import RandomMatrix
from ...core.fields import Field, is_complex
from ...core.matrices import is_positive
from ...core.samples import Average, Sample
from ...core.scalars import LogDet, Tr
from ...core.variables import Gaussian, NewPoint, gaussian
from ..algebra.lowering import lower
from ..algebra.words import Word
from .factors import NoReduction, Numbers, Scalars
from .merging import State
from .reading import Reading
from .realising import in_factors
from .tidying import tidy
from .whitening import WhiteSources, covariance_of, has_plain_root


class Reduction(NamedTuple):
    """The statistic in Bartlett's factors."""

    scalars: Scalars
    state: State


def reduced(statistic: sp.Expr, numbers: Numbers, held: frozenset[sp.Basic] = frozenset()) -> Reduction:
    """The law of a checked scalar, given the sources in `held`."""
    if statistic.is_Matrix and statistic.shape != (1, 1):
        raise NoReduction("it is a matrix, of which rs.dot, rs.tr and sp.det make scalars")
    statistic = Tr(statistic) if statistic.is_Matrix else statistic
    try:
        return _reduced(statistic, numbers, held, ())
    except NoReduction:
        for view in _views(statistic):
            with suppress(NoReduction):
                return _reduced(statistic, numbers, held, view)
        raise


def _views(statistic: sp.Expr) -> list[Word]:
    """Each fixed B for which a random B* M B is inverted, as for contrasts. It may be that only B* x is ever seen."""
    found = []
    for node in nodes(statistic):
        is_inverse = isinstance(node, sp.MatPow) and node.exp.is_negative
        if (is_inverse or isinstance(node, sp.Determinant | LogDet)) and is_random(node.args[0]):
            for _, word in lower(node.args[0]).terms:
                ends = (word[k:] for k in reversed(range(len(word))) if not any(part.random for part in word[k:]))
                found += [end for end in ends if end[0].rows not in (1, end[-1].cols)][:1]
    return list(dict.fromkeys(found))


def _reduced(statistic: sp.Expr, numbers: Numbers, held: frozenset[sp.Basic], view: Word) -> Reduction:
    scalars = Scalars(1, numbers)
    whole = _with_fixed(scalars, sp.Tuple(statistic), held)
    # These stay as they are, while those of later stages are reduced in their turn.
    given, scalars.meanings = scalars.meanings, {symbol: symbol for symbol in scalars.meanings}
    if _field(whole) == "complex":
        scalars.beta = 2
        _pair_parameters(scalars, whole)
    [read] = _in_stages(scalars, whole, view)
    if read.has(sp.zoo, sp.nan):
        raise NoReduction("it divides by zero, or takes the logarithm of zero")
    scalars.meanings |= given
    return Reduction(scalars, State(read, tuple(scalars.used([read]))))


def _pair_parameters(scalars: Scalars, whole: sp.Tuple) -> None:
    """The conjugates of the user's scalars. A size, or the scale of a covariance, is real however declared."""
    real = sp.Tuple(*map(covariance_of, variables(whole)), *sizes_of(whole)).free_symbols
    for symbol in whole.atoms(sp.Symbol) - real:
        if not symbol.is_real:
            scalars.pair(symbol, sp.conjugate(symbol))
    scalars.conjugates |= {part: part for part in whole.atoms(sp.im, sp.arg)}


def sizes_of(expr: sp.Basic) -> list[sp.Expr]:
    """Every dimension, and every number of points or of degrees."""
    found = {size for node in nodes(expr) if node.is_Matrix for size in node.shape}
    for source in variables(expr):
        found.update([source.size] if isinstance(source, Sample) else source.ensemble.sizes)
    return sorted(map(sp.S, found), key=str)


def _field(whole: sp.Tuple) -> Field:
    sources = sorted(variables(whole), key=str)
    for source in sources:
        if isinstance(source, NewPoint):
            raise source.without_class()
        if not source.ensemble.gaussians:
            raise NoReduction(f"{source} is {source.ensemble.name}, and only Gaussian data are covered")
    fields = {source.field for source in sources}
    if len(fields) != 1 or (fields == {"real"} and is_complex(whole)):
        raise NoReduction("it mixes real data with complex ones" if sources else "nothing in it is random")
    return fields.pop()


def _in_stages(scalars: Scalars, whole: sp.Tuple, view: Word = ()) -> list[sp.Expr]:
    """Sources on which the law of another depends are held fixed. The scalars that hold them are then reduced too."""
    field: Field = "complex" if scalars.beta == 2 else "real"
    held = frozenset(parent for source in variables(whole) for part in source.args for parent in variables(part))
    whole = _with_plain_covariances(scalars, _with_signals_apart(_with_fixed(scalars, whole, held)))
    reading = Reading(WhiteSources(scalars, field, view), whole)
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


def _with_fixed(scalars: Scalars, whole: sp.Tuple, held: frozenset[sp.Basic]) -> sp.Tuple:
    """With a symbol for each vector or matrix that is `held`, or belongs to a sample that is."""
    images = {}
    for node in nodes(whole):
        if isinstance(node, RandomMatrix) and held & {node, getattr(node, "sample", node)}:
            images[node] = scalars.stand_in(node, node.positive)
        elif isinstance(node, Average) and node.sample in {getattr(source, "sample", source) for source in held}:
            if not (node.is_Matrix and variables(node) <= held):
                raise NoReduction(f"{node} is an average over a sample that is held fixed, or is part of another law")
            images[node] = scalars.stand_in(node, is_positive(node))
    return whole.xreplace(images)


def _with_signals_apart(whole: sp.Tuple) -> sp.Tuple:
    """A vector whose covariance is C + s s* as one with C, plus s times a normal, unless that sum is seen elsewhere."""
    for x in sorted(whole.atoms(Gaussian), key=str):
        if isinstance(x.covariance, sp.MatAdd) and not whole.xreplace({x: x.mean}).has(x.covariance):
            others = {covariance_of(source) for source in variables(whole)}
            for term in x.covariance.args:
                scale, factors = term.as_coeff_matrices() if isinstance(term, sp.MatMul) else (1, [])
                rest, half = (x.covariance - term).doit(deep=False), len(factors) // 2
                is_signal = half and factors[half - 1].cols == 1 and len(factors) == 2 * half and is_positive(term)
                if is_signal and is_positive(rest) and (rest in others or has_plain_root(rest)):
                    amplitude = gaussian(f"amplitude({x})", 0, scale * sp.Identity(1), x.field)
                    noise = gaussian(x.name, x.mean, rest, x.field)
                    whole = whole.xreplace({x: noise + sp.MatMul(*factors[:half], amplitude)})
                    break
    return whole


def _with_plain_covariances(scalars: Scalars, whole: sp.Tuple) -> sp.Tuple:
    """A covariance that is a formula gets a symbol, so that its root cancels."""
    for spread in dict.fromkeys(map(covariance_of, sorted(variables(whole), key=str))):
        if not has_plain_root(spread):
            scale, shape = spread.as_coeff_mmul()
            symbol = scalars.stand_in(shape := shape.doit(deep=False), positive=True)
            whole = whole.xreplace({spread: scale * symbol, shape: symbol})
    return whole
