"""The limits of the user's scalars as a paper would state them, and in the user's own letters."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import sympy as sp

from ...core.checks import check, is_random, names
from ...core.errors import InputError
from ...core.floats import without_floats
from ...core.matrices import as_name
from ...core.named import defined
from . import restate
from .compact import length
from .formulas import Formulas, implicit, shortened
from .limit import Limit

# A longer expression is not repeated before its limit.
_LONGEST_LABEL = 48


class Presentation(Limit):
    """`written` has the sources with the names from ``rs.define`` still in them."""

    written: Sequence[sp.Expr] = ()

    @cached_property
    def display(self) -> Formulas:
        formulas = restate.with_effective_ridge(self._formulas())
        formulas = restate.with_users_names(formulas, self._defined)
        return self._finished(formulas)

    @property
    def labels(self) -> list[sp.Expr]:
        """What stands before each limit: the expression if that is short, and otherwise a letter."""
        taken, found = self._taken | names(*self.display.formulas), []
        stem = next(stem for stem in ("L", "E", "F", "limit") if not any(x.split("_")[0] == stem for x in taken))
        for k, source in enumerate(self.written or self.sources, 1):
            letter = sp.Symbol(f"{stem}_{k}" if len(self.sources) > 1 else stem)
            found.append(source if length(source) <= _LONGEST_LABEL >= len(str(source)) else letter)
        return found

    def rename(self, names: Mapping[Any, Any] | None = None, /, **by_name: Any) -> Self:
        """The same result with other names for some unknowns and named parts, as in ``rename(delta="m", R="Q")``."""
        rule = {}
        for old, new in {**(names or {}), **by_name}.items():
            own = self._lines().get(str(old))
            if own is None:
                raise InputError(f"{old} is not a name in this result; it has {', '.join(self._lines()) or 'none'}")
            rule[own] = self._symbol(new, own)
        others = {name for name, own in self._lines().items() if own not in rule}
        self._require_new([str(new) for new in rule.values()], others)
        kept = self.display.kept | (rule.keys() & self.display.named.keys())
        return self._showing(replace(self.display, kept=kept).renamed(rule))

    def in_terms_of(self, meanings: Mapping[Any, Any] | None = None, /, **by_name: Any) -> Self:
        """The same result in new symbols, as in ``in_terms_of(kappa=lam * (1 + delta), c=p / n)``.

        A symbol whose formula contains an unknown replaces it in the fixed point. Any other becomes a definition.
        """
        formulas, own = self.display, self._lines()
        meanings = {**(meanings or {}), **by_name}
        self._require_new([*map(str, meanings)], set(own))
        for new, given in meanings.items():
            meaning = without_floats(check(given))
            if is_random(meaning):
                raise InputError(f"{new} = {meaning} is random, and a limit holds nothing that is")
            meaning = meaning.xreplace({x: own[x.name] for x in meaning.free_symbols if x.name in own})
            name = self._symbol(new, meaning)
            formulas = restate.in_terms_of(formulas, name, meaning)
            if name not in formulas.needs([*formulas.values, *formulas.rights.values(), *formulas.rights]):
                raise InputError(f"nothing in this result can be written in {new} = {meaning}")
        return self._showing(self._finished(shortened(formulas)))

    @cached_property
    def as_printed(self) -> tuple[Formulas, list[sp.Basic]]:
        return restate.in_ratio(self.display, self.conditions, self._taken | set(self._lines()))

    @property
    def _defined(self) -> list[Any]:
        return defined(sp.Tuple(*self.written))

    @property
    def _taken(self) -> set[str]:
        return super()._taken | set(map(str, self._defined))

    def _finished(self, formulas: Formulas) -> Formulas:
        return replace(formulas, values=[*map(restate.by_terms, formulas.values)]).with_names(self._taken)

    def _lines(self) -> dict[str, sp.Expr]:
        return {str(name): name for name in [*self.display.rights, *self.display.named]}

    def _showing(self, formulas: Formulas) -> Self:
        other = copy(self)
        vars(other).pop("as_printed", None)
        other.display = formulas
        return other

    def _symbol(self, new: object, like: sp.Expr) -> sp.Expr:
        if not isinstance(new, sp.Symbol | sp.MatrixSymbol):
            return implicit(as_name(new).name, like)
        if getattr(new, "shape", None) != getattr(like, "shape", None):
            raise InputError(f"{new} cannot stand for {like}: their shapes differ")
        return new

    def _require_new(self, new: list[str], others: set[str]) -> None:
        for k, name in enumerate(new):
            if name in self._taken | others or name in new[:k]:
                raise InputError(f"the name {name} is in use in this result; choose another")
