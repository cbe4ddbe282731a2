"""How small a shift of the mean a two-sample test can detect when p is as large as n."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp
from scipy.special import ndtri

import rmtsym as rs

d = rs.Derivation("two-sample", "A two-sample test in high dimension", cost=5)


def statistic(x: Any, y: Any) -> sp.Expr:
    """The squared distance of the sample means, less what their noise contributes to it."""
    gap = x.mean - y.mean
    return rs.dot(gap, gap) - rs.tr(x.covariance) / x.size - rs.tr(y.covariance) / y.size


p, n1, n2 = sp.symbols("p n1 n2", positive=True, integer=True)
C1, C2, nu, delta = rs.covariance("C1", p), rs.covariance("C2", p), rs.vector("nu", p), rs.vector("delta", p)
T = rs.define("T", statistic(rs.sample("x", n1, nu + delta, C1), rs.sample("y", n2, nu, C2)))

d.heading("Exact moments")
d.text(rs.Prose(r"The means of two samples differ by $\delta$. The test rejects $\delta = 0$ for large values of $T$."))


def unequal(size: int, shift: float) -> dict[Any, Any]:
    """Covariances that do not commute, and samples of different sizes."""
    lags = np.abs(np.subtract.outer(range(size), range(size)))
    return {C1: 0.5**lags, C2: np.linspace(0.5, 3, size), nu: 1, delta: float(shift / size) ** 0.5, n1: 12, n2: 20}


exact = d.check_moments(T, unequal, at={"size": 30, "shift": 3}, over={"shift": rs.strategies.numbers(2, 10)})

d.heading("The smallest shift that it detects")
g = rs.GaussianMixture()
rates = rs.detection_rates(statistic(*g.samples))
d.assume(rs.Prose(r"Write $\mu = \delta$. The spectra are bounded above and below, and $n_1 \asymp n_2 \asymp p$."))
d.show(rates.steps[1:])
d.check_rates(rates, row=False, show=False)
scarce = rs.detection_rates(statistic(*rs.GaussianMixture(samples=Fraction(1, 2)).samples))
order = rs.latex(p ** scarce.minimal["norm_mu"])
d.derive(rs.Prose(rf"With only $n_a \asymp \sqrt p$ points in each sample, it takes $\|\mu\| \asymp {order}$."))

d.heading("Power")
z, Phi, power = sp.Symbol("z_alpha"), sp.Function("Phi"), sp.Symbol("beta")
common = rs.GaussianMixture(equal_covariances=True)
leading = rs.detection_rates(statistic(*common.samples))
d.assume(
    rs.Prose(
        r"Let $C_1 = C_2 = C$, and let the test reject above $z_\alpha$ times the standard deviation of $T$ at "
        r"$\delta = 0$, which is taken as known."
    )
)
d.assume(
    "A quadratic in Gaussian variables is a sum of independent squares and linear terms. By Lyapunov's theorem it is "
    "asymptotically Gaussian if its excess kurtosis, the fourth cumulant over the squared variance, tends to 0."
)
n, C = sp.Symbol("n", positive=True, integer=True), rs.covariance("C", p)
balanced = {n1: n, n2: n, C1: C, C2: C}
fourth = rs.cumulant(*[T.definition.xreplace(balanced)] * 4)
kurtosis = fourth / rs.normal_form(exact.variance.xreplace(balanced)) ** 2
# With bounded spectra a trace is of order p, and a form in delta of order |delta|^2.
sizes = {rs.tr(C**k): p for k in (2, 4)}
sizes |= {rs.dot(delta, C**k * delta): p ** (2 * sp.S(leading.minimal["norm_mu"])) for k in (1, 3)}
decay = sp.limit(sp.log(sp.factor(kurtosis.xreplace(sizes).subs(n, p))) / sp.log(p), p, sp.oo)
d.derive(
    rs.Prose(
        rf"At the minimal rate the excess kurtosis of $T$ is of order $p^{{{decay}}}$, since for "
        r"$n_1 = n_2 = n$ its fourth cumulant is"
    ),
    rs.equation(sp.Symbol("kappa_4"), fourth),
)
null = sp.sqrt(rs.normal_form(exact.variance.subs(delta, sp.ZeroMatrix(p, 1))))
finite = (exact.mean - z * null) / sp.sqrt(exact.variance)
limiting = leading.asymptotic.signal / leading.asymptotic.noise - z
d.derive(
    rs.Prose(
        r"The power $\beta$ follows from the exact moments. At the minimal rate the shift adds nothing to the "
        r"variance, and the power tends to"
    ),
    rs.equation(power, Phi(limiting)),
)
d.proposition(
    rs.Prose(
        r"Let two Gaussian samples, of sizes $n_1 \asymp n_2 \asymp p$, have one covariance $C$ with a bounded "
        r"spectrum, and means that differ by $\mu$. Let $\Phi$ be the normal distribution function, and "
        r"$\Phi(z_\alpha) = 1 - \alpha$. At the minimal rate of $\|\mu\|$, the test of level $\alpha$ on the unbiased "
        r"estimate of $\|\mu\|^2$ has the limiting power"
    ),
    "beta",
)


def setting(size: int, shift: Any, level: float = 0.05) -> dict[str, Any]:
    """Half of the eigenvalues 1 and half 3, n1 = n2 = p/4, and a flat delta with |delta|^2 = shift/sqrt(p)."""
    spectrum, flat = rs.Blocks([1, 3], [size // 2] * 2), np.sqrt(float(shift) / size**1.5)
    means = {"nu": 0, "delta": flat, "mu1": flat, "mu2": 0}
    return (
        dict.fromkeys(["C", "C1", "C2"], spectrum) | means | {"n1": size // 4, "n2": size // 4, z.name: -ndtri(level)}
    )


def probability(argument: sp.Expr, values: dict[str, Any]) -> float:
    return float(rs.evaluate(sp.erfc(-argument / sp.sqrt(2)) / 2, values))


def rejections(rng: Any, p: int, shift: Any, draws: int = 100) -> Any:
    values = setting(p, shift)
    return rs.draw(T, values, draws, rng) > rs.evaluate(z * null, values)


SHIFT: dict[str, Any] = {"at": {"shift": 75}, "over": {"shift": rs.strategies.numbers(70, 100)}}
d.limit(
    "power",
    "The share of rejections approaches the power that the exact moments give.",
    lambda p, shift: probability(finite, setting(p, shift)),
    rejections,
    **SHIFT,
)
d.identity(
    "power.limit",
    rs.Prose("At $p = 10^{24}$, the power that the exact moments give is the limiting one."),
    lambda shift: tuple(probability(argument, setting(10**24, shift)) for argument in (finite, limiting)),
    **SHIFT,
)


@d.table(
    rs.Prose(r"Power at the 5% level, for $n_1 = n_2 = p/4$ and eigenvalues 1 and 3 in equal shares."),
    [rs.Prose("$p$"), rs.Prose(r"$\|\delta\|^2$"), "limit", "from the exact moments", "simulated", "standard error"],
    label="simulated",
)
def powers(rng: Any) -> Iterator[list[Any]]:
    for size, squared in ((40, 3.0), (40, 7.0), (200, 1.5), (200, 3.0), (200, 6.0)):
        shift = squared * size**0.5
        rejected, values = rejections(rng, size, shift, 3000), setting(size, shift)
        formulas = [probability(argument, values) for argument in (limiting, finite)]
        yield [size, f"{squared:g}", *formulas, rejected.mean(), f"{rejected.std() / len(rejected) ** 0.5:.3f}"]
