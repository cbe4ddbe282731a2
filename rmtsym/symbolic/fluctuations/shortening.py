"""Short forms of second-order formulas."""

from functools import cache

import sympy as sp

from ..algebra.coefficients import Coefficient
from ..algebra.words import Word, letter
from ..dyson.inequalities import roots
from ..dyson.letters import Average, Fixed, Poly, Resolvent, Trace, add, scale
from ..dyson.system import System
from ..dyson.tidy import MOST_LEAVES, collected, denominators, lowest, size

# Past these, a formula is not brought over a common denominator.
_LONGEST, _MOST_SYMBOLS = 25 * MOST_LEAVES, 14


def short(system: System, formula: sp.Expr) -> sp.Expr:
    """Written out, if it is then no longer than its named parts together."""
    if not system.is_within_reach(formula, 3 * MOST_LEAVES if system.is_closed(formula) else MOST_LEAVES // 2):
        return formula
    written = system.tidy(system.unfolded(formula).replace(sp.log, lambda argument: sp.log(lowest(argument))))
    return min(written, formula, key=lambda form: printed_length(system, form))


def for_print(system: System, formula: sp.Expr) -> sp.Expr:
    """By powers of the margin of stability, and in fewer traces. That divides by the ridge, so it is not evaluated."""
    if (
        formula.has(sp.log)
        or printed_length(system, formula) > 3 * MOST_LEAVES
        or not system.is_within_reach(formula, _LONGEST)
    ):
        return formula
    forms, written = [formula], system.unfolded(formula)
    for candidate in dict.fromkeys([written, _in_balanced_traces(system, written)]):
        if len(candidate.free_symbols) <= _MOST_SYMBOLS and candidate.is_rational_function():
            forms.append(_by_margin(system, Coefficient.of(candidate).expr()))
    return min(forms, key=lambda form: printed_length(system, form))


def printed_length(system: System, formula: sp.Expr) -> int:
    """Its leaves, with the formulas and the words that it needs."""
    meanings = [system.algebra.meanings.get(symbol) for symbol in system.needs([formula])]
    words = sum(2 * len(meaning.word) for meaning in meanings if isinstance(meaning, Trace))
    words += sum(2 * size(meaning.integrand) for meaning in meanings if isinstance(meaning, Average))
    return size(formula) + words + sum(size(meaning) + 2 for meaning in meanings if isinstance(meaning, sp.Expr))


def _in_balanced_traces(system: System, formula: sp.Expr) -> sp.Expr:
    """With R = (a + b X)^-1, the identity a R + b X R = 1 leaves as many factors X as R in each word."""
    algebra = system.algebra

    @cache
    def balanced(word: Word) -> Poly:
        is_alone = len({part.base for part in word if isinstance(part.base, Resolvent)}) == 1
        for k, part in enumerate(word if is_alone else ()):
            base = part.base
            if not isinstance(base, Resolvent) or part.transposed or len(base.argument) != 2:
                continue
            (identity, a), (term, b) = sorted(base.argument.items(), key=lambda item: len(item[0]))
            if identity or term != (letter(term[0].base),) or part.power != int(part.power):
                continue
            if not isinstance(term[0].base, Fixed) or term[0].family != part.family:
                continue
            if part.power > (word[k - 1].power if k and word[k - 1].base is term[0].base else 0):
                lower = (letter(base, part.power - 1),) if part.power > 1 else ()
                terms: Poly = {lower: 1 / a, (*term, part): -b / a}
                new = algebra.multiply({word[:k]: sp.S.One}, terms, {word[k + 1 :]: sp.S.One})
                return add(*(scale(c, balanced(each)) for each, c in new.items()))
        return {word: sp.S.One}

    traces = {x: m.word for x in formula.free_symbols if isinstance(m := algebra.meanings.get(x), Trace)}
    rule = {x: algebra.trace(balanced(word), word[0].rows) for x, word in traces.items() if word[0].rows != 1}
    return formula.xreplace({x: system.unfolded(system.tidy(new)) for x, new in rule.items()})


def _by_margin(system: System, formula: sp.Expr) -> sp.Expr:
    """The longest denominator that is linear in a trace takes the place of that trace."""
    for margin in sorted(sp.ordered(x for x in denominators(formula) if x.is_Add), key=size, reverse=True):
        for trace in sp.ordered(margin.free_symbols):
            if isinstance(system.algebra.meanings.get(trace), Trace) and not margin.diff(trace).has(trace):
                name = system.algebra.symbol(lowest(margin / margin.xreplace({trace: sp.S.Zero})))
                found = roots(name - system.unfolded(name), trace, degree=1)
                if found and (terms := collected(Coefficient.of(formula.xreplace({trace: found[0]})).expr(), {name})):
                    return sp.Add(*(power * Coefficient.of(c).expr() for power, c in terms.items()))
    return formula
