"""The displayed formulas of a result, and the rewritings that shorten them as a whole.

Each rewriting is an identity, or holds at the fixed point and is then applied only outside it. It is kept if the
formulas together get shorter.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain, count

import sympy as sp

from ...core.checks import nodes
from ...core.fields import complex_parts
from ...core.implicit import ImplicitComplex, ImplicitMatrix, ImplicitScalar, ImplicitSymmetric
from ...core.matrices import ComplexMatrix, Symmetric
from ...core.mean import Mean
from ...core.scalars import Dot, Tr
from ...core.steps import equation
from .compact import compact, entries, is_count, is_negated, length, replaced
from .inequalities import roots

Rule = dict[sp.Expr, sp.Expr]
# What a line costs beside its right side, and what a new name must save beyond that.
_LINE, _WORTH_A_NAME, _WIDE = 3, 5, 40
# Longer formulas are left as they are. So is whatever remains once the work is spent.
_LONGEST, _MOST_WORK = 1_500, 5_000


@dataclass
class Formulas:
    """`values`, the right sides of the unknowns and of the named parts, and the stems of names still to be chosen."""

    values: list[sp.Expr]
    rights: Rule
    named: Rule
    # Each unknown in the symbols of its system.
    symbols: Rule
    linear: set[sp.Expr] = field(default_factory=set)
    stems: dict[sp.Expr, str] = field(default_factory=dict)
    # The names that the user chose, which are never written out.
    kept: frozenset[sp.Expr] = frozenset()

    @property
    def equations(self) -> list[sp.Equality]:
        return [equation(*line) for line in self.rights.items()]

    @property
    def definitions(self) -> list[sp.Equality]:
        return [equation(*line) for line in self.named.items()]

    @property
    def formulas(self) -> list[sp.Expr]:
        return [*self.values, *self.rights.values(), *self.named.values()]

    @property
    def length(self) -> int:
        """A formula that runs over its line counts for more."""
        return sum(k + _LINE + max(k - _WIDE, 0) // 3 for k in map(length, self.formulas))

    @property
    def given(self) -> Rule:
        """The user's definitions in the parameters alone, which stay as they were written."""
        return {x: right for x, right in self.named.items() if x in self.kept and not self.needs([right])}

    def mapped(self, function: Callable[[sp.Expr], sp.Expr]) -> "Formulas":
        rights, named = ({name: function(right) for name, right in part.items()} for part in (self.rights, self.named))
        return replace(self, values=list(map(function, self.values)), rights=rights, named=named)

    def under(self, rule: Rule) -> "Formulas":
        """With `rule` applied, and whatever it changes made compact."""
        return self.mapped(lambda formula: _under(formula, rule))

    def renamed(self, names: Rule) -> "Formulas":
        new = self.mapped(lambda formula: replaced(formula, names))
        rights, named, symbols = (
            {names.get(name, name): right for name, right in part.items()}
            for part in (new.rights, new.named, new.symbols)
        )
        linear, kept = ({names.get(name, name) for name in part} for part in (self.linear, self.kept))
        stems = {name: stem for name, stem in self.stems.items() if name not in names}
        return Formulas(new.values, rights, named, symbols, linear, stems, frozenset(kept))

    def needs(self, exprs: Iterable[sp.Expr]) -> set[sp.Expr]:
        """The unknowns and the named parts that `exprs` rest on."""
        lines, found, waiting = self.rights | self.named, set[sp.Expr](), list(exprs)
        while waiting:
            new = (_parts(waiting.pop()) & lines.keys()) - found
            found |= new
            waiting += [lines[name] for name in new]
        return found

    def in_order(self) -> "Formulas":
        """Without the lines that nothing needs, and each definition after those that it uses."""
        needed = self.needs([*self.values, *(name for name in self.rights if name not in self.linear), *self.kept])
        order: Rule = {}

        # Those that hold the same unknowns stay together, so that g_1 goes with delta_1.
        def places(name: sp.Expr) -> list[int]:
            parts = _parts(self.named[name])
            own = [k for k, unknown in enumerate(self.rights) if unknown in parts]
            return own or max((found[x] for x in found if x in parts), default=[])

        found: dict[sp.Expr, list[int]] = {}
        for name in [*self.named] * 2:
            found[name] = places(name)
        names = sorted(self.named, key=found.__getitem__)

        def visit(name: sp.Expr) -> None:
            if name not in order:
                for other in (other for other in names if other in _parts(self.named[name])):
                    visit(other)
                order[name] = self.named[name]

        for name in (name for name in names if name in needed):
            visit(name)
        return replace(self, rights={x: right for x, right in self.rights.items() if x in needed}, named=order)

    def with_names(self, taken: Iterable[str]) -> "Formulas":
        """With a name for each stem, numbered if there are several of a kind."""
        lines = [*self.rights, *self.named]
        waiting = [name for name in lines if name in self.stems]
        totals, names = Counter(self.stems[name] for name in waiting), {}
        taken = {*taken, *(name.name for name in lines if hasattr(name, "name"))}
        for old in waiting:
            stem = self.stems[old]
            if stem == "a":
                # The entries of a small vector a are a_1, a_2, so it needs a letter to itself.
                letters = chain("abxyqefd", map("a{}".format, count(1)))
                name = next(x for x in letters if not any(each.split("_")[0] == x for each in taken))
            else:
                numbered = chain([stem] * (totals[stem] == 1), (f"{stem}_{i}" for i in count(1)))
                name = next(x for x in numbered if x not in taken)
            taken.add(name)
            names[old] = implicit(name, old)
        return self.renamed(names)

    def unfolded(self, expr: sp.Expr) -> sp.Expr:
        """`expr` with the named scalars written out."""
        for name, right in reversed(self.named.items()):
            expr = expr if name.is_Matrix else replaced(expr, {name: right})
        return expr


