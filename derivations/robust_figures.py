"""The robust paper's three classes, and its three figures, drawn again."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from rmtsym.derivations._robust_model import PAPER, RATIO, TEXTURE, WEIGHT, controls, kernel
from scipy.special import ndtr

import rmtsym as rs

d = rs.Derivation("robust-figures", "Three classes, and the paper's figures", source=PAPER, section="3")

FAMILY = "(1+alpha)/(alpha+t)"
# The three classes of the paper's figures, and the top strength that it states for them.
MEANS, SHARES, PRINTED_STRENGTH = 4 * np.eye(3), np.array([1, 1, 2]) / 4, 5.56

paper = kernel(WEIGHT, TEXTURE, RATIO)
classes = paper.classes(MEANS, SHARES)
STRENGTH = float(classes.strengths[0])

d.text(
    rs.Prose(
        r"The paper's figures have three classes in the proportions 1/4, 1/4 and 1/2, whose means are orthogonal and "
        r"of norm 4, with $\tau = |t_1|$ and $c = 1/4$. The weight is $u = 2/(1+t)$ unless another is named."
    )
)


def three_classes(rng: Any, p: int, weight: str = WEIGHT) -> Any:
    return rs.sample_robust_kernel(weight, TEXTURE, RATIO, p, rng, means=MEANS, proportions=SHARES)


@d.figure(
    "spectra",
    rs.Prose(
        r"The paper's Figure 1: the eigenvalues of one draw with $p = 500$ (bars, and ticks for the top three), "
        r"under the limiting density (line), with the predicted spikes (triangles). Without weights the spectrum is "
        r"unbounded, and no eigenvalue stands for the classes."
    ),
    height=2.4,
)
def spectra(figure: Any, rng: Any) -> None:
    for axes, weight, end in zip(figure.subplots(1, 2), ("1", "2/(1+t)"), (30, 10.5), strict=True):
        values, bins = three_classes(rng, 500, weight).values, np.linspace(0, end, 71)
        axes.hist(values, bins, weights=np.full(500, 1 / (500 * bins[1])), color="C5", alpha=0.7)
        grid = np.linspace(0.01, end, 400)
        axes.plot(grid, kernel(weight, TEXTURE, RATIO).density(grid), "C1")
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
        u = np.sqrt(len(draw.vectors)) * draw.vectors * np.where(draw.overlaps[2] < 0, -1, 1)
        inner = np.quantile(u, [0.03, 0.97], axis=0)
        low, high = inner + 0.2 * np.ptp(inner, axis=0) * [[-1], [1]]
        bins = np.linspace(low[0], high[0], 51)
        for a in range(3):
            left.hist(u[draw.labels == a, 0], bins, color=f"C{a}", alpha=0.45, label=f"class {a + 1}")
            right.plot(*u[draw.labels == a, :2].T, ".", color=f"C{a}", markersize=1.5, rasterized=True)
        left.set(xlabel=r"$\sqrt{n}\,\mathbf{u}_1$", ylabel=f"$u = {weight}$")
        right.set(
            xlabel=r"$\sqrt{n}\,\mathbf{u}_1$",
            ylabel=r"$\sqrt{n}\,\mathbf{u}_2$",
            xlim=bins[[0, -1]],
            ylim=(low[1], high[1]),
        )
    mean, deviation = paper.entry_law(classes.strengths[0], draw.textures)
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
    strengths = np.linspace(0.01, 14, 280)
    for k, alpha in enumerate((0.1, 0.5, 1, 2, 2.5)):
        weight = f"{1 + alpha}/({alpha}+t)"
        left.plot(strengths, kernel(weight, TEXTURE, RATIO).alignment(strengths), label=rf"$\alpha = {alpha}$")
        for strength in (2, 5, 9, 13):
            draws = [rs.sample_robust_kernel(weight, TEXTURE, RATIO, 256, rng, strength=strength) for _ in range(4)]
            left.plot(strength, np.mean([draw.alignment for draw in draws]), "o", color=f"C{k}")
    left.set(xlabel=r"strength $\ell$", ylabel="alignment", ylim=(0, 1))
    left.legend(loc="lower right")

    alphas = np.linspace(0.02, 2.8, 140)
    diagram = rs.phase_diagram(FAMILY, alphas, strengths, TEXTURE, RATIO)
    figure.colorbar(right.pcolormesh(strengths, alphas, diagram.alignments, vmin=0, vmax=1, rasterized=True))
    right.plot(diagram.thresholds, alphas, "w")
    seen = diagram.alignments.max(axis=0) > 0
    right.plot(strengths[seen], alphas[diagram.alignments.argmax(axis=0)][seen], "k--")
    right.plot(STRENGTH, 1, "*", color="C1", markersize=8)
    right.set(xlabel=r"strength $\ell$", ylabel=r"$\alpha$", xlim=(0, 14))


@d.table(
    rs.Prose(
        r"The $\alpha$ of $u = (1+\alpha)/(\alpha+t)$ that maximises the alignment, "
        r"for both readings of the texture, at the printed strength and at the true one."
    ),
    ["Texture", "Strength", rs.Prose(r"Best $\alpha$"), "Its alignment", rs.Prose(r"Alignment at $\alpha = 2.5$")],
)
def best_weights() -> Iterator[list[Any]]:
    for texture in (TEXTURE, "student(1)^2"):
        for strength in (PRINTED_STRENGTH, STRENGTH):
            best = rs.best_weight(FAMILY, texture, RATIO, strength, digits=6)
            weak = kernel("3.5/(2.5+t)", texture, RATIO).alignment(strength, digits=6)
            yield [texture, f"{strength:g}", best.value, best.score, weak]


def claim(name: str, statement: str, predict: Any, observe: Any, tolerance: float = 0.025) -> Any:
    return d.limit(
        name, statement, predict, three_classes, observe=observe, controls=controls, tolerance=tolerance, cost=4
    )


PLACES = np.array([0.5, 1, 2])
bulk = claim(
    "bulk",
    f"The shares of the eigenvalues below {', '.join(f'{x:g}' for x in PLACES)}.",
    lambda: paper.cdf(PLACES),
    lambda draw: np.mean(draw.values <= PLACES[:, None], axis=1),
    0.08,
)
spikes = claim(
    "three-spikes",
    "The three classes give a simple spike and a double one.",
    [classes.spikes[0], classes.spikes[1]],
    lambda draw: [draw.values[0], draw.values[1:3].mean()],
)
count = claim(
    "no-fourth-spike",
    "The eigenvalue after those three tends to the edge.",
    paper.edge(),
    lambda draw: draw.values[3],
    0.08,
)
top = claim("alignment", "The alignment of the top eigenvector.", classes.alignments[0], lambda draw: draw.alignment)
eigenspace = claim(
    "double-spike",
    "The alignment of the double spike's eigenspace, for each of its two dimensions.",
    classes.alignments[1],
    lambda draw: draw.alignments[1:3].mean(),
)
mild = d.check_robust_kernel(
    "alignment",
    {"weight": "3.5/(2.5+t)", "texture": TEXTURE, "ratio": RATIO, "strength": STRENGTH},
    name="alignment-mild-weights",
    statement=rs.Prose(r"The alignment at $\alpha = 2.5$, for two classes with the true top strength of Figure 2."),
    tolerance=0.08,
)

d.erratum(
    "B10",
    rs.Prose(
        f"The top strength of Figure 2 is given as {PRINTED_STRENGTH}. Its means and class sizes give the strengths "
        + ", ".join(f"{float(strength):g}" for strength in classes.strengths)
        + "."
    ),
    spikes,
    place="Section 3, last paragraph",
    predict=lambda: [paper.spike(PRINTED_STRENGTH), classes.spikes[1]],
)
d.remark(
    "B5",
    rs.Prose(r"A Student variable can be negative, and $\tau_i$ cannot. We read it as $|t_1|$; $t_1^2$ is as natural."),
    place="Figures 1 and 2, captions",
)
d.remark(
    "B11",
    rs.Prose(
        rf"That the eigenvector carries no class information for $\alpha \geq 2.5$ holds at the strength "
        rf"{PRINTED_STRENGTH}. At the strength {STRENGTH:g}, and with $\tau = |t_1|$, it still does at $\alpha = 2.5$."
    ),
    mild,
    place="Section 3, last paragraph",
)

d.covers("Theorems 2 and 3, for three classes", spikes, count, top, eigenspace)
d.covers("Figure 1", bulk, spikes, note="Regenerated.")
d.covers("Figure 2", top, eigenspace, note="Regenerated. Erratum B10 and remark B5.")
d.covers("Figure 3", top, mild, note="Regenerated. Erratum B10 and remark B11.")

d.proposition(
    rs.Prose(
        r"For the three classes of the paper's figures, with $u = 2/(1+t)$, $c = 1/4$ and $\tau = |t_1|$, where $t_1$ "
        "is a Student variable with one degree of freedom:"
    ),
    "three-spikes",
    "no-fourth-spike",
)
