"""The formulas of a result in other letters: the user's own, an effective ridge, or the ratio of two sizes."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import permutations
from typing import Any

import sympy as sp

from ...core.checks import is_random, nodes
from ...core.entrywise import DiagonalPart
from ...core.errors import InputError
from ...core.implicit import ImplicitScalar
from ...core.named import Named, unfold
from ...core.scalars import Dot, ScalarNode, Tr, power
from ..algebra.lowering import lower
from .compact import COMPOUND, compact, entries, is_negated, length, on_coefficients, replaced, scaled
from .formulas import Formulas, placeholder, shortened, with_name
from .inequalities import roots


def in_terms_of(formulas: Formulas, name: sp.Expr, meaning: sp.Expr) -> Formulas:
    """With `name` for `meaning`. It replaces an unknown of `meaning` if that has one, and otherwise a parameter."""
    if meaning in formulas.rights or meaning in formulas.named:
        return replace(formulas, kept=formulas.kept | {meaning} - formulas.rights.keys()).renamed({meaning: name})
    written = formulas.unfolded(meaning) if not meaning.is_Matrix else meaning
    unknowns = [x for x in formulas.rights if not written.is_Matrix and written.has(x)]
    if not unknowns or written.has(sp.MatrixExpr):
        return _with_parameter(formulas, name, meaning)
    for unknown in unknowns:
        if (root := _solved(name, written, unknown)) is not None:
            symbol = written.xreplace(formulas.symbols)
            rights = {
                x: replaced(written, {x: right}) if x == unknown else right for x, right in formulas.rights.items()
            }
            new = replace(formulas, rights=rights, symbols=formulas.symbols | {unknown: symbol})
            return _normalised(new.under({unknown: root}).renamed({unknown: name}))
    raise InputError(f"{name} = {meaning} must be a ratio of linear functions of one of the unknowns {unknowns}")


def with_users_names(formulas: Formulas, names: Iterable[Named]) -> Formulas:
    """With the fixed parts that the user has named, where the formulas are no longer for it."""
    for name in names:
        if not is_random(meaning := unfold(name)) and not meaning.is_Atom:
            stand_in = placeholder(meaning, symmetric=bool(meaning.is_Matrix and name == name.T))
            inner = meaning.xreplace({unfold(x): x for x in formulas.kept if isinstance(x, Named)})
            other = _with_parameter(formulas, stand_in, inner)
            is_used = stand_in in other.needs([*other.values, *other.rights.values()])
            if is_used and other.length - length(inner) <= formulas.length + 5:
                formulas = other.renamed({stand_in: name})
    return formulas


def with_effective_ridge(formulas: Formulas) -> Formulas:
    """Without a ridge, (I + b C)^-1 is written in kappa = 1/b, and tr C^k (C + kappa)^-k is called df_k."""
    inverses = {
        x: right.arg for x, right in formulas.named.items() if isinstance(right, sp.Inverse) and x.rows.free_symbols
    }
    unknowns = [x for x in formulas.rights if x not in formulas.linear]
    if len(inverses) != 1 or len(unknowns) != 1:
        return formulas
    ((resolvent, argument),) = inverses.items()
    terms = (
        {factors[0]: c for c, factors in map(_term, argument.args) if len(factors) == 1} if argument.is_MatAdd else {}
    )
    identity = terms.pop(sp.Identity(resolvent.rows), None)
    if identity is None or len(argument.args) != 2 or len(terms) != 1:
        return formulas
    ((matrix, slope),) = terms.items()
    ridge = compact(formulas.unfolded(identity / slope))
    if ridge.as_independent(*unknowns, as_Add=False)[1] not in (*unknowns, 1 / unknowns[0]) or identity != 1:
        return formulas
    kappa = sp.Dummy()
    formulas = in_terms_of(replace(formulas, stems=formulas.stems | {kappa: "kappa"}), kappa, ridge)
    degrees = Tr(sp.MatMul(power(matrix, sp.S(2)), power(resolvent, sp.S(2))))
    if any(value.has(degrees) for value in formulas.values):
        name = sp.Dummy()
        formulas = with_name(formulas, name, degrees)
        formulas = replace(formulas, stems=formulas.stems | {name: "df_2"}, kept=formulas.kept | {name})
    return shortened(formulas)


def in_ratio(formulas: Formulas, conditions: list[sp.Basic], taken: Collection[str]) -> tuple[Formulas, list[sp.Basic]]:
    """With c = p/n, if there are two sizes and nothing else is left of them."""
    sizes = _sizes(formulas.formulas)
    if len(sizes) != 2 or "c" in taken or any(formula.has(sp.Order) for formula in formulas.formulas):
        return formulas, conditions
    c, found = ImplicitScalar("c"), list[tuple[Any, ...]]()
    for top, bottom in permutations(sp.ordered(sizes)):
        rule = {top: c * bottom}
        if not any(_sizes([compact(replaced(formula, rule))]) for formula in sorted(formulas.formulas, key=length)):
            new = formulas.under(rule)
            found.append(
                (top.name != "p" and bottom.name != "n", top.name == "n", new.length, len(found), top, bottom, new)
            )
    if not found:
        return formulas, conditions
    *_, top, bottom, new = min(found)
    ratios = {bottom - top > 0: c < 1, top - bottom > 0: c > 1}
    in_c = [ratios.get(condition, condition) for condition in conditions]
    return replace(new, named={c: top / bottom} | new.named), in_c


def by_terms(value: sp.Expr) -> sp.Expr:
    """A sum of traces and forms over a short denominator, as a sum: a risk is then its bias plus its variance."""
    top, bottom = sp.fraction(value)
    if top.is_Add and len(top.args) <= 3 and bottom.is_Add and length(bottom) <= 2 and top.has(ScalarNode):
        return sp.Add(*(term / bottom for term in top.args)) if not any(map(is_negated, top.args)) else value
    return value


def _sizes(exprs: Iterable[sp.Basic]) -> set[sp.Symbol]:
    """The whole numbers that are printed, which those in the shapes of matrices are not."""
    found = set()
    for expr in exprs:
        if not expr.is_Matrix or isinstance(expr, COMPOUND):
            found |= {expr} if expr.is_Symbol and expr.is_integer else _sizes(entries(expr))
    return found


def _solved(name: sp.Expr, meaning: sp.Expr, variable: sp.Expr) -> sp.Expr | None:
    """`variable` from ``name = meaning``, if there is one solution."""
    x = sp.Dummy()
    gap = name - meaning.xreplace({variable: x})
    if meaning.is_Pow and meaning.base == variable and meaning.exp == sp.S.Half:
        return name**2
    found = roots(gap, x, degree=1) if gap.is_rational_function(x) else None
    return found[0] if found and len(found) == 1 else None


def _with_parameter(formulas: Formulas, name: sp.Expr, meaning: sp.Expr) -> Formulas:
    """`name` takes the place of `meaning` itself, or of whichever of its parts leaves the formulas shortest."""
    forms = [formulas.mapped(lambda formula: replaced(formula, {meaning: name}))]
    if isinstance(meaning, sp.MatAdd):
        for term in meaning.args:
            scale, factors = _term(term)
            if len(factors) == 1 and isinstance(factors[0], sp.MatrixSymbol) and scale.is_number:
                rule = {factors[0]: (name - meaning + term).doit() / scale}
                forms.append(formulas.mapped(lambda formula: compact(_multiplied_out(formula, rule))))  # noqa: B023
    elif not meaning.is_Matrix:
        variables = meaning.atoms(Tr, Dot) or meaning.free_symbols
        # Ratios of sizes replace their numerators, so that a denominator which they share can cancel.
        if (top := sp.numer(meaning)) in _sizes([*formulas.values, *formulas.rights.values()]) and top != meaning:
            variables, forms = {top}, []
        found = ((x, _solved(name, meaning, x)) for x in sp.ordered(variables))
        forms += [formulas.under({x: root}) for x, root in found if root is not None]
    best = min(forms, key=lambda each: (not any(formula.has(name) for formula in each.formulas), each.length))
    return replace(best, named={name: meaning} | best.named | formulas.given, kept=best.kept | {name}).in_order()


def _multiplied_out(formula: sp.Expr, rule: dict[sp.Expr, sp.Expr]) -> sp.Expr:
    if isinstance(formula, sp.Inverse):
        return sp.Inverse(_multiplied_out(formula.arg, rule))
    parts = [formula] if formula.is_Matrix else formula.atoms(Tr, Dot)
    return formula.xreplace({part: lower(replaced(part, rule)).expr() for part in parts if part.has(*rule)})


def _normalised(formulas: Formulas) -> Formulas:
    """Each resolvent with the scalar factor that makes the formulas shortest: (C + kappa)^-1, not (I + C/kappa)^-1."""
    for name in formulas.named:
        if isinstance(right := formulas.named[name], sp.Inverse) and right.arg.is_MatAdd:
            # The coefficient of the identity is the last choice.
            terms = sorted(map(_term, right.arg.args), key=lambda term: bool(term[1][0].is_Identity))
            forms = [_rescaled(formulas, name, scale) for scale, _ in terms]
            formulas = min(forms, key=lambda each: each.length - 6 * (each is forms[0]))
    return formulas


def _rescaled(formulas: Formulas, name: sp.MatrixExpr, scale: sp.Expr) -> Formulas:
    """With the resolvent `name` standing for `scale` times what it did."""

    def matrix(expr: sp.MatrixExpr) -> tuple[sp.Expr, list[sp.MatrixExpr]]:
        if isinstance(expr, sp.MatAdd):
            return sp.S.One, [sp.Basic.__new__(sp.MatAdd, *(scaled(*matrix(term)) for term in expr.args))]
        if isinstance(expr, sp.MatMul):
            factor, parts = expr.as_coeff_matrices()
            scales, lists = zip(*map(matrix, parts), strict=True)
            return sp.Mul(scalar(factor), *scales), [each for factors in lists for each in factors]
        if isinstance(expr, sp.MatPow | sp.Transpose | DiagonalPart):
            factor, parts = matrix(expr.args[0])
            return factor ** getattr(expr, "exp", 1), [expr.func(scaled(sp.S.One, parts), *expr.args[1:])]
        return 1 / scale if expr == name else sp.S.One, [on_coefficients(expr, scalar)]

    def scalar(expr: sp.Expr) -> sp.Expr:
        if expr.is_Matrix:
            return scaled(*matrix(expr))
        return expr.func(*map(scalar, expr.args)) if name in nodes(expr) else expr

    terms = (scaled(c / scale, factors) for c, factors in map(_term, formulas.named[name].arg.args))
    new = formulas.mapped(lambda formula: compact(scalar(formula)))
    return replace(new, named=new.named | {name: compact(sp.Inverse(sp.Basic.__new__(sp.MatAdd, *terms)))})


def _term(matrix: sp.MatrixExpr) -> tuple[sp.Expr, list[sp.MatrixExpr]]:
    scale, factors = matrix.as_coeff_matrices() if matrix.is_MatMul else (sp.S.One, [matrix])
    return scale, list(factors)
