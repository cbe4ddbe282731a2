"""Table 1: the distances between real classes, and the accuracy of spectral clustering with two kernels."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np
from hypothesis import strategies as st
from rmtsym.derivations._two_classes import PAPER, gauss

import rmtsym as rs

d = rs.Derivation("table1", "Table 1: real data", source=PAPER, section="3.2.5")

DRAWS, ALPHAS = 12, (0, -10, -50)
DIGITS = {"1, 7": (1, 7), "3, 6": (3, 6), "3, 8": (3, 8)}
# |mu|^2, tr(dC^2)/sqrt(p), and the accuracies of the Gauss and Quad kernels in per cent
PRINTED: dict[str, tuple[float, ...]] = dict.fromkeys(["A, E", "B, E"], (2.4, 109, 69, 94))
PRINTED = {"1, 7": (613, 1990, 98, 98), "3, 6": (441, 1120, 98, 100), "3, 8": (212, 658, 84, 95)} | PRINTED

folder = rs.data_folder()
if folder:
    mnist = next(chain(folder.glob("mnist.npz"), sorted(folder.glob("train-images?idx3-ubyte*"))), folder / "mnist.npz")
    images, digits = rs.read_mnist(mnist)
    for digit in (1, 3, 6, 7, 8):
        if len(np.unique(images[digits == digit][:1000], axis=0)) < 512:
            raise rs.InputError(f"{mnist} has fewer than 512 different images of the digit {digit}")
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


def gauss_as_printed(t: np.ndarray) -> np.ndarray:
    return np.exp(-(t**2) / 2)


def quad(t: np.ndarray, p: int, alpha: float) -> np.ndarray:
    """For centred data of norm sqrt(p), tau is 2."""
    return (t - 2 + alpha / np.sqrt(p)) ** 2


KERNELS: dict[str, Callable[..., np.ndarray]] = {f"Quad {alpha}": partial(quad, alpha=alpha) for alpha in ALPHAS}
KERNELS |= {"Gauss": lambda t, p: gauss(t), "Gauss as printed": lambda t, p: gauss_as_printed(t)}


def accuracies(rng: np.random.Generator, pair: str, kernels: tuple[str, ...]) -> np.ndarray:
    """The per cent of one draw of points that each kernel clusters correctly."""
    X = np.vstack([rng.choice(points, POINTS, replace=False) for points in classes(pair)])
    p, truth = X.shape[1], np.repeat([1, 2], POINTS)
    X *= np.sqrt(p) / np.linalg.norm(X, axis=1, keepdims=True)
    embeddings = (rs.kernel_eigenpairs(X, partial(KERNELS[name], p=p), 2, "plain")[1] for name in kernels)
    return np.array([100 * rs.clustering_accuracy(rs.two_means(rows), truth) for rows in embeddings])


def measure(rng: np.random.Generator, pair: str, methods: tuple[str, ...]) -> list[tuple[float, float]]:
    draws = np.array([accuracies(rng, pair, methods) for _ in range(DRAWS)])
    return list(zip(draws.mean(axis=0), draws.std(axis=0, ddof=1) / np.sqrt(DRAWS), strict=True))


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
        "keras.datasets.mnist.load_data() saves under ~/.keras/datasets (or MNIST's own two idx files of training "
        "data), and Z.zip, O.zip and S.zip, the sets A, B and E "
        "published with Andrzejak et al., Phys. Rev. E 64, 061907 (2001), for research and education only."
    )
d.assume(
    rs.Prose(
        "The paper gives no recipe. All points of the two classes are centred together, and for the distances they are "
        r"scaled so that the mean of $\|x\|^2$ is $p$. An EEG point is one time index across the 100 recordings of a "
        r"set. For accuracy, each point is rescaled to the norm $\sqrt p$, as the authors' public code prepares the "
        f"EEG data. Then 2-means splits {POINTS} random points of each class, {DRAWS} times, by the two top "
        r"eigenvectors of $K$. Gauss is $f(t) = e^{-t/2}$, and Quad is $f(t) = (t - \tau + \alpha/\sqrt{p})^2$. "
        r"The paper does not give $\alpha$, so three values are shown."
    )
)
MEANS, SHAPES, TRACES = map(
    rs.Prose, [r"$\|\mu\|^2$", r"$\mathrm{tr}\,\Delta C^2/\sqrt{p}$", r"$\mathrm{tr}\,\Delta C/\sqrt{p}$"]
)


@d.table("The distances between the classes.", ["Data", MEANS, "printed", SHAPES, "printed", TRACES])
def class_distances() -> Iterator[list[Any]]:
    for pair in PAIRS:
        means, shapes, traces = distances(pair)
        yield [title(pair), means, str(PRINTED[pair][0]), f"{shapes:.1f}", str(PRINTED[pair][1]), traces]


@d.table(
    "The accuracy of Gauss in per cent, with standard errors. NO marks a printed accuracy that this recipe does not "
    "reproduce: it is off by more than its rounding and three standard errors.",
    ["Data", rs.Prose("$e^{-t/2}$"), rs.Prose("$e^{-t^2/2}$"), "printed", "same?"],
    "simulated",
)
def gauss_accuracies(rng: np.random.Generator) -> Iterator[list[Any]]:
    yield from accuracy_rows(rng, ("Gauss", "Gauss as printed"), 2)


@d.table(
    "The same for Quad.",
    ["Data", *(rs.Prose(rf"$\alpha = {alpha}$") for alpha in ALPHAS), "printed", "same?"],
    "simulated",
)
def quad_accuracies(rng: np.random.Generator) -> Iterator[list[Any]]:
    yield from accuracy_rows(rng, tuple(f"Quad {alpha}" for alpha in ALPHAS), 3)


def accuracy_rows(rng: np.random.Generator, kernels: tuple[str, ...], column: int) -> Iterator[list[Any]]:
    for pair in PAIRS:
        found, printed = measure(rng, pair, kernels), PRINTED[pair][column]
        yield [title(pair), *(f"{mean:.1f} ± {error:.1f}" for mean, error in found), printed, verdict(printed, *found)]


def is_positive(f: Callable[[np.ndarray], np.ndarray], spacing: float) -> bool:
    return bool(np.linalg.eigvalsh(rs.kernel_matrix(f, spacing * np.arange(3.0)[:, None]))[0] > 0)


positive = d.identity(
    "positive-kernel",
    rs.Prose("The matrix of $e^{-t/2}$ on three equally spaced points is positive definite."),
    lambda spacing: is_positive(gauss, spacing),
    at={"spacing": 0.55},
    over={"spacing": st.floats(0.1, 0.7)},
)
indefinite = d.identity(
    "indefinite-kernel",
    rs.Prose("That of $e^{-t^2/2}$ is not, at the spacing 0.55."),
    lambda: not is_positive(gauss_as_printed, 0.55),
)
d.remark(
    "A31",
    rs.Prose(
        "Since $t$ is already a squared distance, we read Gauss as the usual $e^{-t/2}$. The caption's "
        "$e^{-t^2/2}$ is not positive definite."
    ),
    positive,
    indefinite,
    place="Table 1, caption",
)

SETS = "The distances of the EEG row are those of sets B and E, which the authors' code takes, and not of A and E."
MISPRINT = rs.Prose(f"For MNIST 3, 8, {SHAPES} is 652, not 658, by the recipe that gives the seven other distances.")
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
    d.erratum("A29", SETS, found["B, E"], place="Table 1", sides=matches("A, E", PRINTED["A, E"]))
    d.erratum("A30", MISPRINT, found["3, 8"], place="Table 1", sides=matches("3, 8", PRINTED["3, 8"]))

    def quad_wins() -> bool:
        (best, best_error), (usual, usual_error) = measure(np.random.default_rng(0), "B, E", ("Quad 0", "Gauss"))
        return bool(best - usual > 5 * np.hypot(best_error, usual_error))

    d.text(
        "The paper's conclusion holds on the EEG sets B and E, where Quad is far better than Gauss. The rescaling "
        "matters: these classes differ greatly in power, and without it the norm alone would tell them apart."
    )
    better = d.identity(
        "quad-wins",
        f"On EEG B, E, Quad is more accurate than Gauss, by over five standard errors of {DRAWS} draws.",
        quad_wins,
    )
    note = "Errata A29 and A30. The tables of accuracies mark those that do not reproduce."
    d.covers("Table 1", *found.values(), better, positive, note=note)
else:
    d.erratum("A29", f"{SETS} The check needs --data.", place="Table 1")
    d.erratum("A30", rs.Prose(f"{MISPRINT} The check needs --data."), place="Table 1")
    d.covers("Table 1", positive, note="On scikit-learn's digits. The paper's data need --data.")

d.proposition(
    "On real data, this section measures the distances between the classes and the accuracy of spectral "
    "clustering, beside the paper's Table 1. These are measurements, and no theorem. Of the two readings of its "
    "Gaussian kernel:",
    "positive-kernel",
    "indefinite-kernel",
)
