"""Table 1: the distances between real classes, and the accuracy of spectral clustering with two kernels."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
from hypothesis import strategies as st

import rmtsym as rs

d = rs.Derivation(
    "table1", "Table 1: real data", source="Classification asymptotics in the random matrix regime", section="3.2.5"
)

DRAWS = 12
DIGITS = {"1, 7": (1, 7), "3, 6": (3, 6), "3, 8": (3, 8)}
# |mu|^2, tr(dC^2)/sqrt(p), and the accuracies of the Gauss and Quad kernels in per cent
PRINTED: dict[str, tuple[float, ...]] = dict.fromkeys(["A, E", "B, E"], (2.4, 109, 69, 94))
PRINTED = {"1, 7": (613, 1990, 98, 98), "3, 6": (441, 1120, 98, 100), "3, 8": (212, 658, 84, 95)} | PRINTED

folder = rs.data_folder()
if folder:
    images, digits = rs.read_mnist(folder / "mnist.npz")
    for digit in (1, 3, 6, 7, 8):
        if len(np.unique(images[digits == digit][:1000], axis=0)) < 512:
            raise rs.InputError(f"{folder / 'mnist.npz'} has fewer than 512 different images of the digit {digit}")
    eeg = {name: rs.read_bonn(folder / f"{file}.zip") for name, file in zip("ABE", "ZOS", strict=True)}
PAIRS = list(PRINTED if folder else DIGITS)
POINTS = 512 if folder else 128  # of each class, in one draw


def title(pair: str) -> str:
    return f"{'EEG' if pair not in DIGITS else 'MNIST' if folder else 'Digits'} {pair}"


@cache
def classes(pair: str) -> list[np.ndarray]:
    """All points of both classes, centred together and scaled so that the mean of |x|^2 is p."""
    if pair in DIGITS:
        from sklearn.datasets import load_digits

        points, labels = (images, digits) if folder else load_digits(return_X_y=True)
        parts = [points[labels == digit] for digit in DIGITS[pair]]
    else:
        parts = [eeg[name] for name in pair.split(", ")]
    pooled = np.vstack(parts, dtype=float)
    pooled -= pooled.mean(axis=0)
    return np.split(pooled / pooled.std(), [len(parts[0])])


@cache
def distances(pair: str) -> tuple[float, float, float]:
    """|mu|^2, tr(dC^2)/sqrt(p) and tr(dC)/sqrt(p)."""
    first, second = classes(pair)
    mu, dC = first.mean(axis=0) - second.mean(axis=0), np.cov(first.T) - np.cov(second.T)
    return mu @ mu, np.sum(dC**2) / np.sqrt(len(mu)), np.trace(dC) / np.sqrt(len(mu))


def gauss(t: np.ndarray) -> np.ndarray:
    return np.exp(-t / 2)


def gauss_as_printed(t: np.ndarray) -> np.ndarray:
    return np.exp(-(t**2) / 2)


def quad(X: np.ndarray, alpha: float) -> np.ndarray:
    tau = 2 * X.var(axis=0, ddof=1).mean()  # the mean of |x_i - x_j|^2/p over distinct pairs
    return rs.kernel_eigenpairs(X, lambda t: (t - tau + alpha / np.sqrt(X.shape[1])) ** 2)[1]


# Each method gives the coordinates that 2-means splits.
METHODS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "Gauss": lambda X: rs.kernel_eigenpairs(X, gauss, 2, "plain")[1],
    "Gauss as printed": lambda X: rs.kernel_eigenpairs(X, gauss_as_printed, 2, "plain")[1],
    "Gauss, centred": lambda X: rs.kernel_eigenpairs(X, gauss)[1],
    "Quad -2": lambda X: quad(X, -2),
    "Quad -50": lambda X: quad(X, -50),
    "Norm": lambda X: np.linalg.norm(X - X.mean(axis=0), axis=1),
}


def accuracies(rng: np.random.Generator, pair: str, methods: tuple[str, ...]) -> np.ndarray:
    """The per cent of one draw of points that each method clusters correctly."""
    X = np.vstack([rng.choice(points, POINTS, replace=False) for points in classes(pair)])
    truth = np.repeat([1, 2], POINTS)
    return np.array([100 * rs.clustering_accuracy(rs.two_means(METHODS[name](X)), truth) for name in methods])


def measure(rng: np.random.Generator, pair: str, methods: tuple[str, ...]) -> list[tuple[float, float]]:
    draws = np.array([accuracies(rng, pair, methods) for _ in range(DRAWS)])
    return list(zip(draws.mean(axis=0), draws.std(axis=0, ddof=1) / np.sqrt(DRAWS), strict=True))


def cell(estimate: tuple[float, float]) -> str:
    return "{:.1f} ± {:.1f}".format(*estimate)


def verdict(printed: float, *estimates: tuple[float, float]) -> str:
    """Reproduced means within the rounding and three standard errors, for any of the recipes."""
    if not folder:
        return "other data"
    return "yes" if any(abs(mean - printed) <= 0.5 + 3 * error for mean, error in estimates) else "NO"


def to_three_figures(value: float) -> float:
    return float(f"{value:.3g}")


if folder:
    d.text(
        "The data are the MNIST training images (LeCun, Cortes and Burges; CC BY-SA 3.0), and sets A, B and E of the "
        "Bonn EEG recordings (Andrzejak et al., Phys. Rev. E 64, 061907, 2001; for research and education only)."
    )
else:
    d.text(
        "No data folder was given, so this section uses the 8 x 8 digits that come with scikit-learn (Alpaydin and "
        "Kaynak, UCI repository). The printed figures are for MNIST, in 784 dimensions, and are not expected to match. "
        "To use the paper's data, pass --data DIR, where DIR holds four files: mnist.npz, which "
        "keras.datasets.mnist.load_data() saves under ~/.keras/datasets, and Z.zip, O.zip and S.zip, the sets A, B "
        "and E published with Andrzejak et al., Phys. Rev. E 64, 061907 (2001), for research and education only."
    )
d.assume(
    rs.Prose(
        "The paper gives no recipe; this one is ours. All points of the two classes are centred together and scaled so "
        r"that the mean of $\|x\|^2$ is $p$. An EEG point is one time index across the 100 recordings of a set. "
        f"For accuracy, 2-means splits {POINTS} random points of each class, {DRAWS} times. It is given the two top "
        r"eigenvectors of $K$ for Gauss, $f(t) = e^{-t/2}$. For Quad, $f(t) = (t - \tau + \alpha/\sqrt{p})^2$, it is "
        r"given the top eigenvector of $PKP$, with $P = I - 11^\top/n$. The paper does not give $\alpha$."
    )
)
MEANS, SHAPES, TRACES = map(
    rs.Prose, [r"$\|\mu\|^2$", r"$\mathrm{tr}\,\Delta C^2/\sqrt{p}$", r"$\mathrm{tr}\,\Delta C/\sqrt{p}$"]
)
ALPHAS = [rs.Prose(r"$\alpha = -2$"), rs.Prose(r"$\alpha = -50$")]


@d.table("The distances between the classes.", ["Data", MEANS, "printed", SHAPES, "printed", TRACES])
def distance_rows() -> Iterator[list[Any]]:
    for pair in PAIRS:
        means, shapes, traces = distances(pair)
        yield [title(pair), means, str(PRINTED[pair][0]), f"{shapes:.1f}", str(PRINTED[pair][1]), traces]


@d.table(
    "Accuracy in per cent, with standard errors. NO marks a printed accuracy that this recipe does not reproduce: it "
    "is off by more than its rounding and three standard errors.",
    ["Data", "Gauss", "printed", "same?", *(rs.Prose(f"Quad, {alpha}") for alpha in ALPHAS), "printed", "same?"],
    "simulated",
)
def accuracy_rows(rng: np.random.Generator) -> Iterator[list[Any]]:
    for pair in PAIRS:
        plain, *quads = measure(rng, pair, ("Gauss", "Quad -2", "Quad -50"))
        first, second = PRINTED[pair][2:]
        yield [
            title(pair),
            cell(plain),
            first,
            verdict(first, plain),
            *map(cell, quads),
            second,
            verdict(second, *quads),
        ]


@d.table(
    "Accuracy in per cent of three other recipes.",
    ["Data", *map(rs.Prose, ["$e^{-t^2/2}$, with $K$", "$e^{-t/2}$, with $PKP$", r"2-means on $\|x\|$ alone"])],
    "simulated",
)
def other_rows(rng: np.random.Generator) -> Iterator[list[Any]]:
    for pair in PAIRS[-2:] if folder else PAIRS:
        yield [title(pair), *map(cell, measure(rng, pair, ("Gauss as printed", "Gauss, centred", "Norm")))]


def is_positive(f: Callable[[np.ndarray], np.ndarray], spacing: float) -> bool:
    return bool(np.linalg.eigvalsh(rs.kernel_matrix(f, spacing * np.arange(3.0)[:, None]))[0] > 0)


positive = d.identity(
    "positive-kernel",
    rs.Prose("The matrix of $e^{-t/2}$ on three equally spaced points is positive definite."),
    lambda spacing: is_positive(gauss, spacing),
    at={"spacing": 0.55},
    over={"spacing": st.floats(0.1, 0.7)},
)
d.erratum(
    "13",
    rs.Prose("Since $t$ is already a squared distance, Gauss is $e^{-t/2}$. The printed $e^{-t^2/2}$ is indefinite."),
    positive,
    sides=lambda spacing: is_positive(gauss_as_printed, spacing),
)

SETS = "The EEG row is that of sets B and E, not of A and E."
MISPRINT = rs.Prose(f"For MNIST 3, 8, {SHAPES} is 652, not 658.")
POWER = (
    "The EEG row does not show that Quad is the better kernel. The classes differ greatly in power: once its matrix "
    "is centred as Quad's is, Gauss does as well, and so does the norm alone."
)
if folder:

    def matches(pair: str, expected: tuple[float, ...]) -> Callable[[], Any]:
        means, shapes = expected[:2]
        places = 1 if means < 10 else 0
        return lambda: ([round(distances(pair)[0], places), to_three_figures(distances(pair)[1])], [means, shapes])

    found = {
        pair: d.identity(
            f"distances-{pair.replace(', ', '-')}",
            f"The distances of {title(pair)} round to {expected[0]} and {expected[1]}.",
            matches(pair, expected),
        )
        for pair, expected in (PRINTED | {"3, 8": (212, 652)}).items()
        if pair != "A, E"
    }
    d.erratum("12a", SETS, found["B, E"], sides=matches("A, E", PRINTED["A, E"]))
    d.erratum("12b", MISPRINT, found["3, 8"], sides=matches("3, 8", PRINTED["3, 8"]))

    def against_quad(rng: np.random.Generator) -> np.ndarray:
        reference, *others = accuracies(rng, "B, E", ("Quad -2", "Gauss, centred", "Norm"))
        return np.array([others]) / reference

    level = d.exact(
        "power-suffices", "On EEG B, E, centred Gauss and the norm are as accurate as Quad.", (1, 1), against_quad
    )
    d.erratum("15", POWER, level, predict=(PRINTED["B, E"][2] / PRINTED["B, E"][3],) * 2)
    d.covers(
        "Table 1", *found.values(), level, positive, note="The table of accuracies marks those that do not reproduce."
    )
else:
    for label, text in (("12a", SETS), ("12b", MISPRINT), ("15", POWER)):
        d.erratum(label, rs.Prose(f"{text} The check needs --data."))
    d.covers("Table 1", positive, note="On scikit-learn's digits. The paper's data need --data.")
