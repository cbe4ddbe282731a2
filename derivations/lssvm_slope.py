"""The best slope of LS-SVM's kernel for given classes."""

from typing import Any

import numpy as np
from rmtsym.derivations._two_classes import PAPER, error_rate, new_points

import rmtsym as rs

d = rs.Derivation("lssvm-slope", "The best kernel for LS-SVM", source=PAPER, section="3.2.2")
first, sphere = rs.LeastSquaresSVM(1), rs.LeastSquaresSVM(3, equal_norms=True)

d.derive(
    rs.Prose(
        r"The signal is linear in $f'(\tau)$ and $f''(\tau)$, and the variance quadratic. In regime 1 their ratio is "
        r"largest for the $f'(\tau)/f''(\tau)$ below, with $f''(\tau) > 0$."
    ),
    rs.equation(first.derivative(1) / first.derivative(2), first.best_ratio),
)
d.proposition(
    rs.Prose(r"For LS-SVM with $f'(\tau) \neq 0$ and $f''(\tau) > 0$, signal over noise is greatest at"),
    "f'(tau)/f''(tau)",
)
d.text(
    "It is 0 for equal traces, which leads to regime 3. The kernel then has its minimum near the distances that occur, "
    "so it is not decreasing, as Remark 2 says."
)


P = 192
RAW = rs.Mixture.near_identity(P, (P // 2, P // 2), 2, 2 * P**0.5, 0.4)
RESCALED = rs.Mixture.near_identity(P, (P // 2, P // 2), 2, 0, 1.5 * P**-0.25, equal_norm=True)


def is_best(model: rs.LeastSquaresSVM, classes: rs.Mixture) -> bool:
    best = model.best_slope(classes)
    found = [model.limit(classes, (1, best * factor, 1)) for factor in (0.99, 1, 1.01)]
    ratios = [-np.diff(x.means)[0] / np.linalg.norm(x.deviations) for x in found]
    return bool(best < 0 and ratios[1] > max(ratios[0], ratios[2]))


best = d.identity(
    "best-slope",
    "Moving the best slope by 1% either way lowers signal over noise, in regime 1 and on equal-norm data in regime 3.",
    lambda: is_best(first, RAW) and is_best(sphere, RESCALED),
)


@d.figure("slope", rs.Prose(rf"The error against $f'(\tau)$ for $f''(\tau) = 1$, $p = {P}$ and equal-norm data."))
def draw(figure: Any, rng: np.random.Generator) -> None:
    axes, slopes = figure.subplots(), np.linspace(-0.3, 0.12, 22)
    axes.plot(slopes, [sphere.limit(RESCALED, (1, slope, 1)).error for slope in slopes], label="formula")

    def error(slope: float) -> float:
        points = new_points(RESCALED, 200, rng)
        first, second = RESCALED.training(rng)
        scores = rs.lssvm_scores(first, second, points, rs.quadratic_kernel(2, 1, slope, 1))
        return error_rate(scores)

    axes.plot(slopes[::3], [np.mean([error(slope) for _ in range(12)]) for slope in slopes[::3]], "o", label="LS-SVM")
    axes.axvline(sphere.best_slope(RESCALED), color="grey", linestyle=":", label="best slope")
    axes.set(xlabel=r"$f'(\tau)$", ylabel="error")
    axes.legend()


d.covers("Remark 2: the best kernel", best, note="It has a minimum near τ.")
