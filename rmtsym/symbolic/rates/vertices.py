"""The vectors at the ends of the edges of a graph. A vertex is the integer whose digits are kind, label and index."""

import sympy as sp

from ...core.classes import MEANS
from ...core.samples import Sample, SamplePoint

# The kinds: a FIXED vector; an OPEN end of a matrix or a vector; and four centred Gaussian vectors, which are the NEW
# point, a sample MEAN, a FREE point of an enclosing average, and a point that is AVERAGED over, also called an index.
# The label of a Gaussian vector is its class, plus UNLABELLED for the second sample of that class.
FIXED, OPEN, NEW, MEAN, FREE, AVERAGED = range(6)
# A scatter matrix sums over n - 1 independent points of its own, whose label is the sample's plus SCATTER.
SCATTER, UNLABELLED = 2, 4
# Added to the vertices of the second factor while a product is being formed.
SECOND = 1000
# The labels of the free points: those of the enclosing averages.
Scope = tuple[int, ...]


def vertex(kind: int, label: int = 0, index: int = 0) -> int:
    return 100 * kind + 10 * label + index


def kind(v: int) -> int:
    return v % SECOND // 100


def label(v: int) -> int:
    return v % 100 // 10


def class_of(group: int) -> int:
    return 2 - group % 2


def sample_of(group: int) -> int:
    return class_of(group) + UNLABELLED * (group > UNLABELLED)


# mu1 - mu2, the vector of ones, and a translation of both classes.
MU, ONES, SHIFT = (vertex(FIXED, 0, i) for i in range(3))
LEFT, RIGHT = (vertex(OPEN, 0, i) for i in range(2))


def label_of(sample: Sample) -> int:
    return MEANS.index(sample.population_mean) + 1 + UNLABELLED * sample.name.startswith("u")


def free_point(sample: Sample, position: int) -> SamplePoint:
    """The point of an enclosing average. Points in scope are distinct."""
    return SamplePoint(sample, sp.Integer(-1 - position))
