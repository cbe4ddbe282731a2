"""Functions of sample variances as series in their relative errors, and the joint moments of those errors.

A sample with nu degrees of freedom has the variances d_i (1 + e_i), where d is the diagonal of its covariance. Two of
them follow Kibble's bivariate gamma law, which depends on their coordinates only through the squared correlation.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import product
from math import comb, factorial

import sympy as sp
from gmpy2 import mpq

from ...algebra.words import Word, join
from ..region import to_mpq
from ..scalars.polynomial import Poly

# A product of errors e, as the sorted labels of their samples.
Errors = tuple[int, ...]
# For each product of errors and each diagonal matrix, a coefficient.
Series = dict[tuple[Errors, Word], Poly]


def multiplied(first: Series, second: Series, degree: int) -> Series:
    """Up to a total `degree` in the errors."""
    total: Series = defaultdict(Poly)
    for ((ours, word), poly), ((theirs, other), factor) in product(first.items(), second.items()):
        if len(ours) + len(theirs) <= degree:
            total[tuple(sorted(ours + theirs)), join(word, other)].add(poly * factor)
    return {key: poly for key, poly in total.items() if poly}


def composed(coefficients: Iterable[mpq], small: Series, degree: int) -> Series:
    """The power series with these `coefficients`, at a series without a constant term."""
    total: Series = defaultdict(Poly)
    power: Series = {((), ()): Poly.number(1)}
    for coefficient in coefficients:
        for key, poly in power.items() if coefficient else ():
            total[key].add(poly, coefficient)
        power = multiplied(power, small, degree)
    return dict(total)


@cache
def joint_moment(first: Errors, second: Errors, order: int) -> dict[tuple[Errors, Errors], mpq]:
    """The mean of the `first` errors at one coordinate times the `second` at another, up to this `order` in 1/n.

    A key lists a sample once for each factor 1/nu, and then once for each factor of its squared correlation.
    """
    terms: dict[tuple[Errors, Errors], mpq] = {((), ()): mpq(1)}
    ours, theirs = Counter(first), Counter(second)
    for label in sorted({*first, *second}):
        terms = {
            (sizes + (label,) * j, links + (label,) * k): value * factor
            for (sizes, links), value in terms.items()
            for (j, k), factor in _central_moment(ours[label], theirs[label]).items()
            if len(sizes) + j <= order
        }
    return terms


@cache
def _central_moment(r: int, s: int) -> dict[tuple[int, int], mpq]:
    """E e_i^r e_j^s, as the coefficients of the powers of 1/nu and of the squared correlation."""
    ring, inverse, square = sp.ring("inverse square", sp.QQ)

    def rising(low: int, high: int) -> object:
        return ring.mul(*(1 + 2 * i * inverse for i in range(low, high)))

    total = ring.zero
    for a, b in product(range(r + 1), range(s + 1)):
        # The raw moment is a terminating hypergeometric series.
        links = (
            comb(a, k) * comb(b, k) * factorial(k) * (2 * inverse * square) ** k * rising(k, a)
            for k in range(min(a, b) + 1)
        )
        total += (-1) ** (r + s - a - b) * comb(r, a) * comb(s, b) * sum(links) * rising(0, b)
    return {powers: to_mpq(value) for powers, value in total.terms()}
