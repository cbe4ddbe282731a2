"""Text to exact SymPy expressions, through an allow-list over Python's ``ast``. Nothing is ever evaluated as code."""

import ast
import keyword
import math
import numbers as tower
import operator
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

import sympy as sp

from .errors import InputError
from .floats import without_floats

MAX_CHARACTERS = 500_000
MAX_FORMULA_NODES = 300
MAX_DIGITS = 4_000  # of a numerator or a denominator
MAX_MAGNITUDE = 300  # numbers lie between 10**-300 and 10**300
MAX_EXPONENT = 1_000

CONSTANTS = {"pi": sp.pi, "e": sp.E}
UNARY = {
    "exp": sp.exp,
    "log": sp.log,
    "sqrt": sp.sqrt,
    "abs": sp.Abs,
    "tanh": sp.tanh,
    "atan": sp.atan,
    "erf": sp.erf,
}
# A kernel is only differentiated, and is never compiled, so it may hold more functions.
KERNEL_FUNCTIONS = UNARY | {f.__name__: f for f in (sp.sin, sp.cos, sp.asin, sp.acos, sp.sinh, sp.cosh)}
VARIADIC = {"min": sp.Min, "max": sp.Max}
_BINARY = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}

# A Python keyword where a name can stand, as in 2/(lambda + t): between two operators or brackets.
_KEYWORD = re.compile(rf"(^|[-+*/(\[,] ?)({'|'.join(filter(str.islower, keyword.kwlist))})(?= ?($|[-+*/)\],]))")


def _disguised(match: re.Match[str]) -> str:
    """A name of the same length, so that the text at its place still gives the keyword."""
    return match[1] + "_" * len(match[2])


