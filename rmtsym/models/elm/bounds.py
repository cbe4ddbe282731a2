"""Two-sided bounds on the signal and the noise, which hold at every ridge.

Each class has n/2 points. The mean features of the two samples are phibar + e/2 and phibar - e/2, and H is the scatter
about them, whose norm is s. An intercept makes phibar zero. The population's difference is d, and e = d + epsilon.
"""

from functools import cache
from typing import NamedTuple

import sympy as sp

from ...core.bounds import Norm
from ...core.errors import NotComputable
from ...core.matrices import covariance, symmetric, vector
from ...core.operators import VarianceOf
from ...core.samples import sample
from ...core.scalars import Dot, Tr, dot, tr
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...core.variables import gaussian
from ...symbolic.dyson.limit import Asymptotic
from ...symbolic.moments.expectations import expectation, variance
from ...symbolic.normal_form import normal_form
from ...symbolic.orders import order
from .primal import Gamma, phi, primal, q, u
from .theory import MEAN, VARIANCE, G, P, eigenvalue, gamma, lam, m, n, of_eigenvalue, theory

H, M, Pi = symmetric("H", q), covariance("M", q), covariance("Pi", q)
centre, e, d, epsilon = (vector(name, q) for name in ("phibar", "e", "d", "epsilon"))
# The norm of H, the lengths of d and epsilon in the metric Pi, and that of the part of e orthogonal to phibar.
s, D, E, across = sp.symbols("s D E E_0", positive=True)
rho, c, x, R = sp.symbols("rho c x R", positive=True)


class Between(sp.Basic):
    """A quantity between its two bounds."""

    def _sympystr(self, printer: sp.printing.printer.Printer) -> str:
        return " <= ".join(map(printer._print, self.args))

    def _latex(self, printer: sp.printing.printer.Printer) -> str:
        return r" \le ".join(map(printer._print, self.args))


class Bounds(NamedTuple):
    """The readout is `factor` M e, where M is `inverse`, and `floor` Pi <= M <= Pi for the `metric` Pi. Each pair is a
    lower and an upper bound: on the signal d' M e, on the length of M e, and on the order of signal over noise."""

    inverse: sp.MatrixExpr
    metric: sp.MatrixExpr
    factor: sp.Expr
    floor: sp.Expr
    signal: tuple[sp.Expr, sp.Expr]
    length: tuple[sp.Expr, sp.Expr]
    ratio: tuple[sp.Expr, sp.Expr]

    @property
    def slack(self) -> sp.Expr:
        """Pi is the inverse of I + phibar phibar' / slack."""
        return dot(centre, centre) ** 2 / normal_form(dot(centre, self.metric.arg * centre) - dot(centre, centre))

    @property
    def steps(self) -> Steps:
        noise = _noise()
        formulas = [
            [equation(MEAN, dot(phi, primal().to_mean * u)), equation(VARIANCE, noise.layer), noise.width],
            [equation(Gamma * u, c * M * e), equation(M, self.inverse), equation(c, self.factor)],
            [
                equation(Pi, self.metric),
                equation(rho, self.floor),
                Between(self.signal[0], dot(d, M * e), self.signal[1]),
                Between(self.length[0], Norm(M * e), self.length[1]),
            ],
            [
                equation(VarianceOf(MEAN), c**2 * noise.data),
                equation(sp.Symbol("N"), c * Norm(M * e) * noise.order),
                Asymptotic(Norm(e - d) ** 2, _sampling_error(), evaluate=False),
                Between(self.ratio[0], R, self.ratio[1]),
            ],
        ]
        steps = [Step("derived", Prose(text), each) for text, each in zip(_TEXTS, formulas, strict=True)]
        return Steps([*steps[:3], Step("assumed", _NORM), steps[3]])


@cache
def bounds() -> Bounds:
    first, second = centre + e / 2, centre - e / 2
    gram = normal_form(H + n / 2 * (first * first.T + second * second.T))
    target = normal_form(n / 2 * (first - second))
    rest = normal_form(gram.xreplace({e: sp.ZeroMatrix(q, 1)}))
    inverse, metric = ((sp.Identity(q) + normal_form(part / lam)).inv() for part in (rest, rest - H))
    # What Phi' Phi has beside lambda M^-1 is along e, as u is. So Gamma u is a multiple of M e.
    (factor,) = sp.solve(normal_form(dot(e, lam * c * e + (gram - rest) * M * e * c - target)), c)

    # H adds between 0 and s times I to lambda Pi^-1, which is at least lambda I.
    floor = sp.factor(lam * of_eigenvalue(theory().to_mean).subs(eigenvalue, s))
    signal = _interval(normal_form(dot(d, M * (d + epsilon))))
    # Across phibar, e is the other terms of M^-1 times M e, so their norms bound M e from below. And M^2 <= M.
    others = (
        sp.MatMul(1, *sp.MatMul.make_args(term)).as_coeff_matrices()
        for term in inverse.arg.args
        if not term.has(centre)
    )
    gain = sum(weight * s ** factors.count(H) for weight, factors in others)
    least = across * rho / sp.cancel(gain * floor)
    length = least, sp.sqrt(sp.factor(_interval(normal_form(dot(d + epsilon, M * (d + epsilon))))[1]))

    error = n ** (order(_sampling_error()) / 2)
    sizes = {D: x * error, E: error, across: error}
    low, high = (
        sp.factor((a / (b * _noise().order)).xreplace(sizes)) for a, b in zip(signal, length[::-1], strict=True)
    )
    if high.subs(x, 0) != 0 or sp.limit(low, x, sp.oo) != sp.oo:
        raise NotComputable("the bounds do not tie the rates to the distance between the mean features")
    return Bounds(inverse, metric, sp.factor(factor), floor, signal, length, (low, high))


