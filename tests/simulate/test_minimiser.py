"""The optimiser against scikit-learn and a linear program, and the claim that rests on it."""

import numpy as np
import pytest
from sklearn.linear_model import ElasticNet, LogisticRegression, QuantileRegressor
from sklearn.svm import SVC

import rmtsym as rs

CLASSES = rs.Mixture([np.full(20, 0.2), np.full(20, -0.1)], [1, 2], [20, 30])
TEACHER = rs.Teacher("linear", 0.4, offset=1, noise="student(1)")
PEERS = {
    "logistic": (rs.ConvexClassifier("log(1 + exp(-t))", 0.1), LogisticRegression(C=1 / 5, tol=1e-12)),
    "hinge": (rs.ConvexClassifier("max(0, 1 - t)", 0.1), SVC(C=1 / 5, kernel="linear", tol=1e-10)),
    "elastic net": (rs.ConvexRegression("t^2/2", 0.3, 0.3 * 20**0.5, True), ElasticNet(0.6, tol=1e-12)),
    "quantile": (
        rs.ConvexRegression("max(0.7*t, -0.3*t)", 0, 0.05 * 20**0.5, True),
        QuantileRegressor(quantile=0.7, alpha=0.05),
    ),
}


@pytest.mark.parametrize("name", PEERS)
def test_the_minimiser_is_that_of_scikit_learn(name):
    estimator, peer = PEERS[name]
    fit = rs.sample_convex(estimator, TEACHER if estimator.is_regression else CLASSES, 20, seed=1)
    peer.fit(fit.data, fit.targets)
    assert fit.weights == pytest.approx(peer.coef_.ravel(), abs=1e-5)
    assert fit.intercept == pytest.approx(np.ravel(peer.intercept_)[0], abs=1e-5)
    assert fit.active == np.mean(abs(peer.coef_) > 1e-12)


def test_separable_data_without_a_ridge_are_refused():
    with pytest.raises(rs.NotComputable, match="did not converge"):
        rs.sample_convex(rs.ConvexClassifier("log(1 + exp(-t))"), rs.Teacher("sign", 0.5), 5, seed=0)


def test_a_claim_tells_the_prediction_from_that_of_another_ridge(monkeypatch):
    def verdict():
        d, teacher = rs.Derivation("huber"), rs.Teacher("linear", 0.5, noise="uniform(-1, 1)")
        d.check_convex(rs.ConvexRegression("huber(t, 1)", 4), teacher, sizes=(8, 12, 16, 32), budget=40)
        return d.verify()[0].verdict

    assert verdict() == "confirmed"
    wrong = rs.ConvexRegression("huber(t, 1)", 0.5).predict
    monkeypatch.setattr(rs.ConvexRegression, "predict", lambda _, *given, **options: wrong(*given, **options))
    assert verdict() == "refuted"
