"""A real function of one variable, as users name it or write it: an activation, or the profile of a kernel."""

import sympy as sp

from .errors import InputError
from .floats import without_floats
from .parse import KERNEL_FUNCTIONS, formula

t = sp.Symbol("t", real=True)
_FUNCTIONS = KERNEL_FUNCTIONS | {
    "linear": lambda x: x,
    "relu": lambda x: sp.Max(0, x),
    "sign": sp.sign,
    "step": sp.Heaviside,
    "sigmoid": lambda x: 1 / (1 + sp.exp(-x)),
    "softplus": lambda x: sp.log(1 + sp.exp(x)),
    "gelu": lambda x: x * (1 + sp.erf(x / sp.sqrt(2))) / 2,
    "silu": lambda x: x / (1 + sp.exp(-x)),
}


def as_activation(given: object, what: str = "an activation") -> sp.Expr:
    """The formula in `t` that a name, a text in t or a SymPy function stands for."""
    kinds = f"{what} is one of {', '.join(_FUNCTIONS)}, a formula in t, or a SymPy function; got {given!r}"
    if isinstance(given, str):
        name = given.strip().lower()
        if name in _FUNCTIONS:
            return _FUNCTIONS[name](t)
        if name.isidentifier() and name != "t":
            raise InputError(kinds)
        return formula(given, {"t": t}, what.split()[-1], _FUNCTIONS)
    try:
        return without_floats(sp.sympify(given(t), strict=True))  # type: ignore[operator]
    except (TypeError, sp.SympifyError):
        raise InputError(kinds) from None
