"""Derivatives through the fixed points of a system."""

from collections.abc import Callable
from functools import cache

import sympy as sp

from ..dyson.stages import Stage
from ..dyson.system import System
from .ladder import Ladder


class Sensitivity:
    """`limit` gives the formula that a random scalar follows, and None for any other symbol."""

    def __init__(self, system: System, limit: Callable[[sp.Symbol], sp.Expr | None]) -> None:
        self._system, self._limit = system, limit
        self._rate, self._rates, self._ladder = cache(self._rate_of), cache(self._rates_in), cache(self._ladder_of)
        self._below = cache(self._needed_by)

    def needs(self, expr: sp.Expr) -> set[sp.Symbol]:
        """Every symbol on which `expr` depends, through equations and random scalars too."""
        direct = self._system.needs([expr])
        return direct.union(*map(self._below, direct))

    def slope(self, expr: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
        """The change of `expr` for each unit that is added to `symbol`."""
        return self._system.named(self._through(expr, symbol, ()))

    def _through(self, expr: sp.Expr, symbol: sp.Symbol, held: tuple[sp.Symbol, ...]) -> sp.Expr:
        system = self._system
        moving = [x for x in system.needs([expr]) if x != symbol and x not in held and symbol in self._below(x)]
        return system.diff(expr, symbol) + sp.Add(*(system.diff(expr, x) * self._rate(x, symbol) for x in moving))

    def _stage(self, unknown: sp.Symbol) -> Stage:
        return next(stage for stage in self._system.stages if unknown in stage.unknowns)

    def _needed_by(self, symbol: sp.Symbol) -> set[sp.Symbol]:
        if symbol not in self._system.equations:
            return set() if (limit := self._limit(symbol)) is None else self.needs(limit)
        unknowns = self._stage(symbol).unknowns
        direct = self._system.needs(self._system.equations[x] for x in unknowns)
        return direct.union(*map(self._below, direct - set(unknowns)))

    def _rate_of(self, follower: sp.Symbol, symbol: sp.Symbol) -> sp.Expr:
        if (limit := self._limit(follower)) is not None:
            return self.slope(limit, symbol)
        unknowns = self._stage(follower).unknowns
        return self._rates(unknowns, symbol).get(unknowns.index(follower), sp.S.Zero)

    def _rates_in(self, unknowns: tuple[sp.Symbol, ...], symbol: sp.Symbol) -> dict[int, sp.Expr]:
        pushes = (self._through(self._system.equations[x], symbol, unknowns) for x in unknowns)
        return self._ladder(unknowns).solve(dict(enumerate(pushes)))

    def _ladder_of(self, unknowns: tuple[sp.Symbol, ...]) -> Ladder:
        system = self._system
        jacobian = {
            (a, b): system.named(system.diff(system.equations[x], y))
            for a, x in enumerate(unknowns)
            for b, y in enumerate(unknowns)
        }
        return Ladder(jacobian, len(unknowns), system.named)