def implicit(name: str, like: sp.Expr) -> sp.Expr:
    if not like.is_Matrix:
        return ImplicitScalar(name)
    kind = ImplicitSymmetric if isinstance(like, Symmetric) else ImplicitMatrix
    return (ImplicitComplex if complex_parts(like) else kind)(name, *like.shape)


def placeholder(like: sp.Expr, symmetric: bool = False) -> sp.Expr:
    """A nameless symbol of the shape of `like`. Matrices sort in the order in which they were made."""
    scalar = sp.Dummy()
    kind = ComplexMatrix if complex_parts(like) else Symmetric if symmetric else sp.MatrixSymbol
    return kind(f"R#{scalar.dummy_index}", *like.shape) if like.is_Matrix else scalar


def shortened(formulas: Formulas, alternatives: Rule | None = None) -> Formulas:
    """`alternatives` has other forms of some products of vectors."""
    if formulas.length > _LONGEST:
        # Too long for the search, but what recurs can still be named.
        is_within_reach, ordered = formulas.length < 10 * _LONGEST, formulas.in_order()
        return _with_common_parts(ordered, _WORTH_A_NAME, (sp.Add,)) if is_within_reach else ordered
    search = _Search(alternatives or {})
    # A determinant that recurs is named first, or it would be multiplied out in each place.
    formulas = _with_common_parts(formulas.in_order(), 4 * _WORTH_A_NAME, (sp.Add,)).mapped(compact)
    formulas = search.inlined(search.rewritten(search.inlined(formulas)))
    return _with_common_parts(formulas, _WORTH_A_NAME, (sp.Add, sp.MatAdd, sp.ImmutableMatrix, Tr, Dot))


class _Search:
    def __init__(self, alternatives: Rule) -> None:
        self._alternatives, self._work = alternatives, 0

    def rewritten(self, formulas: Formulas) -> Formulas:
        """Each formula, reduced by the definitions before it and by the fixed point."""
        fixed = [name for name in formulas.rights if name not in formulas.linear]
        inside = formulas.needs(fixed)
        at_root = [rule for name in fixed for rule in _rules_at_root(formulas, name)]
        rules, named = [self._alternatives], {}
        for name, right in formulas.named.items():
            named[name] = right if name in inside or name in formulas.kept else self._best(right, rules + at_root)
            if not name.is_Matrix and name not in formulas.kept:
                rules += [{name: named[name]}, *_rules_of(name, named[name], sp.Add)]
        rights = {
            x: right if x in inside else self._best(right, rules + at_root) for x, right in formulas.rights.items()
        }
        values = [self._best(value, rules + at_root) for value in formulas.values]
        return replace(formulas, values=values, rights=rights, named=named).in_order()

    def inlined(self, formulas: Formulas) -> Formulas:
        """Without the names that save nothing."""
        for name in reversed(formulas.named):
            if not name.is_Matrix and name not in formulas.kept and name in formulas.named:
                users = [formula for formula in formulas.formulas if name in _parts(formula)]
                if all(self._affords(length(user) + length(formulas.named[name])) for user in users):
                    other = formulas.under({name: formulas.named[name]}).in_order()
                    formulas = min(other, formulas, key=lambda each: each.length)
        return formulas

    def _best(self, formula: sp.Expr, rules: list[Rule]) -> sp.Expr:
        while length(formula) > 2 and not formula.has(Mean):
            forms = [formula]
            for rule in rules:
                if not _parts(formula).isdisjoint(rule) and self._affords(length(formula)):
                    # A parameter is given up only for a real cancellation.
                    is_parameter = any(type(part) is sp.Symbol for part in rule)
                    form = _under(formula, rule)
                    forms += [form] * (length(form) <= (0.6 * length(formula) if is_parameter else length(formula) - 2))
            if (best := min(forms, key=length)) == formula:
                break
            formula = best
        return formula

    def _affords(self, symbols: int) -> bool:
        """Whether a formula of this length can still be made compact. That takes about the square of its length."""
        work = symbols + symbols**2 // _WIDE
        if fits := work <= _MOST_WORK / 8 and self._work + work <= _MOST_WORK:
            self._work += work
        return fits


