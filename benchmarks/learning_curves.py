"""Convex estimators against GCMProject. Put a checkout of github.com/IdePHICS/GCMProject on PYTHONPATH to time it."""

import importlib
import importlib.util
from collections.abc import Iterator

import numpy as np
from harness import Row, seconds

import rmtsym as rs

LOGISTIC, HINGE = "log(1 + exp(-t))", "max(0, 1 - t)"
SUMMED_RIDGE = 0.1  # the peer sums the loss, so our ridge is this times p/n


def ours(samples: np.ndarray, digits: int | None = None) -> np.ndarray:
    """The error of logistic regression on a sign teacher, at these values of n/p."""
    estimator = rs.ConvexClassifier(LOGISTIC, SUMMED_RIDGE / samples, intercept=False)
    return np.asarray(estimator.predict(rs.Teacher("sign", 1 / samples), digits=digits).error, float)


def theirs(samples: np.ndarray) -> np.ndarray:
    data, model, solver = (
        importlib.import_module(f"state_evolution.{name}")
        for name in ("data_models.custom", "models.logistic_regression", "algorithms.state_evolution")
    )
    identity, errors = data.CustomSpectra(rho=1, spec_Omega=np.ones(1), diagonal_term=np.ones(1), gamma=1), []
    for alpha in samples:
        problem = model.LogisticRegression(sample_complexity=alpha, regularisation=SUMMED_RIDGE, data_model=identity)
        iteration = solver.StateEvolution(tolerance=1e-7, model=problem)
        iteration.iterate()
        errors.append(iteration.test_error)
    return np.array(errors)


def against_peer(job: str, samples: np.ndarray, stride: int) -> Row:
    """The peer solves each point afresh, so it is timed on every `stride`-th and scaled."""
    some = samples[stride // 2 :: stride]
    truth, time = ours(some, 16), seconds(lambda: ours(samples), 10)
    accuracy = f"error {abs(ours(samples)[stride // 2 :: stride] - truth).max():.0e}"
    if importlib.util.find_spec("state_evolution") is None:
        return Row(job, time, "GCMProject is not installed", accuracy=accuracy)
    found: list[np.ndarray] = []
    peer = seconds(lambda: found.append(theirs(some)), 1) * stride
    return Row(job, time, "GCMProject", peer, f"{accuracy} against {abs(found[0] - truth).max():.0e}")


def rows() -> Iterator[Row]:
    yield against_peer("Logistic regression, sign teacher, n/p = 2", np.array([2.0]), 1)
    yield against_peer("The same, 50 ratios from 0.2 to 10", np.linspace(0.2, 10, 50), 10)
    rng = np.random.default_rng(0)
    means, factor = rng.normal(size=(10, 500)) / 15, rng.normal(size=(500, 500)) / 500**0.5
    two = rs.Mixture(means[:2], (1, np.linspace(0.5, 2, 500)), (300, 700))
    full = rs.Mixture(means[:2], (factor @ factor.T + np.eye(500), np.linspace(0.5, 2, 500)), (300, 700))
    ten = rs.Mixture(means, np.linspace(1, 2, 10), [100] * 10)
    svm, logistic = rs.ConvexClassifier(HINGE, 0.1), rs.ConvexClassifier(LOGISTIC, 0.1)
    huber, noisy = rs.ConvexRegression("huber(t, 1.345)"), rs.Teacher("linear", "1/4", noise="student(3)")
    both = rs.Teacher("linear", "1/4", noise="student(3)", texture="lognormal(0, 1)")
    jobs = {
        "SVM, two classes, p = 500": lambda: svm.predict(two).error,
        "The same, 30 digits": lambda: svm.predict(two, digits=30).error,
        "The same, covariances that do not commute": lambda: svm.predict(full).error,
        "Logistic regression, ten classes": lambda: logistic.predict(ten, [1, -1] * 5).error,
        "Logistic regression, lognormal texture": lambda: logistic.predict(two, texture="lognormal(0, 1)").error,
        "Sur-Candès bias": lambda: rs.ConvexClassifier(LOGISTIC).predict(rs.Teacher("logistic", 0.1, 5)).bias,
        "Huber regression, Student noise": lambda: huber.predict(noisy).squared_error,
        "The same, 30 digits ": lambda: huber.predict(noisy, digits=30).squared_error,
        "The same, with a lognormal texture": lambda: huber.predict(both).squared_error,
    }
    for name, job in jobs.items():
        yield Row(name, seconds(job, 2))
