"""The picture of a limiting spectrum, over a histogram of eigenvalues if there is one."""

from typing import TYPE_CHECKING

import numpy as np

from .quantiles import Distribution

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def window(law: Distribution) -> tuple[float, float]:
    """The range worth showing: the support, without a tail that is long and thin."""
    support, places = law.support(), [location for location, _ in law.atoms()]
    if support:
        least, low, high, greatest = law.density_quantile([0.0005, 0.1, 0.9, 0.9995])
        lower, upper, spread = support[0][0], support[-1][1], high - low
        if least - lower > 2 * spread:
            lower = max(least, low - 1.5 * spread) if lower == -np.inf else least
        if upper - greatest > 2 * spread:
            upper = min(greatest, high + 1.5 * spread) if upper == np.inf else greatest
        places += [lower, upper]
    return (min(places), max(places)) if min(places) < max(places) else (places[0] - 1, places[0] + 1)


def profile(law: Distribution, count: int) -> tuple[np.ndarray, np.ndarray]:
    """About `count` points of the window, closer at the edges, and the density there, with 0 at a hard edge."""
    left, right = window(law)
    parts = [(max(lower, left), min(upper, right)) for lower, upper in law.support() if lower < right and upper > left]
    grids = [np.array([left, right])]
    for lower, upper in parts:
        size = max(5, count // (2 * len(parts)), int(count * (upper - lower) / (right - left)))
        grids.append(np.append(lower + (upper - lower) * np.sin(np.linspace(0, np.pi / 2, size)[:-1]) ** 2, upper))
    grid = np.unique(np.concatenate(grids))
    density = law.density(grid)
    return grid, np.where(np.isfinite(density), density, 0)


def landmarks(law: Distribution) -> np.ndarray:
    """A few round points that spread over the mass of the density."""
    if not law.support():
        return np.empty(0)
    points = law.density_quantile(np.linspace(0.05, 0.95, 10))
    steps = 10 ** np.floor(np.log10(np.minimum(np.gradient(points), abs(points) + (points == 0)) / 3))
    return np.unique([float(f"{point:.14g}") for point in np.round(points / steps) * steps])


def draw(axes: "Axes", law: Distribution, eigenvalues: np.ndarray | None = None) -> None:
    """The density as a curve and each atom as a stem, over the histogram of the `eigenvalues` that are in no atom."""
    left, right = window(law)
    margin = 0.03 * (right - left)
    grid, density = profile(law, 500)
    # Next to a hard edge the density is unbounded, so the height comes from its means over short cells.
    cells = np.linspace(left, right, 61)
    atoms = law.atoms()
    masses = np.diff(law.cdf(cells) - sum(mass * (cells >= location) for location, mass in atoms))
    top = 1.15 * min(density.max(), 1.5 * masses.max() / (cells[1] - cells[0])) or 1.0
    if eigenvalues is not None:
        free = values = np.ravel(eigenvalues)
        for location, _ in atoms:
            free = free[abs(free - location) > 1e-7 * (right - left)]
        bins = np.linspace(left, right, int(np.clip(np.sqrt(len(free)), 20, 80)) + 1)
        heights = np.histogram(free, bins)[0] / (len(values) * (bins[1] - bins[0]))
        axes.stairs(heights, bins, fill=True, color="#BBD5E8", label="simulated")
    before, after = np.linspace(left - margin, left, 12)[:-1], np.linspace(right, right + margin, 12)[1:]
    outline = np.concatenate([law.density(before), density, law.density(after)])
    axes.plot(np.concatenate([before, grid, after]), outline, color="C0", label="limit")
    for location, mass in atoms:
        axes.plot([location] * 2, [0, 0.9 * top], color="C1", marker="^", markevery=[1], markersize=5)
        axes.annotate(f"mass {mass:.3g}", (location, 0.9 * top), (-2, 5), textcoords="offset points", color="C1")
    axes.set(xlim=(left - margin, right + margin), ylim=(0, top), xlabel="eigenvalue", ylabel="density")
    if eigenvalues is not None:
        axes.legend()
