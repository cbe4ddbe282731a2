"""The spectrum of a clustering against the theory for pure noise, and its rows on the eigenvectors."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..data.clustering import RobustSpectralClustering
from ..models.sample_covariance import SampleCovariance
from .figures import COLOURS, rendered

_MARKERS = "os^Dv"
_MOST_POINTS = 5000


def cluster_plot(model: RobustSpectralClustering, form: str) -> bytes:
    def draw(figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        _spectrum(left, model)
        _embedding(right, model)

    return rendered(draw, 3.0, form)


def _spectrum(axes: Axes, model: RobustSpectralClustering) -> None:
    values, noise = model.eigenvalues_, model.noise_
    spikes = min(model.n_clusters - 1, len(values) - 1)
    # Both the eigenvalues and the weighted noise of the rows are scaled to mean 1, leaving out the classes' spikes.
    values = values / (values[spikes:].sum() / (noise.dimension - spikes))
    # The companion of a sample covariance whose population is the rows' noise has the same eigenvalues, times p/n.
    ratio = noise.dimension / len(noise.levels)
    levels = np.quantile(noise.levels, (np.arange(50) + 0.5) / 50)
    law = SampleCovariance(levels / levels.mean(), f"{len(noise.levels)}/{noise.dimension}")
    lower, upper = float(law.support(6)[0][0]) * ratio, float(law.support(6)[-1][1]) * ratio
    grid = np.linspace(max(lower, upper / 400), upper, 400)
    theory = law.density(grid / ratio) / ratio**2
    bins = np.linspace(0, 1.25 * upper, int(np.clip(len(values) / 8, 10, 50)))
    heights = np.histogram(values, bins)[0] / (noise.dimension * bins[1])
    axes.stairs(heights, bins, fill=True, color=COLOURS[5], alpha=0.6, label="eigenvalues")
    axes.plot(grid, theory, color="black", label="theory for round noise")
    outside = values[values > upper * (1 + 3 * len(noise.levels) ** (-2 / 3))]
    if len(outside):
        axes.plot(outside, 0 * outside, "x", color=COLOURS[1], markersize=6, clip_on=False, label="past the edge")
    if values[0] > 5 * upper:
        axes.set_xscale("symlog", linthresh=upper)
        decades = 10.0 ** np.arange(np.ceil(np.log10(2 * upper)), np.log10(values[0]))
        ticks = [0, *np.floor([upper / 2, upper]), *decades[:: 1 + len(decades) // 4]]
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
    top = 1.35 * max(heights.max(), np.quantile(theory, 0.9))
    axes.set(xlabel="eigenvalue / noise level", ylabel="density", xlim=(0, None), ylim=(0, top))
    axes.set_title("Spectrum of the weighted scatter")
    axes.legend(loc="upper right")


def _embedding(axes: Axes, model: RobustSpectralClustering) -> None:
    shown = np.random.default_rng(0).permutation(len(model.labels_))[:_MOST_POINTS]
    z, labels = _view(model)[shown], model.labels_[shown]
    flat, size = z.shape[1] == 1, 2.2 if len(z) > 300 else 4
    if flat:
        z = np.column_stack([z, model.textures_[shown] / max(np.median(model.textures_), 1e-300)])
    for a in np.unique(labels):
        colour, marker = COLOURS[a % len(COLOURS)], _MARKERS[a // len(COLOURS) % len(_MARKERS)]
        axes.plot(*z[labels == a].T, marker, color=colour, markersize=size, mew=0, alpha=0.7, label=str(a))
    # Heavy tails would leave the classes in one dot, so the frame holds the central rows.
    low, high = np.quantile(z, [0.04, 0.96], axis=0)
    margin = 0.3 * (high - low) + 1e-12
    axes.set(xlim=(low[0] - margin[0], high[0] + margin[0]), xlabel="first axis of the classes", xticks=[])
    if flat:
        axes.set(yscale="log" if (z[:, 1] > 0).all() and high[1] > 10 * low[1] else "linear", ylabel="texture / median")
    else:
        axes.set(ylim=(low[1] - margin[1], high[1] + margin[1]), ylabel="second axis", yticks=[])
    verdict = {True: "class structure found", False: "no class structure found", None: "two-step method"}
    axes.set_title(f"Embedding: {verdict[model.structure_found_]}")
    if model.n_clusters <= 12:
        axes.legend(title="cluster", markerscale=6 / size, loc="center left", bbox_to_anchor=(1, 0.5), handletextpad=0)


def _view(model: RobustSpectralClustering) -> np.ndarray:
    """The one or two combinations of the eigenvectors along which the clusters differ most."""
    z, pulls = model.embedding_, model.probabilities_.T * model.weights_
    totals = pulls.sum(axis=1) + 1e-300
    z = z - model.weights_ @ z / totals.sum()
    values, vectors = np.linalg.eigh((z.T * model.weights_) @ z)
    white = z @ vectors / np.sqrt(np.maximum(values, 1e-14 * values[-1]))
    directions = np.linalg.svd(pulls @ white / np.sqrt(totals)[:, None])[2]
    return white @ directions[: min(model.n_clusters - 1, 2)].T
