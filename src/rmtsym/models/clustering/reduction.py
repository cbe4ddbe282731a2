"""The steps from a kernel matrix to its equivalent."""

import sympy as sp

from ...core.matrices import covariance
from ...core.scalars import dot
from ...core.steps import Step, equation
from ...core.text import Prose
from ...core.variables import gaussian
from ...symbolic.moments import expectation, variance
from . import expansion as ex
from . import theory as th

_MATRICES = {
    "centred": r"$M$ is $PKP$, with $P$ the centring projector.",
    "plain": (
        r"$K$ has one eigenvalue of order $n$, with a nearly constant eigenvector. Its others are those of $M$, the "
        "Schur complement of the constant direction."
    ),
    "laplacian": (
        r"$M$ is the normalised Laplacian on the scale of $K$, $f_0 K_{ij}/\sqrt{d_i d_j}$, less the part along "
        r"its top eigenvector $\sqrt{d_i}$."
    ),
}
_THEOREM = Prose(
    r"A theorem of Cheng and Singer (arXiv:1202.3155), and of Dubova, Lu, McKenna and Yau (arXiv:2310.18280). "
    r"Let the $x_i$ be "
    r"independent, and standard Gaussian or uniform on the sphere, with $n/p$ fixed. Let $h$ be a polynomial, with "
    r"the coefficients $h_k$ in the orthonormal Hermite basis and $h_0 = 0$. The matrix with the entries "
    r"$h(x_i^\top x_j/\sqrt p)/\sqrt n$ and a zero diagonal has a limiting spectrum: that of its part of degree 1, "
    r"which is a shifted Gram matrix, plus a free Wigner matrix of variance $\sum_{k \ge 2} h_k^2$."
)
_BEYOND = Prose(
    r"The theorem is used beyond its statement: for any $C$, and for isolated eigenvalues and their eigenvectors. So "
    r"the degenerate part acts as an independent Wigner matrix, and $\psi$ as a fixed vector. The noise is given one "
    r"law in both classes, as $\Delta C$ is spread evenly over the spectrum of $C$. The part in one point is dropped, "
    r"since its norm is of order $n \sqrt V$. On raw data $f_1$ must be of order 1, so that $w$ is negligible. With "
    r"$e$ the direction of $\mu$ and $\ell = |\mu|^2$, the parts that are present here add up to"
)


def reduction(equal_norms: bool, name: str, equivalent: sp.MatrixExpr) -> list[Step]:
    return [
        *_entries(equal_norms, name),
        *_parts(equal_norms, name),
        Step("assumed", _THEOREM),
        Step("assumed", _BEYOND, [equation(sp.Symbol("M"), equivalent)]),
    ]


def _entries(equal_norms: bool, name: str) -> list[Step]:
    M, found = sp.Symbol("M_ij"), ex.terms(ex.ENTRIES[name], equal_norms)
    values = th.coefficients(equal_norms, name).values
    definition = (
        rf"{_MATRICES[name]} Here $d_i$ is the mean of row $i$ of $K$, $\bar d$ that of all its entries, and $f_k$ the "
        r"$k$-th derivative of $f$ at $\tau$. Off the diagonal, from which $f(0) - f_0$ is taken,"
    )
    series = (
        r"For centred points let $g_{ij} = x_i^\top x_j/p$, and let $s_i$ be $|x_i|^2/p$ less its mean. To second "
        "order in these, and but for terms in one point, which lie along the direction that was taken out,"
    )
    present = {symbol: monomial for symbol, monomial in th.MONOMIALS.items() if monomial in found.kept}
    kept = sum(symbol * monomial for symbol, monomial in present.items())
    formulas = [
        equation(ex.K, ex.kernel_series(equal_norms)),
        equation(M, kept + sp.factor(sum(found.dropped))),
        *(equation(symbol, values[symbol]) for symbol in present),
    ]
    if equal_norms:
        orders = [th.power(3, True).exponent, ex.norm_exponent(0, 4), th.power(2, True).exponent]
        norm = (
            "The centred matrix of a power of $g_{{ij}}$ has a norm of the order of its noise, up to logarithms. That "
            "is ${}$ for the cube and at most ${}$ beyond it, against ${}$ for the square."
        )
    else:
        orders = [max(ex.norm_exponent(3, 0), *found.dropped.values())]
        norm = (
            "The Gram matrix has a norm of order 1, and the entries $s_i$ and $g_{{ij}}$ are of order $p^{{-1/2}}$, up "
            "to logarithms. So the terms in $s_i g_{{ij}}$, and all of third order, have a norm of order at most ${}$."
        )
    return [
        Step("assumed", Prose(definition), [equation(M, ex.ENTRIES[name])]),
        Step("derived", Prose(series), formulas),
        Step("assumed", Prose(norm.format(*(f"p^{{{order}}}" for order in orders)))),
    ]


def _parts(equal_norms: bool, name: str) -> list[Step]:
    values, norms = th.coefficients(equal_norms, name).values, th.norm_moments()
    gram = (
        r"Write $t_k = \mathrm{tr}\,C^k$, $t = \mathrm{tr}\,\Delta C$, $q = \mathrm{tr}\,\Delta C^2$ and "
        r"$\kappa = n_1 n_2/n^2$, and $v$ for the centred unit class indicator. The term $A g_{ij}$ is a Gram matrix "
        "less its diagonal, whose mean is"
    )
    rank_one = r"The term $F s_i s_j$ is $F s s^\top$. With $\psi$ the part of $s$ that varies within the classes,"
    square = (
        r"The term $B g_{ij}^2$ has three parts. Its class means make $n \kappa Q q\, v v^\top/p^2$, and its "
        "degenerate part, of Hermite degree 2, has entries of variance $w/n$. What centring leaves of its part in one "
        "point has the variance $V$."
    )
    s = sp.MatrixSymbol("s", th.n, 1)
    deviations = [
        equation(s, th.psi + sp.sqrt(th.n * th.balance) * norms.gap * th.v),
        equation(dot(th.psi, th.psi), th.n * norms.variance),
    ]
    parts = [equation(symbol, values[symbol]) for symbol in (th.Q, th.w)]
    return [
        Step("derived", Prose(gram), [equation(th.shift, values[th.shift])]),
        *([] if equal_norms else [Step("derived", Prose(rank_one), deviations)]),
        Step("derived", Prose(square), [*parts, equation(sp.Symbol("V"), th.B**2 * _one_point_variance())]),
    ]


def _one_point_variance() -> sp.Expr:
    """The variance over x of the difference that the class of z makes to the mean of (x'z/p)^2."""
    zero, own = sp.ZeroMatrix(ex.p, 1), covariance("C_b", ex.p)
    x, z = gaussian("x", zero, th.C), gaussian("z", zero, own)
    mean = expectation((dot(x, z) / ex.p) ** 2, fixed=[x])
    return variance(mean.xreplace({own: th.C + th.dC}) - mean.xreplace({own: th.C}))
