"""Change the definition of the weighted data, and every output is that of the model which the change amounts to."""

import sys

import numpy as np
import pytest

import rmtsym as rs
from rmtsym.models.robust import equivalent
from rmtsym.models.robust.symbols import C, n, p

K = rs.RobustKernel
T, W = rs.diagonal("tau", n, "uniform(0, 1)"), rs.gaussian_matrix("W", p, n)
D, ROOT = T.apply(equivalent._weight), rs.sqrt(C)


@pytest.fixture
def define(monkeypatch):
    def forget():
        for name, module in list(sys.modules.items()):
            for value in vars(module).values() if name.startswith("rmtsym.models.robust") else ():
                if hasattr(value, "cache_clear") and value.__module__.startswith("rmtsym.models.robust"):
                    value.cache_clear()

    def change(definition):
        monkeypatch.setattr(equivalent, "weighted_data", definition)
        forget()

    yield change
    forget()


def outputs(texture, direct, size=1, textures=(0.5, 3)):
    """With means `size` times as long. Thresholds are in units of that."""
    model, strength = K("2/(1+t)", texture, "1/4"), 9 * size**2
    general, own = K("2/(1+t)", texture, "1/4", [1, 3], [1, 1]), K(direct, texture, "1/4")
    found = {
        "gamma": model.gamma(),
        "support": model.support(),
        "density": model.density([1.0, 2.0]),
        "weights": model.weights(textures),
        "entry law": model.entry_law(strength, textures),
        "proved threshold": float(model.threshold(8, certify=True)) / size**2,
        "proved support": [float(end) for end in model.support(8, certify=True)[-1]],
        "classes": model.classes(size * 6 * np.eye(3), [1, 1, 2]).spikes,
        "direct support": own.support(),
    }
    for name, each in {"plain": model, "general": general, "direct": own}.items():
        found |= {(name, "edge"): each.edge(), (name, "threshold"): each.threshold() / size**2}
        for quantity in ("spike", "alignment", "snr", "error"):
            found[name, quantity] = [getattr(each, quantity)(strength), *getattr(each, quantity)([3 * strength])]
    return {name: np.array(value, dtype=float) for name, value in found.items()}


@pytest.mark.parametrize(
    ("definition", "same"),
    [
        (lambda M: (M + 2 * ROOT * W * rs.sqrt(T)) * rs.sqrt(D), ("atoms([2, 8])", "1/(1+tau/4)", 1, (2, 12))),
        (lambda M: (3 * M + ROOT * W * T) * rs.sqrt(D), ("atoms([1/4, 4])", "1/(1+sqrt(tau))", 3, (0.25, 9))),
    ],
    ids=["twice the noise", "thrice the means, and the texture squared"],
)
def test_every_output_follows(define, definition, same):
    expected = outputs(*same)
    define(definition)
    found = outputs("atoms([1/2, 2])", "1/(1+tau)")
    assert [name for name in found if not np.allclose(found[name], expected[name], rtol=1e-6, atol=0)] == []


def test_a_definition_that_the_model_does_not_cover_is_refused(define):
    define(lambda M: (M + ROOT * W * rs.sqrt(T)) * D)
    with pytest.raises(rs.NotComputable, match="a constant times the mean"):
        K("2/(1+t)", 1, "1/4").edge()
