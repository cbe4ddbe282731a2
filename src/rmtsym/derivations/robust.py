"""The robust kernel of an elliptical mixture: weights, spectrum, spikes and eigenvectors."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import sympy as sp
from scipy.integrate import quad
from scipy.linalg import eigh
from scipy.special import ndtr

import rmtsym as rs

d = rs.Derivation("robust", "The robust kernel", source="High dimensional robust classification")

FAMILY = "(1+alpha)/(alpha+t)"
PAPER = {"weight": "2/(1+t)", "texture": "abs(student(1))", "ratio": Fraction(1, 4)}
# The three classes of the paper's figures, and the top strength that it states for them.
MEANS, SHARES, PRINTED_STRENGTH = 4 * np.eye(3), np.array([1, 1, 2]) / 4, 5.56

kernel = cache(rs.RobustKernel)
paper = kernel(*PAPER.values())
T = paper.theory
classes = paper.classes(MEANS, SHARES)

d.heading("The weights (Theorem 1)")
d.show(T.weights)
d.heading("Spectrum, spikes and eigenvectors (Theorems 2 and 3)")
d.show(T.spike_steps)
d.assume(
    rs.Prose(
        r"Boundary cases. Tyler's estimator has no scale of its own, and is given that of $C$. If $b$ is unbounded, "
        r"no strength gives a spike. If $v$ has no finite mean, the threshold and the alignment are 0, the spike is "
        r"infinite, and $\kappa$ is its limit far from the edge."
    )
)
d.text(
    "The simulations draw the textures of a class one from each of its cells of equal probability. That leaves every "
    "limit as it is, and lowers the noise."
)


def simulate(rng: Any, p: int, weight: str, texture: str, ratio: Fraction, means: Any, shares: Any) -> SimpleNamespace:
    """One data set, its Maronna estimate, and the eigenpairs of its kernel, largest first."""
    sizes = np.round(np.asarray(shares) * float(p / ratio)).astype(int)
    means = np.pad(means, [(0, 0), (0, p - np.shape(means)[1])])
    X, labels, tau = rs.elliptical_mixture(means, sizes, texture, seed=rng, stratified=True)
    if weight == "1":
        scatter, weights, forms = X.T @ X / len(X), np.ones(len(X)), None
    else:
        fit = rs.maronna(X, weight, tol=1e-6)
        scatter, weights, forms = fit.scatter, fit.weights, fit.forms
    values, vectors = eigh(scatter, driver="evd")
    # K = Y Y' has the eigenvalues of Chat = Y' Y, and its eigenvectors are Y times those of Chat.
    u = np.sqrt(weights)[:, None] * (X @ vectors[:, :-4:-1])
    u /= np.linalg.norm(u, axis=0)
    overlaps = np.array([u[labels == a].sum(axis=0) / np.sqrt(size) for a, size in enumerate(sizes)])
    return SimpleNamespace(
        values=values[::-1], u=u, overlaps=overlaps, labels=labels, tau=tau, weights=weights, forms=forms
    )


def two_classes(rng: Any, p: int, weight: str, texture: str, ratio: Fraction, strength: float) -> SimpleNamespace:
    """Equal classes with opposite means. `signed` is sqrt(n) u_i times the sign of the class of point i."""
    draw = simulate(rng, p, weight, texture, ratio, float(strength) ** 0.5 * np.array([[1], [-1]]), [0.5, 0.5])
    signed = np.sqrt(len(draw.u)) * draw.u[:, 0] * (1 - 2 * draw.labels)
    draw.signed = signed * np.sign(signed.sum())
    return draw


def three_classes(rng: Any, p: int, weight: str = "2/(1+t)") -> SimpleNamespace:
    return simulate(rng, p, weight, "abs(student(1))", Fraction(1, 4), MEANS, SHARES)


def alignment_of(draw: SimpleNamespace) -> float:
    return float(np.sum(draw.overlaps[:, 0] ** 2))


@d.table(
    rs.Prose(r"The paper's setting, $u = 2/(1+t)$, $\tau = |t_1|$, $c = 1/4$, at $\ell = 8$, to 50 digits."),
    ["Quantity", "Value"],
)
def digits() -> Iterator[list[Any]]:
    yield from ([name, getattr(paper, name)(digits=50)] for name in ("gamma", "edge", "threshold"))
    yield from ([name, getattr(paper, name)(8, digits=50)] for name in ("spike", "alignment", "error"))
    yield ["limit of the alignment", paper.alignment_limit(digits=50)]


@d.table(
    rs.Prose(r"Other weights and textures, with the boundary cases, at $c = 1/4$ and $\ell = 8$."),
    ["Weight", "Texture", "Edge", "Threshold", "Spike", "Alignment", "Error"],
)
def cases() -> Iterator[list[Any]]:
    for weight, texture in [
        ("2/(1+t)", "student(1)^2"),
        ("min(1, 2/t)", "lognormal(0, 1)"),
        ("3/(2+t)", "exponential(1)"),
        ("3/(2+t)", "pareto(2)"),
        ("1/t", "gamma(5, 1/5)"),
        ("1/t", "abs(student(1))"),
        ("1", "1"),
        ("1", "abs(student(1))"),
    ]:
        model = kernel(weight, texture, PAPER["ratio"])
        at_strength = [quantity(8, digits=7) for quantity in (model.spike, model.alignment, model.error)]
        yield [weight, texture, model.edge(digits=7), model.threshold(digits=7), *at_strength]


@d.table(
    rs.Prose(r"The $\alpha$ of $u = (1+\alpha)/(\alpha+t)$ that maximises the alignment, at $c = 1/4$."),
    ["Texture", "Strength", rs.Prose(r"Best $\alpha$"), "Its alignment", rs.Prose(r"Alignment at $\alpha = 2.5$")],
)
def best_weights() -> Iterator[list[Any]]:
    for texture in ("abs(student(1))", "student(1)^2"):
        for strength in (PRINTED_STRENGTH, 8):
            best = rs.best_weight(FAMILY, texture, PAPER["ratio"], strength, digits=6)
            weak = kernel("3.5/(2.5+t)", texture, PAPER["ratio"]).alignment(strength, digits=6)
            yield [texture, str(strength), best.value, best.score, weak]


d.heading("The paper's figures")


@d.figure(
    "spectra",
    rs.Prose(
        r"The paper's Figure 1: the eigenvalues of one draw with $p = 500$, $n = 2000$, $\tau = |t_1|$ and three "
        r"classes (bars), under the limiting density (line), with the predicted spikes (triangles). Without weights "
        r"the spectrum is unbounded, and no eigenvalue stands for the classes."
    ),
    height=2.4,
)
def spectra(figure: Any, rng: Any) -> None:
    for axes, weight, end in zip(figure.subplots(1, 2), ("1", "2/(1+t)"), (30, 10.5), strict=True):
        values, bins = three_classes(rng, 500, weight).values, np.linspace(0, end, 71)
        axes.hist(values, bins, weights=np.full(500, 1 / (500 * bins[1])), color="C5", alpha=0.7)
        grid = np.linspace(0.01, end, 400)
        axes.plot(grid, kernel(weight, PAPER["texture"], PAPER["ratio"]).density(grid), "C1")
        beyond = f" ({np.sum(values > end)} eigenvalues lie further right)" * bool(values[0] > end)
        axes.set(title=f"$u = {weight}${beyond}", xlabel="eigenvalue", xlim=(0, end))
    axes.plot(values[:3], [0.02] * 3, "|", color="C0", markersize=8)
    axes.plot([float(spike) for spike in classes.spikes], [0.07] * len(classes.spikes), "v", color="C1", markersize=5)
    figure.axes[0].set_ylabel("density")


@d.figure(
    "eigenvectors",
    rs.Prose(
        r"The paper's Figure 2: the entries of the top eigenvector by class (left), and against the second one "
        r"(right). The lines in the last row are the derived entry law. In the first two rows the alignment tends to "
        r"0: a few entries, outside the frame, take up the norm."
    ),
    height=5.2,
)
def eigenvectors(figure: Any, rng: Any) -> None:
    for (left, right), weight in zip(figure.subplots(3, 2), ("1", "1/t", "2/(1+t)"), strict=True):
        draw = three_classes(rng, 500, weight)
        u = np.sqrt(len(draw.u)) * draw.u * np.where(draw.overlaps[2] < 0, -1, 1)
        inner = np.quantile(u, [0.03, 0.97], axis=0)
        low, high = inner + 0.2 * np.ptp(inner, axis=0) * [[-1], [1]]
        bins = np.linspace(low[0], high[0], 51)
        for a in range(3):
            left.hist(u[draw.labels == a, 0], bins, color=f"C{a}", alpha=0.45, label=f"class {a + 1}")
            right.plot(*u[draw.labels == a, :2].T, ".", color=f"C{a}", markersize=1.5, rasterized=True)
        left.set(xlabel=r"$\sqrt{n}\,u_1$", ylabel=f"$u = {weight}$")
        right.set(xlabel=r"$\sqrt{n}\,u_1$", ylabel=r"$\sqrt{n}\,u_2$", xlim=bins[[0, -1]], ylim=(low[1], high[1]))
    mean, deviation = paper.entry_law(classes.strengths[0], draw.tau)
    direction = np.sqrt(np.diag(np.array(classes.overlaps[0], dtype=float)) / float(classes.alignments[0]))
    for a in range(3):
        inside = draw.labels == a
        centres = mean[inside] * direction[a] / np.sqrt(SHARES[a])
        left.plot((bins[1:] + bins[:-1]) / 2, np.diff(ndtr((bins[:, None] - centres) / deviation[inside]).sum(axis=1)))
    figure.axes[0].legend()


@d.figure(
    "alignment",
    rs.Prose(
        r"Left, the paper's Figure 3: the alignment for $u = (1+\alpha)/(\alpha+t)$ (lines), and the mean of 4 draws "
        r"at $p = 256$ (dots), at which size the transition is still blurred. Right: the alignment over $\alpha$ and "
        r"$\ell$, with the threshold (white) and the best $\alpha$ (dashed). The star is the paper's setting."
    ),
    height=3.0,
)
def alignments(figure: Any, rng: Any) -> None:
    left, right = figure.subplots(1, 2)
    texture, ratio, strengths = str(PAPER["texture"]), Fraction(1, 4), np.linspace(0.01, 14, 280)
    for k, alpha in enumerate((0.1, 0.5, 1, 2, 2.5)):
        weight = f"{1 + alpha}/({alpha}+t)"
        left.plot(strengths, kernel(weight, texture, ratio).alignment(strengths), label=rf"$\alpha = {alpha}$")
        for strength in (2, 5, 9, 13):
            draws = [alignment_of(two_classes(rng, 256, weight, texture, ratio, strength)) for _ in range(4)]
            left.plot(strength, np.mean(draws), "o", color=f"C{k}")
    left.set(xlabel=r"strength $\ell$", ylabel="alignment", ylim=(0, 1))
    left.legend(loc="lower right")

    alphas = np.linspace(0.02, 2.8, 140)
    diagram = rs.phase_diagram(FAMILY, alphas, strengths, texture, ratio)
    figure.colorbar(right.pcolormesh(strengths, alphas, diagram.alignments, vmin=0, vmax=1, rasterized=True))
    right.plot(diagram.thresholds, alphas, "w")
    seen = diagram.alignments.max(axis=0) > 0
    right.plot(strengths[seen], alphas[diagram.alignments.argmax(axis=0)][seen], "k--")
    right.plot(float(classes.strengths[0]), 1, "*", color="C1", markersize=8)
    right.set(xlabel=r"strength $\ell$", ylabel=r"$\alpha$", xlim=(0, 14))


# Claims. Those at the same point share their draws.
AT = PAPER | {"strength": 8}
RESCALED = AT | {"weight": "2/(1/4+t)"}
OVER = {
    "weight": rs.strategies.weights(2),
    "texture": rs.strategies.laws(),
    "ratio": rs.strategies.ratios(0.2, 0.3),
    "strength": rs.strategies.numbers(5, 8),
}


def claim(name: str, statement: str, predict: Any, observe: Any, **options: Any) -> Any:
    """A limit for two classes, where `predict` takes the model and the strength."""
    options = {"at": AT, "over": OVER, **options}
    return d.limit(name, rs.Prose(statement), with_model(predict), two_classes, observe=observe, **options)


def with_model(predict: Any) -> Any:
    return lambda weight, texture, ratio, strength: predict(kernel(weight, texture, ratio), strength)


def unexplained(draw: SimpleNamespace, weight: str, texture: str, ratio: Fraction) -> float:
    gaps = draw.weights - kernel(weight, texture, ratio).weights(draw.tau)
    return float(np.mean(gaps**2) / np.mean(draw.weights**2))


def standardised(draw: SimpleNamespace, weight: str, texture: str, ratio: Fraction, strength: float) -> Any:
    mean, deviation = kernel(weight, texture, ratio).entry_law(strength, draw.tau)
    return np.mean((draw.signed - mean) / deviation <= LEVELS[:, None], axis=1)


def estimated_texture(draw: SimpleNamespace, gamma: float) -> float:
    ratio = len(draw.values) / len(draw.u)
    return float(np.median(estimator(q_i=draw.forms, d_i=draw.weights, c=ratio, gamma=gamma) / draw.tau))


def parts(value: complex) -> list[float]:
    return [value.real, value.imag]


Z, FAR, LEVELS = 0.5 + 0.5j, 1000, np.array([-1, 0, 1])
PROFILES = [1 / (1 + T.tau), T.tau / (1 + T.tau)]
estimator = sp.lambdify(list(T.weights.estimator.free_symbols), T.weights.estimator)
AS_PRINTED = T.r * T.E(sp.sqrt(T.v) / T.N) ** 2

gamma = claim(
    "gamma", r"$\frac1p \mathrm{tr}\, \hat C^{-1}$ tends to $\gamma$.",
    lambda model, _: model.gamma(), lambda draw: np.mean(1 / draw.values), tolerance=0.025,
)  # fmt: skip
weights = claim(
    "weights", r"The mean square of $d_i - v(\tau_i \gamma)$, over that of $d_i$, tends to 0.",
    lambda model, _: 0, unexplained, tolerance=0.01, scale=1,
)  # fmt: skip
texture = claim(
    "texture", r"The median of $\hat\tau_i/\tau_i$ tends to 1, with $\gamma$ estimated as above.",
    lambda model, _: 1, lambda draw: estimated_texture(draw, np.mean(1 / draw.values)),
)  # fmt: skip
stieltjes = claim(
    "stieltjes", r"The Stieltjes transform of $\hat C$ at $(1 + i)/2$, in its real and imaginary parts.",
    lambda model, _: parts(complex(model.stieltjes(Z))), lambda draw: parts(np.mean(1 / (draw.values - Z))),
    tolerance=0.025, scale=0.5,
)  # fmt: skip
tail = claim(
    "tail", r"Far from the spectrum, at $z = 1000$, $z\,m(z)$ is close to $-1$.",
    lambda model, _: FAR * complex(model.stieltjes(FAR)).real, lambda draw: np.mean(FAR / (draw.values - FAR)),
    tolerance=0.025,
)  # fmt: skip
edge = claim(
    "edge", "The largest eigenvalue after the spike tends to the edge.",
    lambda model, _: model.edge(), lambda draw: draw.values[1], over={},
)  # fmt: skip
spike = claim(
    "spike", "The top eigenvalue tends to the spike.",
    lambda model, strength: model.spike(strength), lambda draw: draw.values[0], tolerance=0.025,
)  # fmt: skip
alignment = claim(
    "alignment", "The alignment of the top eigenvector with the classes.",
    lambda model, strength: model.alignment(strength), alignment_of, tolerance=0.025,
)  # fmt: skip
profile = claim(
    "profile", r"$(a^\top u)^2$ for $a_i = j_i f(\tau_i)/\sqrt n$, with $f = 1/(1+\tau)$ and $f = \tau/(1+\tau)$.",
    lambda model, strength: [model.at_spike(T.A2 * T.E(T.shape * f) ** 2, strength) for f in PROFILES],
    lambda draw: [np.mean(draw.signed * f) ** 2 for f in (1 / (1 + draw.tau), draw.tau / (1 + draw.tau))],
)  # fmt: skip
entries = claim(
    "entries", "Standardised by the entry law, the entries have the normal distribution function at $-1$, 0 and 1.",
    lambda model, _: ndtr(LEVELS), standardised,
)  # fmt: skip
error = claim(
    "error", "The share of entries with the wrong sign.",
    lambda model, strength: model.error(strength), lambda draw: np.mean(draw.signed < 0), over={},
)  # fmt: skip
below = claim(
    "below-threshold", r"At a third of the threshold, the alignment tends to 0.",
    lambda model, strength: model.alignment(strength), alignment_of,
    at=PAPER | {"strength": round(float(paper.threshold()) / 3, 3)}, over={}, scale=1,
)  # fmt: skip
rescaled = claim(
    "alignment-rescaled", r"The alignment for $4 u(4 t)$, which is the same estimator in other units.",
    lambda model, strength: model.alignment(strength), alignment_of, at=RESCALED, over={}, tolerance=0.025,
)  # fmt: skip
mild = claim(
    "alignment-mild-weights", r"The alignment at $\alpha = 2.5$ and the true strength of Figure 2.",
    lambda model, strength: model.alignment(strength), alignment_of, at=AT | {"weight": "3.5/(2.5+t)"}, over={},
)  # fmt: skip
tyler = claim(
    "tyler", "The alignment for Tyler's estimator, where the mean of $1/\\tau$ is finite.",
    lambda model, strength: model.alignment(strength), alignment_of,
    at=AT | {"weight": "1/t", "texture": "gamma(5, 1/5)", "strength": 3}, over={}, tolerance=0.025,
)  # fmt: skip
saturation = d.limit(
    "saturation",
    rs.Prose(r"With a strength that grows like $\sqrt p$, the alignment tends to its limit, and not to 1."),
    lambda weight, texture, ratio: kernel(weight, texture, ratio).alignment_limit(),
    lambda rng, p, weight, texture, ratio: alignment_of(two_classes(rng, p, weight, texture, ratio, np.sqrt(p))),
    at=PAPER | {"texture": "student(1)^2"},
)
spikes = d.limit(
    "three-spikes",
    "The three classes of the figures give a simple spike and a double one.",
    [classes.spikes[0], classes.spikes[1]],
    three_classes,
    observe=lambda draw: [draw.values[0], draw.values[1:3].mean()],
    tolerance=0.025,
)
count = d.limit(
    "no-fourth-spike",
    "The eigenvalue after those three tends to the edge.",
    paper.edge(),
    three_classes,
    observe=lambda draw: draw.values[3],
)
eigenspace = d.limit(
    "double-spike",
    "The alignment of the double spike's eigenspace, for each of its two dimensions.",
    classes.alignments[1],
    three_classes,
    observe=lambda draw: np.sum(draw.overlaps[:, 1:] ** 2) / 2,
    tolerance=0.025,
)
bound = d.identity(
    "bound",
    "The derived alignment lies between 0 and 1.",
    with_model(lambda model, strength: 0 <= float(model.alignment(strength)) <= 1),
    at=RESCALED,
    over=OVER | {"strength": rs.strategies.numbers(0.5, 50)},
)

STEEP = ("3/(2+t)", "exponential(1)", Fraction(1, 4))


def gain_at_pole() -> float:
    """c m^2 E[b^2/N^2] at the pole, by SciPy's quadrature. x' has a root only if this exceeds 1."""

    def b(tau: float) -> float:
        return tau * kernel(*STEEP).weights([tau])[0]

    largest = b(1e12)
    return quad(lambda tau: np.exp(-tau) * (b(tau) / (largest - b(tau))) ** 2, 0, 60)[0] / float(STEEP[2])


pole = d.identity(
    "edge-at-pole",
    rs.Prose(r"For $u = 3/(2+t)$ and an exponential texture, $x'$ has no root, and the edge lies at the pole."),
    lambda: gain_at_pole() < 1 and float(kernel(*STEEP).pole_distance()) == 0,
)


def thresholds_rise(texture: str) -> bool:
    weights = ["1/t", *(FAMILY.replace("alpha", alpha) for alpha in ("0.1", "1", "2.5"))]
    return bool(
        (np.diff([float(kernel(weight, texture, PAPER["ratio"]).threshold(6)) for weight in weights]) > 0).all()
    )


earliest = d.identity(
    "earliest-transition",
    rs.Prose(r"The threshold is lowest for Tyler's weight, and rises through $\alpha = 0.1$, 1 and 2.5."),
    thresholds_rise,
    at={"texture": "gamma(5, 1/5)"},
)


def estimated_strength(draw: SimpleNamespace) -> float:
    return float(np.interp(draw.values[0], *spike_curve()))


@cache
def spike_curve() -> tuple[Any, Any]:
    strengths = np.geomspace(1.01 * float(paper.threshold()), 100, 400)
    return paper.spike(strengths), strengths


inverted = claim(
    "strength", "Theorem 2, solved for the strength at the top eigenvalue, estimates it.",
    lambda _, strength: strength, estimated_strength, over={},
)  # fmt: skip

d.erratum(
    "R1",
    rs.Prose(
        r"The second display of Theorem 3 lacks the divisor $\mathbb{E}[v/N^2]$, so it changes with the units of $u$."
    ),
    rescaled,
    predict=with_model(lambda model, strength: model.at_spike(AS_PRINTED, strength)),
)
d.erratum(
    "R1b",
    "Without that divisor the alignment can exceed 1, against the bound of Remark 1.",
    bound,
    sides=with_model(lambda model, strength: float(model.at_spike(AS_PRINTED, strength)) <= 1),
)
d.erratum(
    "R3",
    rs.Prose(
        f"Figures 2 and 3 give the top strength as {PRINTED_STRENGTH}. Their means and class sizes give the strengths "
        + ", ".join(f"{float(strength):g}" for strength in classes.strengths)
        + "."
    ),
    spikes,
    predict=lambda: [paper.spike(PRINTED_STRENGTH), classes.spikes[1]],
)
d.erratum(
    "R4",
    rs.Prose(
        r"A Student variable can be negative, so it is no texture: we read it as $|t_1|$. At the true strength, the "
        r"eigenvector still carries the classes at $\alpha = 2.5$, where the paper says that it does not."
    ),
    mild,
    predict=0,
    scale=1,
)
d.erratum(
    "R5",
    rs.Prose(r"$m_+$ must be taken between the pole $m_0$ and 0, and $x'$ need not vanish there."),
    pole,
    sides=lambda: gain_at_pole() >= 1,
)
d.erratum(
    "R6", rs.Prose(r"For large $z$, $m \sim -1/z$ and $m' \sim 1/z^2$. Remark 1 reverses both signs."), tail, predict=1
)
d.erratum(
    "R7",
    rs.Prose(r"$\frac1p x_i^\top \hat C_{-i}^{-1} x_i$ estimates $\gamma \tau_i$, not $\tau_i$."),
    texture,
    observe=lambda draw: estimated_texture(draw, 1),
)
d.erratum(
    "R8",
    rs.Prose(
        r"Equation (1) is the transform of $\hat C$; the kernel $K$ has $n - p$ more eigenvalues, all zero. The "
        r"estimator exists only if $\varphi(0^+) < 1 < \mathrm{P}(\tau > 0) \sup \varphi$, Tyler's apart."
    ),
    stieltjes,
    observe=lambda draw: parts(np.mean(1 / (np.pad(draw.values, (0, len(draw.u) - len(draw.values))) - Z))),
)

d.covers("Theorem 1", gamma, weights)
d.covers("Equation (1), and its edge", stieltjes, edge, pole, note="Errata R2, R5 and R8.")
d.covers("Theorem 2", spike, below, spikes, count, note="Erratum R2b.")
d.covers("Tyler's weight has the earliest transition", earliest, tyler)
d.covers("Theorem 3, first display", profile, entries, error)
d.covers("Theorem 3, second display", alignment, rescaled, eigenspace, tyler, note="Errata R1 and R2c.")
d.covers("Remark 1", bound, tail, note="Errata R1b and R6.")
d.covers("Equation (2)", saturation)
d.covers("Figure 1", stieltjes, spikes, note="Regenerated.")
d.covers("Figure 2", entries, eigenspace, note="Regenerated. Errata R3 and R4.")
d.covers("Figure 3", alignment, mild, note="Regenerated. Errata R3 and R4.")
d.covers("Section 4, the estimator of the textures", texture, note="Erratum R7.")
d.covers("Section 4, the two-step choice of the weight", inverted, texture)