def _under(formula: sp.Expr, rule: Rule) -> sp.Expr:
    if _parts(formula).isdisjoint(rule):
        return formula
    new = replaced(formula, rule)
    return formula if new.has(sp.zoo, sp.nan) else compact(new)


@lru_cache(maxsize=1 << 12)
def _parts(expr: sp.Expr) -> frozenset[sp.Basic]:
    return frozenset(nodes(expr))


def _rules_of(name: sp.Expr, right: sp.Expr, *kinds: type) -> Iterator[Rule]:
    """``name = right``, solved for each of its factors that is of one of these `kinds`."""
    for factor in sp.Mul.make_args(right):
        base, exponent = factor.as_base_exp()
        if abs(exponent) == 1 and (issubclass(type(base), kinds) and not is_count(base)):
            value = (name / (right / factor)) ** exponent
            yield {base: value, -base: -value} if base.is_Add else {base: value}


def _rules_at_root(formulas: Formulas, unknown: sp.Expr) -> Iterator[Rule]:
    """Terms that cancel only at the fixed point do so once it stands in for a factor or for a parameter."""
    right = formulas.rights[unknown]
    yield from _rules_of(unknown, right, sp.Add, Tr)
    if length(right := formulas.unfolded(right)) <= _WIDE / 2 and not right.has(sp.MatrixExpr, Mean):
        for parameter in sp.ordered(right.free_symbols - formulas.rights.keys()):
            found = roots(unknown - right, parameter, degree=1) if right.is_rational_function(parameter) else None
            if found and len(found) == 1 and found[0] != 0:
                yield {parameter: compact(found[0])}


def _with_common_parts(formulas: Formulas, least: int, kinds: tuple[type, ...]) -> Formulas:
    """With a name for each part of these `kinds` that recurs, if that saves `least`."""
    while True:
        counts = Counter(part for formula in formulas.formulas for part in _occurrences(formula) if type(part) in kinds)
        savings = {
            part: (k - 1) * (length(part) + part.is_Add + 2 * part.is_Matrix - 1) - 1 - _LINE
            for part, k in counts.items()
            if k > 1
        }
        if max(savings.values(), default=0) < least:
            return formulas.in_order()
        part = next(sp.ordered(each for each, saving in savings.items() if saving == max(savings.values())))
        name = placeholder(part)
        stem = "v" if part.is_Matrix else "N" if is_count(part) else "t" if isinstance(part, Tr | Dot) else "h"
        formulas = with_name(formulas, name, part)
        formulas.stems = formulas.stems | {name: stem}


def with_name(formulas: Formulas, name: sp.Expr, part: sp.Expr) -> Formulas:
    new = formulas.mapped(lambda formula: replaced(formula, {part: name}))
    return replace(new, named={name: part} | new.named)


def _occurrences(expr: sp.Basic) -> Iterator[sp.Expr]:
    """The sums, traces and forms in `expr`, and its sums of vectors, each as often as it is printed."""
    if (
        isinstance(expr, Mean)
        or hasattr(expr, "entry_name")
        or (expr.is_Matrix and not isinstance(expr, sp.MatAdd | sp.MatMul | sp.MatPow | sp.MatrixBase))
    ):
        return
    is_vector = isinstance(expr, sp.MatAdd | sp.MatrixBase) and expr.cols == 1 and not complex_parts(expr)
    if is_vector or isinstance(expr, Tr | Dot) or (type(expr) is sp.Add and not all(map(is_negated, expr.args))):
        yield expr
    for arg in entries(expr):
        yield from _occurrences(arg)
