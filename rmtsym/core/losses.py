"""The objective of a convex estimator, and the data that it may be given. The engine and the simulator both read it."""

import ast
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
import sympy as sp

from .errors import InputError
from .floats import without_floats
from .labels import class_labels
from .latex import latex
from .parse import CONSTANTS, UNARY, Source, shorten
from .results import Part, Result
from .teacher import Teacher, parameter
from .text import Prose

t = sp.Symbol("t", real=True)
_FUNCTIONS = UNARY | {"cosh": sp.cosh, "sinh": sp.sinh}
_NODES = (
    *(sp.Add, sp.Mul, sp.Pow, sp.Atom, sp.exp, sp.log, sp.tanh, sp.cosh, sp.sinh, sp.atan, sp.erf, sp.erfc),
    *(sp.Abs, sp.Min, sp.Max, sp.sign, sp.Heaviside, sp.Piecewise, sp.Tuple, sp.logic.boolalg.Boolean),
)
_EXAMPLES = '"log(1 + exp(-t))", "max(0, 1 - t)" or "huber(t, 1.345)"'


def _huber(x: sp.Expr, k: sp.Expr) -> sp.Expr:
    """x**2/2 up to |x| = k, and linear beyond."""
    return sp.Piecewise((k * (-x - k / 2), x < -k), (x**2 / 2, x <= k), (k * (x - k / 2), True))


class _LossSource(Source):
    def _function(self, name: str, count: int) -> Callable[..., sp.Expr]:
        if name != "huber":
            return super()._function(name, count)
        if count != 2:
            raise self.refusal("write huber(t, k), which is t^2/2 up to |t| = k and linear beyond")
        return self._huber

    def _huber(self, x: sp.Expr, k: sp.Expr) -> sp.Expr:
        if k.is_positive is False:
            raise self.refusal(f"the threshold of huber must be positive, not {k}")
        return _huber(x, k)


@lru_cache(maxsize=256)
def _read(text: str) -> sp.Expr:
    source = _LossSource(text, "the loss", _FUNCTIONS)
    called = {node.func for node in ast.walk(source.tree) if isinstance(node, ast.Call)}
    names = {
        source.segment(node) for node in ast.walk(source.tree) if isinstance(node, ast.Name) and node not in called
    }
    return source.expression(source.tree, {name: sp.Symbol(name, real=True) for name in names - set(CONSTANTS)})


def as_loss(loss: object) -> sp.Expr:
    """A formula in `t`, from text, from SymPy or from a function of a symbol. Any other name is a parameter."""
    if isinstance(loss, str):
        found = _read(loss)
    else:
        try:
            found = loss(t) if callable(loss) and not isinstance(loss, sp.Symbol) else loss
        except TypeError as error:
            raise InputError(f"the loss is called on one SymPy symbol, so use SymPy's functions: {error}") from None
    if not isinstance(found, sp.Expr) or "t" not in {str(symbol) for symbol in found.free_symbols}:
        raise InputError(f"the loss must be a formula in t, such as {_EXAMPLES}; got {shorten(loss)}")
    if odd := [node for node in sp.preorder_traversal(found) if not isinstance(node, _NODES) or node == sp.I]:
        raise InputError(f"the loss cannot hold {shorten(odd[0])}; the functions are {', '.join(_FUNCTIONS)}, min, max")
    return without_floats(found.xreplace({symbol: t for symbol in found.free_symbols if symbol.name == "t"}))