def shorten(value: object) -> str:
    """`value` as it is echoed in a message."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


class Source:
    """A piece of text and its syntax tree. `what` names it in messages."""

    def __init__(self, text: str, what: str, unary: Mapping[str, Any] = UNARY) -> None:
        self.text, self.what, self._unary = text, what, unary
        if len(text) > MAX_CHARACTERS:
            raise self.refusal(f"it is longer than {MAX_CHARACTERS:,} characters")
        self._code = " ".join(text.replace("^", "**").split())
        if not self._code.isascii() or "#" in self._code:
            odd = next(char for char in self._code if char == "#" or not char.isascii())
            raise self.refusal(f"the character {odd!r} is not allowed")
        try:
            self.tree = ast.parse(_KEYWORD.sub(_disguised, self._code), mode="eval").body
        except (RecursionError, MemoryError):
            raise self.refusal("it is nested too deeply") from None
        except (SyntaxError, ValueError) as error:
            raise self.refusal(f"it is not a formula ({error.args[0][:80]}); write a product as 2*t") from None

    def refusal(self, cause: str) -> InputError:
        return InputError(f"{self.what} {shorten(self.text)}: {cause}")

    def segment(self, node: ast.expr) -> str:
        return self._code[node.col_offset : node.end_col_offset]

    def expression(self, node: ast.expr, names: Mapping[str, sp.Symbol] | None = None) -> sp.Expr:
        """The formula at `node`, in the symbols `names`."""
        if (
            not isinstance(node, ast.Constant)
            and sum(isinstance(n, ast.expr) for n in ast.walk(node)) > MAX_FORMULA_NODES
        ):
            raise self.refusal(f"a formula may have at most {MAX_FORMULA_NODES} parts")
        return self._read(node, {**CONSTANTS, **(names or {})})

    def _read(self, node: ast.expr, names: Mapping[str, sp.Expr]) -> sp.Expr:
        match node:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                result = sp.Integer(value) if isinstance(value, int) else self._decimal(node)
            case ast.Name():
                if (name := self.segment(node)) not in names:
                    raise self.refusal(f"unknown name {shorten(name)}; the names allowed are {', '.join(names)}")
                return names[name]
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                result = self._read(operand, names)
                return -result if isinstance(sign, ast.USub) else result
            case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div() | ast.Pow()):
                operation = _BINARY.get(type(node.op), self.power)
                result = operation(self._read(node.left, names), self._read(node.right, names))
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                result = self._function(name, len(node.args))(*(self._read(part, names) for part in node.args))
            case _:
                raise self.refusal(f"{shorten(self.segment(node))} is not allowed in a formula")
        fault = _fault(result)
        if fault:
            raise self.refusal(f"{shorten(self.segment(node))} {fault}")
        return result

    def _decimal(self, node: ast.expr) -> sp.Rational:
        mantissa, _, exponent = self.segment(node).lower().partition("e")
        if len(mantissa) > MAX_DIGITS or len(exponent) > 5:
            raise self.refusal(f"{shorten(self.segment(node))} {_OUT_OF_RANGE}")
        return sp.Rational(*Decimal(self.segment(node)).as_integer_ratio())

    def power(self, base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
        """SymPy expands a power of a number at once, so its size is checked first."""
        size = abs(float(exponent if exponent.is_number else exponent.as_coeff_Add()[0]))
        digits = max(map(_digits, base.atoms(sp.Rational)), default=0)
        if size > MAX_EXPONENT or size * digits > 2 * MAX_DIGITS:
            raise self.refusal(f"the power is too large (an exponent is at most {MAX_EXPONENT:,})")
        if not exponent.is_Integer and digits > 40 and base.as_coeff_Mul()[0] != 1:
            # SymPy would try to factor the base, to take perfect powers out of the root.
            coefficient, rest = base.as_coeff_Mul()
            if coefficient > 0:
                return sp.Pow(coefficient, exponent, evaluate=False) * rest**exponent
        return base**exponent

    def _function(self, name: str, count: int) -> Callable[..., sp.Expr]:
        if name in VARIADIC:
            if not 2 <= count <= 10:
                raise self.refusal(f"{name} takes from 2 to 10 arguments, not {count}")
            # Evaluation would try to order the arguments symbolically, which is slow and seldom succeeds.
            return lambda *parts: VARIADIC[name](*parts, evaluate=all(part.is_number for part in parts))
        if name not in self._unary:
            known = ", ".join([*self._unary, *VARIADIC])
            raise self.refusal(f"unknown function {shorten(name)}; the functions are {known}")
        if count != 1:
            raise self.refusal(f"{name} takes one argument, not {count}")
        if name in ("exp", "sinh", "cosh"):
            return lambda argument: self._unary[name](self._moderate(argument, name))
        return (lambda base: self.power(base, sp.S.Half)) if name == "sqrt" else self._unary[name]

    def _moderate(self, argument: sp.Expr, name: str) -> sp.Expr:
        # SymPy turns exp(k log x) into x**k.
        for term in sp.Add.make_args(argument):
            if (term.is_number or term.has(sp.log)) and abs(float(term.as_coeff_Mul()[0])) > MAX_EXPONENT:
                raise self.refusal(f"the argument of {name} is too large (at most {MAX_EXPONENT:,})")
        return argument


_OUT_OF_RANGE = f"is out of range (from 1e-{MAX_MAGNITUDE} to 1e{MAX_MAGNITUDE}, with at most {MAX_DIGITS:,} digits)"


def _digits(number: sp.Rational) -> float:
    return math.log10(max(abs(int(number.p)), int(number.q)))


def _degree(value: sp.Expr) -> float:
    """A bound on the degree of the polynomials that `value` would expand to."""
    if value.is_Atom:
        return float(value.is_Symbol)
    if value.is_Pow and value.exp.is_Rational:
        return _degree(value.base) * max(1, abs(float(value.exp)))
    return sum(map(_degree, value.args))


def _fault(value: sp.Expr) -> str | None:
    """Why `value` cannot be used, if it cannot."""
    if value.is_Rational:
        size = math.log10(abs(int(value.p))) - math.log10(int(value.q)) if value.p else 0
        return _OUT_OF_RANGE if _digits(value) > MAX_DIGITS or abs(size) > MAX_MAGNITUDE else None
    if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        return "is not finite"
    if value.is_number:
        approximation = value.evalf(5)
        if not approximation.is_Number:
            return "is not a real number"
        if approximation and not 10.0**-MAX_MAGNITUDE <= abs(approximation) <= 10.0**MAX_MAGNITUDE:
            return _OUT_OF_RANGE
    if _degree(value) > MAX_EXPONENT:
        return f"has a degree above {MAX_EXPONENT:,}"
    return _OUT_OF_RANGE if any(_digits(number) > MAX_DIGITS for number in value.atoms(sp.Rational)) else None


def formula(
    text: str, names: Mapping[str, sp.Symbol], what: str = "formula", unary: Mapping[str, Any] = UNARY
) -> sp.Expr:
    """The formula in `text`, whose only variables are `names`."""
    source = Source(text, what, unary)
    return source.expression(source.tree, names)


def numbers(text: str, what: str) -> list[sp.Expr]:
    """The exact numbers in a list such as ``1/4, 0.75`` or ``[1, 2]``."""
    source = Source(text, what)
    items = source.tree.elts if isinstance(source.tree, ast.Tuple | ast.List) else [source.tree]
    return [source.expression(item) for item in items]


def exact(value: object, what: str = "number") -> sp.Expr:
    """`value` as an exact real number. A float stands for its shortest decimal, so 0.1 is 1/10."""
    if getattr(value, "shape", None) == () and hasattr(value, "flat"):
        value = value.flat[0]
    if isinstance(value, bool):
        raise InputError(f"{what} must be a real number, not {value}")
    if isinstance(value, sp.Expr) and value.is_number:
        result = without_floats(value)
    elif isinstance(value, tower.Rational):
        result = sp.Rational(Fraction(int(value.numerator), int(value.denominator)))
    elif isinstance(value, str):
        return formula(value, {}, what)
    elif isinstance(value, tower.Real | Decimal) or hasattr(value, "_mpf_"):
        if not math.isfinite(value):  # type: ignore[arg-type]
            raise InputError(f"{what} must be finite, not {value}")
        return formula(str(getattr(value, "decimal", value)), {}, what)
    else:
        raise InputError(f"{what} must be a real number, not {shorten(value)}")
    fault = _fault(result)
    if fault:
        raise InputError(f"{what} {fault}")
    return result


def positive(value: object, what: str) -> sp.Expr:
    """`value` as an exact positive number."""
    result = exact(value, what)
    if not result > 0:
        raise InputError(f"{what} must be positive, not {shorten(value)}")
    return result
