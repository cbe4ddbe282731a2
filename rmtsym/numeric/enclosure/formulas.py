"""Formulas with means, in balls: all their means are enclosed in one pass over the law."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import sympy as sp
from flint import arb

from ...core.laws import Law
from ...core.mean import Mean
from ...core.program import Program
from .balls import Balls, compiled
from .means import Features, means

Request = tuple[sp.Expr, Mapping[sp.Expr, arb]]


def enclose(
    requests: Sequence[Request], law: Law, features: Features, names: Sequence[sp.Expr], balls: Balls, digits: int
) -> list[arb]:
    """Each formula of `requests` at its own values, with its means taken over `law`.

    In an integrand, `names` stand for the `features`. The law's variable may appear only as a factor, to some power.
    """
    parts = [(_split(expr, tuple(values), tuple(names)), list(values.values())) for expr, values in requests]

    def integrands(*arrays: Any) -> list[Any]:
        return [row for (inner, _, _), values in parts for row in inner(balls, *arrays, *values)]

    orders = [order for (_, _, own), _ in parts for order in own]
    found = iter(means(law, features, integrands, orders, balls, digits))
    return [outer(balls, *(next(found) for _ in own), *values)[0] for (_, outer, own), values in parts]


@lru_cache(maxsize=128)
def _split(
    expr: sp.Expr, inputs: tuple[sp.Expr, ...], names: tuple[sp.Expr, ...]
) -> tuple[Program, Program, list[sp.Expr]]:
    """The integrands, the formula as a function of their means, and the power of the variable in each."""
    found = list(sp.ordered(expr.atoms(Mean)))
    integrands, orders = [], []
    for mean in found:
        powers = {factor: factor.as_base_exp() for factor in sp.Mul.make_args(mean.integrand)}
        integrands.append(sp.Mul(*(factor for factor, (base, _) in powers.items() if base != mean.variable)))
        orders.append(sp.Add(*(exponent for base, exponent in powers.values() if base == mean.variable)))
    return compiled(integrands, [*names, *inputs]), compiled([expr], [*found, *inputs]), orders
