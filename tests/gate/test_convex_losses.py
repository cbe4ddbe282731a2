"""Random convex losses on random data, against the optimiser and against an equal objective written otherwise."""

from typing import NamedTuple

import numpy as np
from gate.outcomes import run_gate
from hypothesis import strategies as st

import rmtsym as rs

P, DRAWS = 80, 6
# Convex, and never rising in {}. A sum of such terms is a classifier's loss; a regression mirrors one of them.
TERMS = (
    "max(0, {a} - {x})",
    "max(0, {a} - {x})^2",
    "max(0, {a} - {x})^1.5",
    "log(1 + exp({a}*(1 - {x})))",
    "huber(max(0, 1 - {x}), {a})",
    "(sqrt({a} + {x}^2) - {x})",
    "max(0, 1 - {x}, {a} - 3*{x})",
)
NOISES = "normal(0, 1)", "student(5)", "uniform(-1, 2)", "atoms([-1, 0.5, 3], [0.4, 0.4, 0.2])"


class Case(NamedTuple):
    kind: str
    terms: tuple
    ridge: float
    lasso: float
    intercept: bool
    ratio: float
    texture: str
    seed: int

    def estimator(self, factor=1):
        signs = ("t", "(-t)") if self.kind == "linear" else ("t", "t")
        loss = " + ".join(term.format(a=a, x=x) for (term, a), x in zip(self.terms, signs, strict=True))
        kind = rs.ConvexRegression if self.kind == "linear" else rs.ConvexClassifier
        return kind(f"{factor}*({loss})", factor * self.ridge, factor * self.lasso, self.intercept)

    def data(self):
        rng = np.random.default_rng(self.seed)
        if self.kind == "mixture":
            count = rng.integers(2, 5)
            sizes = np.ceil(rng.dirichlet([8] * count) * P / self.ratio).astype(int).tolist()
            classes = rs.Mixture(rng.normal(size=(count, P)) * 0.13, rng.uniform(0.5, 2, (count, P)), sizes)
            return classes, {"labels": [1, -1, -1, 1][:count], "texture": self.texture}
        noise = 0 if self.kind == "logistic" else str(rng.choice(NOISES))
        shape = {"texture": self.texture, "covariance": str(rng.choice(["1", "atoms([1, 3])"]))}
        return rs.Teacher(self.kind, self.ratio, 3, float(rng.choice([0, 0.5])), noise=noise, **shape), {}


term = st.tuples(st.sampled_from(TERMS), st.sampled_from([0.5, 1, 2]))
cases = st.builds(
    Case,
    st.sampled_from(["mixture", "linear", "sign", "logistic"]),
    st.tuples(term, term),
    st.sampled_from([0.1, 0.5, 0.02]),
    st.sampled_from([0, 0.25]),
    st.booleans(),
    st.sampled_from([0.4, 0.2, 1.2]),
    st.sampled_from(["1", "atoms([0.5, 3], [0.8, 0.2])"]),
    st.integers(0, 999),
)


def check_convex(case):
    estimator, (data, options) = case.estimator(), case.data()
    found, scaled = estimator.predict(data, **options), case.estimator(4).predict(data, **options)
    fits = [rs.sample_convex(estimator, data, P, [case.seed, draw], **options) for draw in range(DRAWS)]
    for name in "squared_error" if case.kind == "linear" else "error", "training_loss", "norm2", "active":
        value, drawn = getattr(found, name), np.array([getattr(fit, name) for fit in fits])
        assert abs(getattr(scaled, name) / (4 if name == "training_loss" else 1) - value) <= 1e-9 * value, name
        # Five standard errors, and a bias of order 1/p.
        assert abs(drawn.mean() - value) < 5 * drawn.std(ddof=1) / DRAWS**0.5 + (3 * value + 0.1) / P, name


def test_convex_losses():
    run_gate(cases, check_convex, 12, 0.8)
