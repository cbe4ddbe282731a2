"""What a statistic sees of white Wishart matrices, through the independent entries of Bartlett's factor."""

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import sympy as sp

from .factors import INDEX, NoReduction, Scalars
from .whitening import Pool, degrees_of


class Seen(NamedTuple):
    """The corner of a `power` of the pool on the first axes, or its "trace" or "det"."""

    pool: Pool
    power: int | str


def realised(scalars: Scalars, seen: set[Seen], size: sp.Expr, axes: int) -> dict[Seen, sp.Expr | sp.Matrix]:
    """Their joint law. A pool that is neither inverted nor under a determinant is the sum of its parts."""
    whole = {each.pool for each in seen if each.power not in (1, "trace")}
    pieces = {each: _pieces(each.pool, whole) if each.power in (1, "trace") else [each.pool] for each in seen}
    needed = {Seen(pool, each.power) for each, pools in pieces.items() for pool in pools}
    scalars.positive.update(degrees_of(pool) - size + 1 for pool in whole)
    found: dict[Seen, sp.Expr | sp.Matrix] = {}
    for group in linked({each.pool for each in needed}):
        powers = {each.power for each in needed if each.pool in group}
        if len(group) == 1:
            own = _one(scalars, degrees_of(group[0]), powers, size, axes)
            found |= {Seen(group[0], power): value for power, value in own.items()}
        elif powers == {"det"}:
            found |= {Seen(pool, "det"): value for pool, value in nested(scalars, group, size).items()}
        elif powers == {-1} and axes == 1 and all(b < a for a, b in combinations(group, 2)):
            # Each further part adds its own chi-square to the Schur complement.
            total, spent = sp.S.Zero, size - 1
            for pool in reversed(group):
                total, spent = total + scalars.square_norm(degrees_of(pool) - spent), degrees_of(pool)
                found[Seen(pool, -1)] = sp.Matrix([1 / total])
        else:
            raise _entangled(group)
    return {
        each: sum((found[Seen(pool, each.power)] for pool in pools[1:]), found[Seen(pools[0], each.power)])
        for each, pools in pieces.items()
    }


def _pieces(pool: Pool, whole: set[Pool]) -> list[Pool]:
    inside = max((other for other in whole if other <= pool), key=len, default=frozenset())
    return [inside] * bool(inside) + [frozenset([part]) for part in sorted(pool - inside, key=str)]


def linked(pools: set[Pool]) -> list[list[Pool]]:
    """Groups that share no part, each from its greatest pool down."""
    groups: list[list[Pool]] = []
    for pool in sorted(pools, key=_order):
        near, groups = sp.sift(groups, lambda group, pool=pool: any(pool & other for other in group), binary=True)
        groups.append(sorted([pool, *(other for group in near for other in group)], key=_order))
    return groups


def _order(pool: Pool) -> tuple[int, list[str]]:
    return -len(pool), sorted(map(str, pool))


def _entangled(group: list[Pool]) -> Exception:
    names = " and ".join(" + ".join(sorted(map(str, pool))) for pool in group)
    return NoReduction(f"it depends on the joint eigenvalues of {names}, beyond their determinants")