class _OutputNoise(NamedTuple):
    """The output's variance over the hidden layer, and the bounds on its denominator; that of phi' M e over new points;
    and the order of the whole deviation, over the length of the readout."""

    layer: sp.Expr
    width: Between
    data: sp.Expr
    order: sp.Expr


@cache
def _noise() -> _OutputNoise:
    found, width = primal(), m - tr(G**2 * P**2)
    top = sp.fraction(found.amplitude)[0] * normal_form(dot(phi, found.to_spread * phi))
    (trace,) = theory().ridge.atoms(Tr)
    (least,) = sp.solve(theory().ridge.xreplace({trace: m - x}) - gamma, x)
    spread = covariance("Sigma_a", q)
    data = variance(dot(gaussian("phi", 0, spread), M * e))
    # For a readout of length 1. The features have a length of order 1, and Sigma a norm of order s/n.
    sizes = {m: 1} | dict.fromkeys(data.atoms(Dot), -1)
    low, high = order(top / m, sizes), order(top / least + data, sizes)
    if low != high:
        raise NotComputable("the bounds on the noise are of different orders")
    return _OutputNoise(top / width, Between(least, width, m), data, n ** (high / 2))


@cache
def _sampling_error() -> sp.Expr:
    """The mean of |epsilon|^2. It holds second moments only, so Gaussian samples stand for any."""
    size, zero = sp.Dummy(positive=True, integer=True), sp.ZeroMatrix(q, 1)
    first, second = (sample(f"X{a}", size, zero, covariance(f"Sigma{a}", q)).mean for a in (1, 2))
    return sp.factor(expectation(dot(first - second, first - second)).subs(size, n / 2))


def _interval(forms: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Bounds on a sum of forms in M. That of two vectors is bounded by the inequality of Cauchy and Schwarz."""
    lengths, low, high = {d: D, epsilon: E}, sp.S.Zero, sp.S.Zero
    for form, weight in forms.as_coefficients_dict().items():
        first, second = (part for part in (form.left, *sp.Mul.make_args(form.right)) if part != M)
        most = weight * lengths[first] * lengths[second]
        ends = (rho * most if first == second else -most, most)[:: int(sp.sign(weight))]
        low, high = low + ends[0], high + ends[1]
    return low, high


_NORM = Prose(
    r"The kernel matrix, centred within each class, has a norm of order 1. That norm is $s$. Said of the "
    r"features, whose length is of order 1: their covariance $\Sigma_a$ has a norm of order $s/n$, so no direction "
    r"holds a share of $\phi$ or of $e - d$. Hence $\Gamma\phi$ has a length of order 1, and $E$ and $E_0$ are of the "
    r"order of $\|e - d\|$."
)
_TEXTS = (
    r"Write the kernel as a product of features, $P = \Phi\Phi^\top$ and $k = \Phi\phi$, which an intercept centres. "
    r"With $\Gamma = (\Phi^\top\Phi + \lambda I)^{-1}$ and $u = \Phi^\top y$, the mean and the variance of the "
    "output over the hidden layer are",
    r"Let the two samples have one size, the mean features $\bar\phi \pm e/2$, and the scatter $H$ about those. An "
    r"intercept makes $\bar\phi$ zero. Then $f$ is Fisher's rule with a ridge, times a factor $c$ that "
    r"$\sqrt v$ shares:",
    r"With $s = \|H\|$, $M$ lies between $\rho\Pi$ and $\Pi$. The signal is $c\,d^\top M e$, where $d$ is the mean of "
    r"$e$. Let $D$ and $E$ be the lengths of $d$ and $e - d$ in the metric $\Pi$, and $E_0$ that of the part of $e$ "
    r"orthogonal to $\bar\phi$. For every $\lambda$,",
    r"So $\rho$ is of order 1. For $m \asymp n$, the variance $v$ and that of $f$ over new points add up to a "
    r"deviation of the order of $N$. With $x = \sqrt n D$, signal over noise has the order of $R$, where",
)
