"""The steps from a kernel matrix to its equivalent. A step that holds for every kernel is the same for all."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import sympy as sp

from ...core.latex import latex
from ...core.scalars import dot, tr
from ...core.steps import Step, equation
from ...core.text import Prose
from ..dyson.limit import Asymptotic
from ..rates.results.notation import latex_power
from . import blocks as named
from .blocks import TermBlocks
from .entries import Entries, K
from .powers import norms, power
from .series import Monomial, g, s_j
from .setting import n, tau
from .terms import KeptTerms
from .wigner import SIGMA, self_energy

SETTING = Prose(
    r"Point $i$ is $\mathcal{N}(y_i \mu, C + y_i \Delta_C)$, where $y = \sqrt{n \kappa}\, v$, $\kappa = n_1 n_2/n^2$, "
    r"and $v$ is the centred class indicator of unit length. Spectra and $\lVert\mu\rVert$ are bounded, and "
    r"$n \asymp p$. Write $t = \operatorname{tr} \Delta_C$ and $q = \operatorname{tr} \Delta_C^2$. The difference "
    r"$\Delta_C$ is spread evenly: its trace against a bounded function of $C$ is at most of order $\sqrt p$."
)


def steps(blocks: TermBlocks, formula: sp.MatrixExpr) -> Iterator[Step]:
    yield Step("assumed", SETTING)
    yield from (_small_quantities(), _bounds())
    yield _definition(blocks.terms.entries)
    yield _expansion(blocks)
    if named.G in blocks.matrices:
        yield _gram(blocks)
    if named.s in blocks.matrices:
        text = r"The term in $s_i s_j$ is of rank one. With $\psi$ the part of $s$ that varies within the classes,"
        length = equation(dot(named.psi, named.psi), n * norms().variance)
        yield Step("derived", Prose(text), [equation(named.s, blocks.matrices[named.s]), length])
    if named.theta in blocks.scalars:
        yield _class_means(blocks)
    if named.W in blocks.matrices:
        yield from _wigner(blocks)
    yield _sum(blocks, formula)
    if any(term.left for term in blocks.noisy):
        yield _rows(blocks)


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _small_quantities() -> Step:
    text = (
        rf"The entries are expanded in $g_{{ij}} = x_i^\top x_j/p$, of order ${latex_power(power(1).second / 2)}$, "
        "and in "
        rf"$s_i = \lVert x_i\rVert^2/p - \tau/2$, of order ${latex_power(norms().order)}$. Write $f_k$ for the $k$-th "
        "derivative of a function $f$ where its argument concentrates. Here"
    )
    return Step("derived", Prose(text), [equation(tau, 2 * norms().mean)])


def _bounds() -> Step:
    powers = [power(k) for k in (1, 2, 3)]
    bulks, bounds = (
        _listed([f"${latex_power(getattr(x, name))}$" for x in powers]) for name in ("bulk", "degenerate_norm")
    )
    text = (
        r"A power of $g_{ij}$ is the sum of its class means, a part in one point, and a degenerate part. That is an "
        r"inner product of centred features of the two points, with a covariance $\Sigma$. For the first three powers "
        rf"its eigenvalues are of the orders {bulks} in the mean square, and the trace of its fourth power bounds its "
        rf"norm by {bounds}. The other two parts have a finite rank, so their norms follow from their moments. A "
        r"factor $s_i$ scales the rows, and $s_j$ the columns alike. Centring removes the terms in one point. All "
        "bounds are orders, up to logarithms."
    )
    return Step("derived", Prose(text))


def _definition(entries: Entries) -> Step:
    entry = "K" if entries.normalised == K else "N"
    formulas = [equation(K, entries.kernel)]
    text = r"The points are rescaled to the squared norm $\operatorname{tr} C$. " if entries.equal_norms else ""
    if entries.centred:
        text += f"$M$ is $P{entry}P$, with $P$ the centring projector."
    else:
        text += f"$M$ is ${entry}$ without its top eigenvalue, whose eigenvector is nearly constant."
    if entries.normalised != K:
        text += r" Here $d_i$ is the mean of row $i$ of $K$, and $\bar d$ that of all its entries."
        formulas.append(equation(sp.Symbol("N_ij"), entries.normalised))
    return Step("assumed", Prose(text), formulas)


def _expansion(blocks: TermBlocks) -> Step:
    terms = blocks.terms
    schur = "The Schur complement of the constant direction takes off the product of the terms in one point. "
    removal = "" if terms.entries.centred else schur
    text = rf"{removal}The bulk is of order ${latex_power(terms.bulk)}$, "
    text += "and this holds up to " if terms.orthogonal else "which the signal reaches at "
    text += rf"$q \asymp {latex_power(terms.square)}$. "
    if terms.remainder.is_finite:
        text += rf"The terms beyond degree {terms.degree} have a Frobenius norm of at most "
        text += rf"${latex_power(terms.remainder)}$. "
    if terms.orthogonal:
        text += (
            r"A power beyond the square counts, and holds multiples of the lower ones. So it is written in the monic "
            rf"Hermite polynomials $H_k$ for the variance ${latex(power(1).trace_of_square)}$. "
        )
    text += f"{_negligible(terms)}Off the diagonal this leaves"
    kept = sp.Add(*(name * terms.expr(monomial) for monomial, name in blocks.names.items()))
    entry = Asymptotic(
        sp.Symbol("M_ij"), sp.factor(named.E * kept.coeff(named.E)) + kept.xreplace({named.E: 0}), evaluate=False
    )
    values = [equation(name, blocks.scalars[name]) for name in sp.ordered(set(blocks.names.values()))]
    return Step("derived", Prose(text), [entry, *values])


def _negligible(terms: KeptTerms) -> str:
    text = f"Other norms are at most {_by_order(terms, terms.dropped)}. " if terms.dropped else ""
    if any(monomial.has_rest for monomial in terms.dropped):
        text += r"Here $r_i$ and $\bar r$ are what a mean of entries holds beyond the first degree. "
    if terms.absorbed:
        text += f"Completing the square in the larger $s_i s_j$ leaves {_by_order(terms, terms.absorbed)}. "
    return text


def _by_order(terms: KeptTerms, bounds: Mapping[Monomial, sp.Expr]) -> str:
    groups = defaultdict(list)
    for monomial, bound in bounds.items():
        if monomial >= monomial.mirrored:
            groups[bound].append(f"${latex(terms.expr(monomial))}$")
    return "; ".join(f"${latex_power(bound)}$ for {_listed(groups[bound])}" for bound in sorted(groups, reverse=True))


def _gram(blocks: TermBlocks) -> Step:
    text = (
        r"Leaving one point out, the Dyson equation sees its column $k$ only through a form $k^\top R k$. For "
        r"$g_{ij}$, "
        rf"Poincaré's inequality bounds the relative variance of that by ${latex_power(power(1).fluctuation)}$, "
        "so only the "
        r"mean and the covariance of the features count. These are the points, and the classes' covariances differ "
        r"in a trace only at a lower order. With a standard Gaussian $Z$, the matrix of $g_{ij}$ is"
    )
    definitions = blocks.matrices | blocks.scalars
    return Step("derived", Prose(text), [equation(name, definitions[name]) for name in (named.G, named.X, named.a)])


def _class_means(blocks: TermBlocks) -> Step:
    terms, text = blocks.terms, ""
    for term in (monomial for monomial in terms.kept if monomial.is_power and monomial.product > 1):
        middle = terms.power(term)
        others = {"part in one point": middle.one_point_norm(terms.square, centred=True)}
        others |= {} if term in blocks.noisy else {"degenerate part": middle.degenerate_norm}
        bounds = [
            f"its {name} has a norm of at most ${latex_power(terms.size(term) + x)}$" for name, x in others.items()
        ]
        text += f"In the term in ${latex(terms.expr(term))}$, {_listed(bounds)}. "
    text += r"The class means make $\theta\, v v^\top$, with"
    return Step("derived", Prose(text), [equation(named.theta, blocks.scalars[named.theta])])


def _wigner(blocks: TermBlocks) -> Iterator[Step]:
    terms, energy, delta = blocks.terms, self_energy(), sp.Symbol("delta")
    higher = [monomial for monomial in blocks.noisy if monomial.product > 1]
    for term in higher:
        middle = terms.power(term)
        others = [power(1), *(terms.power(other) for other in higher if other != term)]
        text = (
            rf"For the degenerate part of ${latex(terms.expr(term))}$ the forms concentrate too, with a relative "
            rf"variance of at most ${latex_power(middle.fluctuation)}$. Its correlation with $g_{{ij}}$ "
            rf"{'and with the other powers ' * (len(higher) > 1)}is of order "
            rf"${latex_power(max(map(middle.correlation, others)))}$, "
            "and its variance is the same in both classes to leading order. "
            r"In the Stieltjes transform $m$, the Dyson equation of its features has the self-energy"
        )
        formulas = [equation(delta, energy.exact), Asymptotic(delta, energy.first, evaluate=False)]
        yield Step("derived", Prose(text), formulas)
        text = (
            rf"Since $\operatorname{{tr}} \Sigma^4$ is of order ${latex_power(middle.fourth)}$, the next term, "
            rf"${latex(energy.next)}$, is smaller by a factor of at most ${latex_power((1 - middle.dimension) / 2)}$. "
            r"So for any $C$ the self-energy is that of a Wigner matrix, and"
        )
        yield Step("derived", Prose(text), [equation(tr(SIGMA**2), middle.trace_of_square)])
    text = r"In all it is $-w m$, that of $\sqrt w\, W$. Let $Y$ be standard Gaussian. Then"
    formulas = [equation(named.w, blocks.scalars[named.w]), equation(named.W, blocks.matrices[named.W])]
    yield Step("derived", Prose(text), formulas)


def _sum(blocks: TermBlocks, formula: sp.MatrixExpr) -> Step:
    text = "The blocks add up to"
    formulas: list[sp.Basic] = [Asymptotic(sp.MatrixSymbol("M", n, n), formula, evaluate=False)]
    if formula.has(named.S):
        text = "The norms are held fixed, and $S$ is the diagonal matrix of the $s_i$. " + text
    if named.h in blocks.scalars:
        text = r"The diagonal of the matrix varies by $h s_i$. " + text
        formulas.append(equation(named.h, blocks.scalars[named.h]))
    return Step("derived", Prose(text), formulas)


def _rows(blocks: TermBlocks) -> Step:
    factor = sp.Add(*(blocks.names[term] * term.expr / g for term in blocks.noisy if term.product == 1))
    own = factor.xreplace({s_j: 0})
    others = factor.diff(s_j).xreplace({s_j: 0}) ** 2 * dot(named.psi, named.psi) / n
    length = n * power(1).trace_of_square * (own**2 + others)
    return Step(
        "derived", Prose("The part in $G$ gives row $i$ the squared length"), [equation(sp.Symbol("L_i"), length)]
    )
