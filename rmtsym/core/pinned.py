"""Symbols that `subs` has given a value, where the number itself would change the meaning of a formula."""

from collections.abc import Mapping
from typing import Any

import sympy as sp

from .errors import InputError


class Pinned(sp.Symbol):
    """A symbol that prints as its value, and needs none from the user. Its name is ``original=value``."""

    def value_at(self, values: Mapping[Any, Any]) -> Any:
        raise NotImplementedError

    def _sympystr(self, printer: Any) -> str:
        return self.name.rpartition("=")[2]

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return self._sympystr(printer) + (f"^{{{exp}}}" if exp else "")


class Vanishing(Pinned):
    """A parameter that tends to 0 from above. At 0 itself, lambda/kappa would be lost as 0/0."""

    @classmethod
    def of(cls, symbol: sp.Symbol) -> "Vanishing":
        return cls(f"{symbol.name}=(0+)", positive=True)

    def value_at(self, values: Mapping[Any, Any]) -> Any:
        return values.get(self, sp.S.Zero)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return "(0^{+})" + (f"^{{{exp}}}" if exp else "")


class LargeSize(Pinned):
    """A size that is a number, and still counts as large. A plain number would be a finite rank."""

    @classmethod
    def of(cls, symbol: sp.Symbol, size: sp.Expr) -> "LargeSize":
        if not (size.is_Integer and size > 0):
            raise InputError(f"the size {symbol} must be a positive whole number; got {size}")
        return cls(f"{symbol.name}={size}", positive=True, integer=True)

    def value_at(self, values: Mapping[Any, Any]) -> Any:
        name, _, size = self.name.rpartition("=")
        if values.get(self, int(size)) != int(size):
            raise InputError(f"{name} was set to {size}, but the values have the size {values[self]}")
        return sp.Integer(size)
