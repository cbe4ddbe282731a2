"""A mean over a new point x, as a mean over one or two normal numbers.

Given the training data, the forms w'x are jointly Gaussian. Their means and covariances are forms in the training data
alone, and these concentrate. A quadratic form in x stays as it is: it must concentrate by itself.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import sympy as sp

from ...core.checks import names, nodes
from ...core.errors import NotComputable
from ...core.kinks import indicator
from ...core.laws import NORMAL
from ...core.matrices import Ones
from ...core.mean import Mean
from ...core.point_mean import PointMean
from ...core.reality import is_real
from ...core.samples import ScalarAverage, Statistic
from ...core.scalars import Dot, ScalarNode, Tr
from ...core.variables import Gaussian, NewPoint
from ..normal_mean import may_tie, normal_mean
from .finite_rank import with_cuts
from .point_forms import JointLaw, at_means, combination, is_complex_form, weights_of
from .sizes import SMALL, all_sizes

MOST_VARIABLES = 2
_NOISE = "noise of "


def without_new_points(expr: sp.Expr) -> sp.Expr:
    if not expr.has(PointMean, ScalarAverage):
        return expr
    taken = names(expr)
    return with_new_points(expr).replace(PointMean, lambda body, *points: _reduced(body, points, taken))


def with_new_points(expr: sp.Expr) -> sp.Expr:
    """`expr` with each average over a test sample as a mean over a new point."""

    def restated(mean: ScalarAverage) -> sp.Expr:
        sample, point = mean.sample, mean.points[0]
        others = [node for node in nodes(mean.body) if isinstance(node, Statistic) and node.sample == sample]
        if others != [point] or (sample.size.is_number and sample.size <= SMALL):
            return mean
        new = Gaussian(sp.core.symbol.Str(str(point)), *sample.args[2:])
        body = mean.body.xreplace({point: new})
        # An average over a test sample is the mean over a new point, plus noise of which only the order counts.
        noise = Gaussian(sp.core.symbol.Str(f"{_NOISE}{mean}"), sp.ZeroMatrix(sample.size, 1), sp.Identity(sample.size))
        return PointMean(body, new) + sp.sqrt(PointMean(body**2, new)) * Dot(noise, Ones(sample.size)) / sample.size

    return expr.replace(lambda node: isinstance(node, ScalarAverage), restated) if expr.has(ScalarAverage) else expr


def check_test_sizes(exprs: Sequence[sp.Expr], values: Mapping[Any, Any]) -> None:
    """Refuses `values` that leave a test sample a few points. `exprs` come from `without_new_points`.

    A small dimension may stand for its ratio to the others, but a size that only a test sample has is in no ratio.
    """
    whole = sp.Tuple(*exprs)
    noises = [node for node in whole.atoms(Gaussian) if str(node.name).startswith(_NOISE)]
    if not noises:
        return
    rest = whole.xreplace({form: sp.S.One for form in whole.atoms(Dot) if set(form.args) & set(noises)})
    shared = sp.Tuple(*all_sizes([rest])).free_symbols
    for size in {noise.rows for noise in noises}:
        own = list(size.free_symbols)
        if not own or shared & set(own) or not all(symbol in values for symbol in own):
            continue
        if (least := np.min(sp.lambdify(own, size, dummify=True)(*(values[symbol] for symbol in own)))) <= SMALL:
            raise NotComputable(
                f"an average over a test sample of {size} = {least} points does not concentrate: give more than "
                f"{SMALL}, or take rs.mean_over for its mean"
            )


def _reduced(body: sp.Expr, points: Sequence[Gaussian], taken: set[str]) -> sp.Expr:
    for point in points:
        if isinstance(point, NewPoint):
            raise point.without_class()
    if any(mean.law == NORMAL and mean.free_symbols for mean in body.atoms(Mean)):
        raise NotComputable("one mean over a new point stands inside another; give all the points to one rs.mean_over")
    body = with_cuts(body.replace(lambda node: isinstance(node, sp.Piecewise), _in_steps), frozenset({sp.S.One}))
    linear = {form: found for form in sp.ordered(_forms(body)) if (found := weights_of(form, points))}
    noises = {form: sp.Dummy(real=not is_complex_form(weights) or None) for form, weights in linear.items()}
    means = {form: at_means(form, points) + noise for form, noise in noises.items()}
    # SymPy would sort and expand the forms that are left, which may be very long.
    rest = _scalars(body) - linear.keys() | _scalars(sp.Tuple(*means.values()))
    hidden = {form: sp.Dummy(real=form.is_real) for form in sp.ordered(rest)}
    body, symbols = body.xreplace(hidden | {x: y.xreplace(hidden) for x, y in means.items()}), list(noises.values())

    # Only the combinations that occur are needed, such as x'w - x'beta.
    rows = [[part.diff(s) for s in symbols] for part in _affine_parts(body, symbols)]
    basis, pivots = sp.Matrix(rows).rref() if rows else (sp.zeros(0), ())
    law = JointLaw([combination(basis.row(k), [*linear.values()]) for k in range(len(pivots))])
    unused = (name for k in count() if (name := f"xi_{k}" if k else "xi") not in taken)
    variables = [sp.Symbol(next(unused), real=True) for _ in law.parts]
    forms, meanings = law.in_variables(variables)
    values = dict.fromkeys(symbols, sp.S.Zero) | {symbols[k]: x for k, x in zip(pivots, law.values, strict=True)}
    body = _in_real_terms(body.xreplace(values), [*forms])
    result = _integrated(body, forms, variables)
    if any(len(_bound(mean)) > MOST_VARIABLES for mean in result.atoms(Mean)):
        raise NotComputable(
            f"a mean over a new point may depend on at most {MOST_VARIABLES} linear forms in it, other than through "
            f"a polynomial; this one depends on {len(variables)}. A complex form counts as two"
        )
    for symbol, meaning in reversed(meanings.items()):
        result = _replaced(result, {symbol: meaning})
    return _replaced(result, {symbol: form for form, symbol in hidden.items()})


def _replaced(expr: sp.Basic, rule: Mapping[sp.Dummy, sp.Expr]) -> sp.Basic:
    if expr.is_Atom or isinstance(expr, ScalarNode):
        return expr.xreplace(rule)
    return rebuilt(expr, [_replaced(arg, rule) for arg in expr.args])


def rebuilt(expr: sp.Basic, args: list[sp.Basic]) -> sp.Basic:
    """`expr` with these `args`. SymPy would search every matrix under a modulus for a sign to take out."""
    if args == list(expr.args):
        return expr
    return sp.Abs(*args, evaluate=False) if isinstance(expr, sp.Abs) and args[0].has(ScalarNode) else expr.func(*args)


def _in_real_terms(body: sp.Expr, parts: Sequence[sp.Dummy]) -> sp.Expr:
    """With the moduli, the conjugates and the two parts of complex forms written in their real `parts`."""

    def is_complex_function(node: sp.Basic) -> bool:
        return isinstance(node, sp.Abs | sp.re | sp.im | sp.conjugate) and node.has(*parts) and node.has(sp.I)

    def written_out(node: sp.Function) -> sp.Expr:
        pairs = {x: sp.symbols("a b", cls=sp.Dummy, real=True) for x in _scalars(node) if not is_real(x)}
        real, imaginary = node.args[0].xreplace({x: a + sp.I * b for x, (a, b) in pairs.items()}).as_real_imag()
        ways = {sp.Abs: sp.sqrt(real**2 + imaginary**2), sp.re: real, sp.im: imaginary}
        back = {part: side(x) for x, pair in pairs.items() for part, side in zip(pair, (sp.re, sp.im), strict=True)}
        return ways.get(node.func, real - sp.I * imaginary).xreplace(back)

    return body.replace(is_complex_function, written_out)


def _bound(mean: Mean) -> set[sp.Symbol]:
    return {inner.variable for inner in mean.atoms(Mean) if inner.law == NORMAL}


def _integrated(body: sp.Expr, forms: dict[sp.Dummy, sp.Expr], variables: Sequence[sp.Symbol]) -> sp.Expr:
    """The mean of `body`, whose symbols stand for the centred `forms` in the standard normal `variables`."""
    steps = body.xreplace(forms).replace(lambda node: isinstance(node, sp.Heaviside | sp.sign), _by_factors)
    ones = {power: power.base ** (power.exp % 2) for power in steps.atoms(sp.Pow) if _is_a_sign(power, variables)}
    result = normal_mean(steps.xreplace(ones), variables)
    # The closed forms take each variance to be positive. Where one is 0, a step may sit on its jump.
    for form, g in zip(forms.values(), variables, strict=True):
        variance, still = form.coeff(g) ** 2, {s: each.xreplace({g: sp.S.Zero}) for s, each in forms.items()}
        ties = any(step.args[0].xreplace(still) == 0 for step in body.atoms(sp.Heaviside, sp.sign))
        if variance and ties and not (limit := result.xreplace({variance: sp.S.Zero})).has(sp.zoo, sp.nan):
            result += (1 - sp.sign(variance, evaluate=False)) * (_integrated(body, still, variables) - limit)
    return result


def _is_a_sign(power: sp.Pow, variables: Sequence[sp.Symbol]) -> bool:
    """Whether this is a whole power of a sign that is never 0."""
    is_whole = isinstance(power.base, sp.sign) and power.exp.is_Integer
    return bool(is_whole and power.has(*variables) and not may_tie(power.base))


def _in_steps(expr: sp.Piecewise) -> sp.Expr:
    total, left = sp.S.Zero, sp.S.One
    for value, condition in expr.args:
        holds = indicator(condition)
        total, left = total + left * holds * value, left * (1 - holds)
    return total


def _by_factors(step: sp.Expr) -> sp.Expr:
    """The sign of a product is the product of the signs."""
    signs = sp.Mul(*map(sp.sign, sp.Mul.make_args(step.args[0])))
    if isinstance(step, sp.sign):
        return signs
    return (1 + signs) / 2 if step.args[0].is_Mul and not may_tie(step.args[0]) else step


def _forms(expr: sp.Basic) -> set[sp.Expr]:
    return {node for node in _scalars(expr) if isinstance(node, Dot) or (isinstance(node, Tr) and node.arg.rows == 1)}


def _scalars(expr: sp.Basic) -> set[sp.Expr]:
    """The outermost traces, forms and log dets."""
    return {expr} if isinstance(expr, ScalarNode) else set().union(*map(_scalars, expr.args))


def _affine_parts(expr: sp.Expr, symbols: Sequence[sp.Dummy]) -> Iterator[sp.Expr]:
    """The largest parts of `expr` that are affine in `symbols`."""

    def is_affine(part: sp.Expr) -> bool:
        if part.is_Add or (part.is_Mul and sum(arg.has(*symbols) for arg in part.args) == 1):
            return all(map(is_affine, part.args))
        return part in symbols or not part.has(*symbols)

    if expr.has(*symbols):
        affine, others = sp.sift(sp.Add.make_args(expr), is_affine, binary=True)
        yield sp.Add(*affine)
        yield from (part for term in others for arg in term.args for part in _affine_parts(arg, symbols))
