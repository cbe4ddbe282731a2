"""The generalised chi-square law against gx2. Each time includes building the law."""

import importlib.util
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import Row, seconds

import rmtsym as rs


def ours(terms: tuple, x: object, digits: int | None = None) -> object:
    return rs.GeneralisedChiSquare(*terms).sf(x, digits)


def theirs(terms: tuple, x: object) -> object:
    import gx2

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return gx2.cdf(x, *terms, 0, 0, side="upper")


def compare(job: str, terms: tuple, x: object) -> Row:
    truth = ours(terms, np.max(x), 20)

    def error(method: object) -> str:
        return f"{float(abs(np.ravel(method(terms, x))[-1] / truth - 1)):.0e}"

    time = seconds(partial(ours, terms, x), 9)
    if importlib.util.find_spec("gx2") is None:
        return Row(job, time, "gx2 is not installed", accuracy=f"relative error {error(ours)}")
    accuracy = f"relative error {error(ours)}; gx2 {error(theirs)}"
    return Row(job, time, "gx2", seconds(partial(theirs, terms, x)), accuracy)


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for count in (3, 50, 500, 5000):
        for kind, signs in (("positive", 1), ("mixed", (-1) ** np.arange(count))):
            terms = rng.uniform(0.2, 2, count) * signs, np.ones(count), rng.uniform(0, 1, count)
            law = rs.GeneralisedChiSquare(*terms)
            yield compare(f"{count} {kind} terms, tail 0.1", terms, law.isf(0.1))
            yield compare(f"{count} {kind} terms, tail 1e-100", terms, law.isf(1e-100))
            yield compare(f"{count} {kind} terms, 100 points", terms, np.linspace(law.ppf(0.01), law.isf(1e-3), 100))
        if count <= 500:
            yield Row(f"{count} mixed terms, 50 digits", seconds(partial(ours, terms, law.isf(0.1), 50), 1))