class ConvexObjective(Result):
    """The mean of ``loss(t)`` over the points, plus ridge |w|^2/2 + lasso |w|_1/sqrt(p). An intercept b is free."""

    is_regression: ClassVar[bool]

    def __init__(self, loss: object, ridge: object, lasso: object, intercept: bool) -> None:
        if not isinstance(intercept, bool | np.bool_):
            raise InputError(f"intercept is True or False, not {shorten(intercept)}")
        self.loss, self.intercept = as_loss(loss), bool(intercept)
        self.ridge = parameter(ridge, "the ridge", "non-negative")
        self.lasso = parameter(lasso, "the lasso", "non-negative")

    def labels_for(self, data: Any, labels: Any, texture: object) -> tuple[int, ...]:
        """The label of each class of a mixture, once the data are seen to suit this estimator. A teacher has none."""
        if isinstance(data, Teacher):
            if labels is not None or texture is not None:
                raise InputError("labels= and texture= are for a mixture; a teacher has its own")
            if self.is_regression != (data.link == "linear"):
                other = "ConvexClassifier" if self.is_regression else "ConvexRegression"
                raise InputError(f"a {data.link} teacher needs rs.{other}")
            return ()
        if self.is_regression or not all(hasattr(data, name) for name in ("means", "covariances", "sizes", "entries")):
            wanted = 'rs.Teacher("linear", ...)' if self.is_regression else "rs.Mixture or rs.Teacher"
            raise InputError(f"the data must be an {wanted}, not {shorten(data)}")
        if len(set(signs := class_labels(labels, len(data.sizes)))) < 2:
            raise InputError(f"a classifier needs classes of both labels, 1 and -1; got {signs}")
        return signs

    def parameters(self, data: Any, ratio: object, values: Mapping[Any, Any] | None) -> dict[str, Any]:
        """The ridge, lasso, ratio, signal and offset by name, and each parameter of the loss as ``"loss name"``.

        Each is an exact number or an array, or a formula in the symbols for which there are no `values`.
        """
        is_teacher = isinstance(data, Teacher)
        if ratio is None:
            ratio = data.ratio if is_teacher else sp.Rational(data.p, sum(data.sizes))
        if ratio is None:
            raise InputError("the teacher needs ratio=, which is p/n")
        found = {"ridge": self.ridge, "lasso": self.lasso, "ratio": parameter(ratio, "the ratio p/n", "positive")}
        found |= {"signal": data.signal, "offset": data.offset} if is_teacher else {}
        found |= {f"loss {symbol.name}": symbol for symbol in sorted(self.loss.free_symbols - {t}, key=str)}
        return with_values(found, values)

    def parts(self) -> Iterable[Part]:
        def shown(value: Any) -> str:
            return f"{value.size} values" if isinstance(value, np.ndarray) else f"${latex(value)}$"

        penalty = [f"{name} {shown(x)}" for name in ("ridge", "lasso") if np.any((x := getattr(self, name)) != 0)]
        listed = ", ".join([*(penalty or ["no penalty"]), "an intercept" if self.intercept else "no intercept"])
        kind = "Regression" if self.is_regression else "Classifier"
        return [
            Prose(f"{kind} with {listed}, and this loss of the {'residual' if self.is_regression else 'margin'} $t$:"),
            self.loss,
        ]


def with_values(parameters: Mapping[str, Any], values: Mapping[Any, Any] | None) -> dict[str, Any]:
    """`parameters` with `values` put in for their symbols, by name."""
    if not isinstance(values, Mapping | None):
        raise InputError(f"values must be a dict from symbols or names to numbers; got {type(values).__name__}")
    named = {str(getattr(key, "name", key)): value for key, value in (values or {}).items()}

    def put_in(name: str, formula: Any) -> Any:
        symbols = [symbol for symbol in getattr(formula, "free_symbols", ()) if symbol.name in named]
        if not symbols:
            return formula
        given = [parameter(named[symbol.name], symbol.name) for symbol in symbols]
        if formula.is_Symbol:
            found = given[0]
        elif not any(isinstance(each, np.ndarray) for each in given):
            found = formula.xreplace(dict(zip(symbols, given, strict=True)))
        else:
            at = np.frompyfunc(lambda *point: put_in_point(formula, symbols, point), len(symbols), 1)
            found = at(*given)
        sign: Any = "positive" if name == "ratio" else "non-negative" if name in ("ridge", "lasso", "signal") else "any"
        return parameter(found, f"the {name}", sign)

    def put_in_point(formula: sp.Expr, symbols: list[sp.Symbol], point: Iterable[Any]) -> sp.Expr:
        return formula.xreplace({symbol: parameter(x, symbol.name) for symbol, x in zip(symbols, point, strict=True)})

    return {name: put_in(name, formula) for name, formula in parameters.items()}
