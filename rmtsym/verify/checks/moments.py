"""Claims about the exact mean and variance of an expression, checked by simulating the expression itself."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.errors import InputError
from ...core.fields import adjoint, is_complex
from ...core.latex import latex
from ...core.reality import is_real
from ...core.results import Part, Result
from ...core.steps import equation
from ...core.text import Prose
from ..claims import Exact, Point, claims_table
from ..document import Document
from .sentences import claim_name, describe_values, mention
from .witness import Values, Witness

# One replicate is the mean and the variance of this many draws, which tames the tails of a high power.
_GROUP = 32
_MOST_GROUPS = 128
# A mean near zero is checked against this share of the standard deviation, since a relative error would mean nothing.
_SCALE = 0.25
# The interpreter does more with its random numbers than a hand-written simulator.
_COST = 2


class _Triple(NamedTuple):
    mean: sp.Expr
    variance: Any
    claims: tuple[Exact, ...]


class CheckedMoments(Result, _Triple):
    """The formulas, and their claims. A vector or a matrix has its mean checked, and no variance."""

    def parts(self) -> Iterable[Part]:
        return [self.mean, *([] if self.variance is None else [self.variance]), claims_table(self.claims)]


def check_moments(
    self: Document,
    expression: object,
    values: Values,
    *,
    name: str | None = None,
    symbol: sp.Basic | None = None,
    given: int | None = None,
    at: Point | None = None,
    over: Point | None = None,
    budget: int | None = None,
) -> CheckedMoments:
    """Derive and show the mean and the variance of `expression`, and claim them at `values`.

    `values` are as in ``rs.evaluate``, or a function that makes them from the parameters in `at` and `over`.
    `symbol` stands for the expression in the formulas shown, and `given` is the class of its new point. A
    complex mean is checked in its real and imaginary parts, and the variance is E|z - Ez|^2.
    """
    from ...core.checks import check
    from ...core.operators import MeanOf, VarianceOf
    from ...core.scalars import split_conditions, tr
    from ...symbolic.moments.expectations import expectation, variance

    expr, name = check(expression), name or claim_name(self, "moments")
    mean = expectation(expr, given)
    spread = (
        expectation(tr(expr * adjoint(expr)), given) - tr(mean * adjoint(mean))
        if expr.is_Matrix
        else variance(expr, given)
    )
    moments = {"mean": (MeanOf, mean)} | ({} if expr.is_Matrix else {"variance": (VarianceOf, spread)})
    components = partial(_components, in_parts=is_complex(expr) and not is_real(expr))
    observe = partial(_grouped_moments, components=components)
    witness = Witness([expr], values if callable(values) else lambda: values, observe, given=given)
    at = at or {}
    entries = int(witness.simulator(at).values.size(sp.Mul(*getattr(expr, "shape", ()))))
    scales = {"mean": _SCALE * np.sqrt(_floats(witness.evaluate(spread, at)) / entries), "variance": 0}
    self.state_laws([sp.S(expression)])
    # The report gives the parameters in `at` itself, and they may be drawn anew.
    place = "" if at or over else describe_values(self, witness.values(at))
    label = sp.S(expression) if symbol is None else symbol

    def prediction(formula: sp.Expr, kind: str) -> Callable[..., np.ndarray]:
        read = components if kind == "mean" else np.real
        return lambda **point: read(np.array(witness.evaluate(formula, point), dtype=complex).ravel())

    claims = []
    for kind, (sign, formula) in moments.items():
        bare, conditions = split_conditions(formula)
        needs = " and ".join(f"${latex(condition)}$" for condition in conditions)
        where = (f" in class {given}" if given else "") + (needs and f", for {needs}")
        self.derive(Prose(f"The exact {kind}{where}:"), equation(sign(label), bare))
        self.conclusions.append(self.by_hand[-1])

        claims.append(
            self.exact(
                f"{name}.{kind}",
                Prose(f"The exact {kind} of {mention(label)}{where}, against simulation{place and ' at ' + place}."),
                prediction(formula, kind),
                witness,
                observe=kind,
                at=at,
                over=over or {},
                scale=float(scales[kind]),
                budget=budget,
                cost=_COST,
            )
        )
    return CheckedMoments(mean, None if expr.is_Matrix else spread, tuple(claims))


def _grouped_moments(
    simulator: Any, rng: np.random.Generator, components: Callable[[np.ndarray], np.ndarray]
) -> dict[str, np.ndarray]:
    groups = min(_MOST_GROUPS, 1 + simulator.batch() // _GROUP)
    draws = simulator(groups * _GROUP, rng)[0].reshape(groups, _GROUP, -1)
    return {"mean": components(draws.mean(axis=1)), "variance": draws.var(axis=1, ddof=1)}


def _components(array: np.ndarray, in_parts: bool) -> np.ndarray:
    """Real numbers for a claim. With `in_parts`, the real parts and then the imaginary ones, along the last axis."""
    if in_parts:
        return np.concatenate([array.real, array.imag], axis=-1)
    if np.abs(array.imag).max() > 1e-9 * np.abs(array).max():
        raise InputError("the expression is complex through its values alone: write a complex symbol as a + sp.I*b")
    return array.real


def _floats(value: Any) -> np.ndarray:
    return np.array(value, dtype=complex).real
