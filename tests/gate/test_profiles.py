"""The limits of random expressions with profiles, masks, graphs and diagonal parts, against their twins in NumPy."""

import numpy as np
from gate.entrywise import Symbolic, build, fixed, matrices, scalars, simulate, spiked, values
from gate.outcomes import run_gate

import rmtsym as rs

# A doubt at small sizes is settled at larger ones.
STAGES = (16, 64, 16), (32, 128, 24), (64, 384, 24)


def approaches(gaps):
    """`gaps(size, count)` has draws less their limit. A wrong limit leaves a bias that does not shrink with p."""

    def bias(size, count, errors):
        found = gaps(size, count)
        return (abs(found.mean(axis=0)) - errors * found.std(axis=0) / count**0.5).max()

    return any(bias(large, count, 4) <= 0.6 * bias(small, count, 0) + 1e-9 for small, large, count in STAGES)


def check_equivalent(tree):
    limit = rs.equivalent(build(tree, Symbolic()))
    assert limit.latex() and limit.steps
    assert approaches(lambda size, count: simulate(tree, size, count) - rs.evaluate(limit, values(size))), limit


def check_spectrum(tree):
    law = rs.spectrum(build(tree, Symbolic()), values(16))
    quantiles = law.quantile((np.arange(400) + 0.5) / 400)
    z = quantiles[40::80] + 0.3j
    # From one quantile to the next the mass is 1/400, and 1/(x - z) varies by pi/0.3 in all.
    assert abs((1 / (quantiles[:, None] - z)).mean(axis=0) - law.stieltjes(z)).max() < np.pi / (0.3 * 800), law
    assert approaches(
        lambda size, count: (
            (1 / (np.linalg.eigvalsh(simulate(tree, size, count))[..., None] - z)).mean(axis=1)
            - rs.spectrum(law.matrix, values(size)).stieltjes(z)
        )
    ), law


def check_spike(tree):
    spikes = rs.spikes(build(tree, Symbolic()))
    quantities = [spikes.location(), spikes.overlap(Symbolic.v)]

    def gaps(size, count):
        eigenvalues, vectors = np.linalg.eigh(simulate(tree, size, count))
        found = np.column_stack([eigenvalues[:, -1], abs(vectors[..., -1] @ fixed(size)["v"]) ** 2])
        return found - rs.evaluate(quantities, values(size))

    assert approaches(gaps), spikes


def test_equivalents():
    run_gate(scalars, check_equivalent, count=12, least_right=0.6)


def test_spectra():
    run_gate(matrices, check_spectrum, count=3, least_right=0.5)


def test_spikes():
    run_gate(spiked, check_spike, count=3, least_right=0.5)