def _one(
    scalars: Scalars, n: sp.Expr, powers: set[int | str], p: sp.Expr, k: int
) -> Mapping[int | str, sp.Expr | sp.Matrix]:
    def gram(factor: sp.Matrix) -> sp.Matrix:
        return factor * scalars.conjugate(factor.T)

    if "trace" in powers and powers <= {"trace", "det"}:
        # W/tr W is independent of tr W. By Gauss's multiplication formula, its determinant is a product of Betas.
        total, beta = scalars.square_norm(n * p), scalars.beta
        shares = scalars.add("beta", beta * (n - INDEX), (beta + 2 / p) * INDEX, count=p - 1)
        return {"trace": total, "det": (total / p) ** p * shares}
    if powers == {"det"}:
        return {"det": scalars.determinant(n, p)}
    if powers <= {1, "det"}:
        lower = _lower_factor(scalars, n, k)
        rest = _rest(scalars, n - k, p - k) if "det" in powers else 1
        return {1: gram(lower), "det": sp.prod(lower.diagonal()) ** 2 * rest}
    if not (powers <= {1, -1, "det"} or (k == 1 and powers <= {1, -1, -2})):
        raise NoReduction("it depends on the eigenvalues of a Wishart matrix, as the trace or a form of a power does")
    # With W = T T* and T upper triangular, the corner of the inverse needs the corner of T alone.
    upper = sp.Matrix(k, k, lambda i, j: scalars.normal() if i < j else 0)
    upper += sp.diag(*(sp.sqrt(scalars.square_norm(n - p + i + 1)) for i in range(k)))
    inverse = upper.upper_triangular_solve(sp.eye(k))
    found: dict[int | str, sp.Expr | sp.Matrix] = {-1: gram(scalars.conjugate(inverse.T))}
    if powers & {1, -2}:
        beside = gram(_lower_factor(scalars, p - k, k))
        found[1] = gram(upper) + beside
        if -2 in powers:
            found[-2] = found[-1] ** 2 * (1 + beside[0] / scalars.square_norm(n - p + 2))
    if "det" in powers:
        found["det"] = sp.prod(upper.diagonal()) ** 2 * _rest(scalars, n, p - k)
    return found


def _rest(scalars: Scalars, degrees: sp.Expr, size: sp.Expr) -> sp.Expr:
    return sp.S.One if scalars.is_spent(size) else scalars.determinant(degrees, size)


def _lower_factor(scalars: Scalars, degrees: sp.Expr, size: int) -> sp.Matrix:
    factor = sp.zeros(size)
    for j in range(size):
        if scalars.is_spent(degrees - j):
            break
        factor[j:, j] = [sp.sqrt(scalars.square_norm(degrees - j)), *(scalars.normal() for _ in range(size - j - 1))]
    return factor


def nested(scalars: Scalars, group: list[Pool], size: sp.Expr) -> dict[Pool, sp.Expr]:
    """The determinants of pools that are nested or disjoint. The shares of the parts of a sum are independent of it."""
    if any(a & b and not b < a for a, b in combinations(group, 2)):
        raise _entangled(group)
    beta, found = scalars.beta, {group[0]: scalars.determinant(degrees_of(group[0]), size)}
    for pool in group:
        inside = [other for other in group if other < pool]
        children = [child for child in inside if not any(child < other for other in inside)]
        left, value = pool, found[pool]
        for child in children:
            a, b = degrees_of(child), degrees_of(left - child)
            if child == left:
                found[child] = value
            elif child == children[-1]:
                found[child] = value * scalars.wilks(a, b, size)
            else:
                # The joint moments of det B and det(I - B), for a matrix Beta variable B, are those of these products.
                other = sp.Dummy("beta", positive=True)
                own = scalars.add("beta", beta * (a - INDEX + 1), beta * (b - INDEX + 1), count=size, complement=other)
                shared = scalars.add("beta", beta * (a + b - 2 * INDEX), beta * INDEX, count=size - 1)
                found[child], value, left = value * own * shared, value * other * shared, left - child
    return found


def blocks(scalars: Scalars, degrees: sp.Expr, sizes: list[sp.Expr], size: sp.Expr) -> tuple[list[sp.Expr], sp.Expr]:
    """The determinants of the first diagonal blocks, and of the whole.

    The Schur complement of the earlier blocks in the next one has lost as many degrees as they have rows.
    """
    found = [scalars.determinant(degrees, rows) for rows in sizes]
    whole, done = found[0], sizes[0]
    for block, rows in zip(found[1:], sizes[1:], strict=True):
        whole, done = whole * block * scalars.wilks(degrees - done, done, rows), done + rows
    return found, whole * _rest(scalars, degrees - done, size - done)
