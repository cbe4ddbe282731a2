"""The means that the exact moment engine has no rule for, such as those of quotients and determinants."""

from collections import defaultdict
from collections.abc import Callable
from itertools import count

import sympy as sp

from ...core.checks import names
from ...core.errors import NotComputable
from ...core.samples import Average
from ..algebra.atoms import Atom
from ..algebra.lowering import lower
from ..algebra.polynomial import Polynomial
from .factors import INDEX, NoReduction, Numbers
from .moments import Moments, condition
from .reduction import reduced

# A mean, and the conditions under which it exists.
Mean = tuple[Polynomial, list[sp.Basic]]


def is_function(atom: Atom) -> bool:
    """Whether it is a random scalar that is no polynomial, or inverts a block B* M B of a random matrix."""
    if not atom.word:
        return atom.random and not isinstance(atom.node, Average)
    inverted = (part.base for part in atom.word if part.random and part.power < 0)
    return any(1 not in B.shape and B.rows != B.cols for base in inverted for B in base.atoms(sp.MatrixSymbol))


def mean_by_factors(scalar: Polynomial, held: frozenset[sp.Basic], by_rules: Callable[[Polynomial], Mean]) -> Mean:
    """`by_rules` is tried first: on the whole, and then on the terms that share their functions."""
    try:
        return by_rules(scalar)
    except NotComputable as error:
        refusal = error
    groups: dict[frozenset[Atom | None], list[Polynomial]] = defaultdict(list)
    for (atoms, word), value in scalar.terms.items():
        functions = frozenset(None if atom.word else atom for atom in atoms if is_function(atom))
        groups[functions].append(Polynomial({(atoms, word): value}))
    if len(groups) > 1:
        found = [mean_by_factors(Polynomial.sum(terms), held, by_rules) for terms in groups.values()]
        return Polynomial.sum(mean for mean, _ in found), [each for _, conditions in found for each in conditions]
    if frozenset() in groups:
        raise refusal
    try:
        return _reduced_mean(scalar.expr(), held)
    except NoReduction as reason:
        raise NotComputable(f"{refusal}. Nor do independent chi-square factors give it: {reason}") from None


def _reduced_mean(expr: sp.Expr, held: frozenset[sp.Basic]) -> Mean:
    scalars, state = reduced(expr, Numbers(), held)
    moments = Moments(scalars)
    mean = moments(state)
    if any(size.is_nonpositive for size in scalars.positive):
        raise NoReduction("at these sizes a matrix in it is singular")
    conditions = {condition(scalars.meaning(size)) for size in scalars.positive | moments.positive}
    if sp.false in conditions:
        raise NotComputable(f"the moment does not exist: {expr} has too few degrees of freedom")
    # In Gamma functions a fractional step cancels against others, and has an exact value.
    steps = {rising: _in_gammas(*rising.args) for rising in mean.atoms(sp.rf) if not rising.args[1].is_integer}
    index = sp.Symbol(next(name for k in count() if (name := "i" + "'" * k) not in names(expr)), integer=True)
    return lower(scalars.meaning(mean.xreplace(steps).xreplace({INDEX: index}))), list(conditions - {sp.true})


def _in_gammas(start: sp.Expr, step: sp.Expr) -> sp.Expr:
    return sp.gamma(start + step) / sp.gamma(start)
