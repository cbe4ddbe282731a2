"""Learning curves, phase transitions, and models of three or more classes."""

from functools import partial

import numpy as np

import rmtsym as rs

from . import Job, case, correlated
from .samples import gaussian_kernel, mixture
from .symbolic import checked

LOGISTIC = "log(1 + exp(-t))"


def uneven(p: int, count: int = 2) -> rs.Mixture:
    covariances = [np.linspace(1, 1 + a / 4, p) for a in range(count)]
    return rs.Mixture(2 * np.eye(count, p), covariances, [p + 10 * a for a in range(count)])


def readings(data: rs.Mixture, loss: str = LOGISTIC) -> object:
    found = rs.ConvexClassifier(loss, ridge=0.2).predict(data)
    return found.errors, found.training_loss, found.margins().cdf(0), found.steps


case("ConvexClassifier: errors, margins and steps, diagonal", "p", 200)(lambda p: partial(readings, uneven(p)))
case("the same, hinge, dense", "p", 50)(lambda p: partial(readings, mixture(p), "max(0, 1 - t)"))


@case("ConvexRegression: a learning curve of Huber's loss with a lasso", "points", 10)
def learning_curve(count: int) -> Job:
    teacher = rs.Teacher("linear", noise="student(4)", coefficients="atoms([0, 2], [0.8, 0.2])")
    estimator = rs.ConvexRegression("huber(t, 1)", lasso=0.3)
    return lambda: estimator.predict(teacher, ratio=np.geomspace(0.2, 3, count)).squared_error


case("sample_convex, logistic", "p", 100)(
    lambda p: partial(rs.sample_convex, rs.ConvexClassifier(LOGISTIC, 0.2), uneven(p), seed=0)
)
case("Derivation.check_convex, verified", "", 0)(
    lambda _: checked("check_convex", rs.ConvexClassifier(LOGISTIC, 0.2), rs.Teacher("sign", ratio="1/3"), "error")
)
case("separability, dense unequal covariances", "p", 50)(lambda p: partial(rs.separability, mixture(p)))
case("separability, a continuous texture", "p", 50)(
    lambda p: partial(rs.separability, uneven(p), texture="gamma(3, 1/3)")
)
case("separability of a teacher with a continuous texture, 15 digits", "", 0)(
    lambda _: partial(rs.separability, rs.Teacher("logistic", signal=3, texture="gamma(3, 1/3)"), digits=15)
)
case("recovery_threshold", "points", 100)(lambda count: partial(rs.recovery_threshold, np.linspace(0.01, 0.99, count)))


@case("is_separable and basis_pursuit", "p", 30)
def programs(p: int) -> Job:
    points = np.random.default_rng(0).standard_normal((2 * p, p))
    labels, sparse = np.resize([1, -1], 2 * p), np.arange(2 * p) < p // 5
    return lambda: (rs.is_separable(points, labels), rs.basis_pursuit(points.T, points.T @ sparse))


@case("RobustKernel with samples: alignment, deviations and detection", "n", 300)
def robust_samples(n: int) -> Job:
    def job() -> object:
        model = rs.RobustKernel("3/(2+t)", "gamma(2, 1/2)", "1/4", samples=n)
        return model.alignment(6), model.spike_sd(6), model.alignment_sd(6), model.detection_threshold(0.01)

    return job


@case("RobustKernel with shrinkage: threshold and scatter_error", "p", 30)
def shrunk(p: int) -> Job:
    def job() -> object:
        model = rs.RobustKernel("1/t", 1, 2, np.linspace(0.5, 1.5, p), shrinkage=0.7)
        return model.threshold(), model.scatter_error()

    return job


case("best_shrinkage", "digits", 3)(
    lambda digits: partial(rs.best_shrinkage, "3/(2+t)", "gamma(2, 1/2)", "3/2", 12, digits=digits)
)


@case("KernelClustering.law, 4 classes", "p", 100)
def k_means_errors(p: int) -> Job:
    return lambda: rs.KernelClustering("exp(-t/2)", rs.Mixture(4 * np.eye(4, p), sizes=[p] * 4)).law().errors


def confusions(p: int, count: int) -> Job:
    data = uneven(p, count)

    def job() -> object:
        laws = rs.LeastSquaresSVM().predict(data, "exp(-t/2)"), rs.RidgeLDA(data).law(0.5)
        return [(law.confusion, law.deviations, law.steps, law.latex()) for law in laws]

    return job


case("ScoreLaw of LS-SVM and ridge LDA, 4 classes", "p", 100)(lambda p: confusions(p, 4))
case("the same, p = 100", "classes beyond 2", 1)(lambda more: confusions(100, 2 + more))


@case("the three class_scores, k_means and confusion_matrix, 4 classes", "p", 30)
def class_scores(p: int) -> Job:
    rng = np.random.default_rng(0)
    data = rs.Mixture(3 * np.eye(4, p), [correlated(p)] * 4, [p] * 4)
    training, new, truth = data.training(rng), np.vstack(data.training(rng)), np.repeat([1, 2, 3, 4], p)

    def job() -> object:
        scores = [rs.lda_class_scores(training, new)]
        scores += [f(training, new, gaussian_kernel) for f in (rs.lssvm_class_scores, rs.semi_supervised_class_scores)]
        clusters = rs.confusion_matrix(rs.k_means(scores[0], 4), truth, clusters=True)
        return clusters, [rs.confusion_matrix(each, truth) for each in scores]

    return job
