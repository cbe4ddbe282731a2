"""The forms, traces and determinants of a statistic, in the independent entries of Bartlett's factors."""

from itertools import combinations, product

import sympy as sp

from ..algebra.polynomial import peel
from ..algebra.words import Word, transpose
from .axes import cells, coordinates, decorrelated
from .factors import NoReduction
from .forms import Form, Vector, as_form, described, directions, inner, subspace_of
from .reading import Reading
from .tidying import tidy
from .whitening import Pool, adjoint_word, degrees_of, word_of
from .wisharts import Seen, blocks, linked, nested, realised

_Images = dict[sp.Expr, sp.Expr]


def in_factors(reading: Reading, exprs: list[sp.Expr]) -> list[sp.Expr]:
    pools = reading.sources.pools
    exprs = [tidy(expr) for expr in exprs]
    present = sp.Tuple(*exprs).free_symbols
    forms, scales, images = {}, {}, _Images()
    for symbol, word in list(reading.traces.items()):
        if symbol in present:
            scale, forms[symbol] = as_form(reading, word)
            scales[symbol] = scale * symbol
    exprs = [expr.xreplace(scales) for expr in exprs]
    determinants = {symbol: _block(reading, word) for symbol, word in reading.determinants.items() if symbol in present}
    if any(block.right for block in determinants.values()):
        return _jointly(exprs, _of_blocks(reading, forms | determinants))
    seen = {symbol: Seen(pools[block.middle[0].base], "det") for symbol, block in determinants.items()}
    for symbol, (_, middle, right) in forms.items():
        if right and subspace_of(reading, middle):
            seen[symbol] = Seen(pools[middle[0].base], "subspace")
        elif any(part.random for part in middle):
            if len({part.base for part in middle}) > 1 or not (right or (len(middle), middle[0].power) == (1, 1)):
                raise NoReduction(f"it depends on the eigenvalues of {described(reading, middle)}, after whitening")
            seen[symbol] = Seen(pools[middle[0].base], int(sum(part.power for part in middle)) if right else "trace")
    sizes = {min(each.pool, key=str).rows for each in seen.values()}
    sizes |= {form.right[0].rows for form in forms.values() if form.right}
    for size in sorted(sizes, key=str):
        here = {symbol: form for symbol, form in forms.items() if form.right and form.right[0].rows == size}
        matrices = {symbol: each for symbol, each in seen.items() if min(each.pool, key=str).rows == size}
        images |= _in_one_space(reading, exprs, here, matrices, size)
    if any(symbol not in images for symbol in forms):
        raise NoReduction("a trace of it depends on the eigenvalues of a fixed matrix")
    return _jointly(exprs, images)


def _jointly(exprs: list[sp.Expr], images: _Images) -> list[sp.Expr]:
    return [tidy(expr.xreplace(images)) for expr in exprs]


def _in_one_space(
    reading: Reading, exprs: list[sp.Expr], forms: dict[sp.Symbol, Form], seen: dict[sp.Symbol, Seen], size: sp.Expr
) -> _Images:
    scalars, one = reading.scalars, sp.S.One
    # The vectors beside an inverse take the first axes, where its corner is simplest.
    forms = dict(
        sorted(forms.items(), key=lambda item: not any(part.random and part.power < 0 for part in item[1].middle))
    )
    ends = dict.fromkeys(end for form in forms.values() for end in (form.left, form.right))
    # The products of its fixed vectors are forms too, as in the square norm of x - mu.
    pairs = product([end for end in ends if not end[0].random], repeat=2)
    fixed = {inner(reading, {u: one}, {v: one}): Form(u, (), v) for u, v in pairs}
    fixed = {symbol: form for symbol, form in fixed.items() if symbol in scalars.meanings}
    vectors = directions(reading, exprs, forms | fixed) if forms else {}
    images = {symbol: inner(reading, vectors.get(u, {}), vectors.get(v, {})) for symbol, (u, _, v) in fixed.items()}
    if any(each.power == "subspace" for each in seen.values()):
        return images | _in_subspace(reading, forms, seen, vectors)
    projectors = list(
        dict.fromkeys(form.middle for symbol, form in forms.items() if form.middle and symbol not in seen)
    )
    if projectors and (seen or any(word[0].rows != word[-1].cols for word in projectors)):
        raise NoReduction(
            f"after whitening, the fixed matrix {described(reading, projectors[0])} joins two random vectors"
        )
    images |= dict.fromkeys(forms, sp.S.Zero)
    for rank, projector, holders in cells(reading, projectors, size):
        columns = coordinates(reading, vectors, rank, projector)
        axes = max((column.rows for column in columns.values()), default=0)
        corners = realised(scalars, set(seen.values()), size, axes)
        images |= {symbol: corners[each] for symbol, each in seen.items() if symbol not in forms}
        for symbol, (left, middle, right) in forms.items():
            if left in columns and right in columns and axes and (symbol in seen or not middle or middle in holders):
                column = corners[seen[symbol]] * columns[right] if symbol in seen else columns[right]
                images[symbol] += scalars.conjugate(columns[left]).dot(column)
    return images


def _in_subspace(
    reading: Reading, forms: dict[sp.Symbol, Form], seen: dict[sp.Symbol, Seen], vectors: dict[Word, Vector]
) -> _Images:
    """x* W^-1 x is the same form outside the span of B, plus a part within it.

    Given the first, the Schur complements of x and W within the span are independent, and that of x has gained the
    first form in its variance.
    """
    scalars, (parts, _) = reading.scalars, decorrelated(reading, vectors)
    bases = {subspace_of(reading, form.middle) for form in forms.values()} - {()}
    is_plain = forms.keys() == seen.keys() and {each.power for each in seen.values()} <= {-1, "subspace"}
    if not (is_plain and len({each.pool for each in seen.values()}) == len(bases) == len(vectors) == len(parts) == 1):
        raise NoReduction("beside the part of x* W^-1 x in one subspace, it holds more than that form itself")
    [basis], [(_, mean, variance)], [end] = bases, parts, vectors
    n, p, q = degrees_of(next(iter(seen.values())).pool), basis[0].rows, basis[-1].cols
    column, row = word_of(*basis), word_of(*adjoint_word(basis))
    within = inner(reading, mean, mean, column * (row * column).inverse() * row)
    shifts = [
        0 if scalars.vanishes(square / variance, True) else scalars.constant(tidy(square), positive=True) / variance
        for square in (inner(reading, mean, mean) - within, within)
    ]
    scalars.positive.update((n - p + 1, p - q + 1))
    scalars.inverted.add(scalars.meaning((row * column).expr()))
    outside = sp.S.Zero
    if not scalars.is_spent(p - q):
        outside = scalars.square_norm(p - q, sp.S(shifts[0])) / scalars.square_norm(n - p + q + 1)
    inside = (1 + outside) * scalars.square_norm(q, tidy(shifts[1] / (1 + outside))) / scalars.square_norm(n - p + 1)
    values = {symbol: variance * (inside + (outside if seen[symbol].power == -1 else 0)) for symbol in forms}
    return {symbol: values[symbol] if form.left == form.right == end else sp.S.Zero for symbol, form in forms.items()}


def _block(reading: Reading, word: Word) -> Form:
    """The matrix under a determinant, as B* W B or B* W^-1 B. B is empty for the whole of W."""
    for side in (word, transpose(word)):
        left, middle, right = peel(side, lambda part: not part.random)
        is_wishart = len(middle) == 1 and middle[0].base in reading.sources.pools and not middle[0].transposed
        if is_wishart and adjoint_word(left) == right:
            return Form(right, middle, right)
    raise NoReduction(
        f"after whitening, {described(reading, word)} is not a block of a Wishart matrix or of its inverse"
    )


def _of_blocks(reading: Reading, forms: dict[sp.Symbol, Form]) -> _Images:
    """Determinants of blocks. A form in one fixed vector is a block of one row."""
    scalars, images = reading.scalars, {}
    by_pool: dict[Pool, dict[sp.Symbol, Form]] = {}
    for symbol, form in forms.items():
        is_block = form.left == form.right and not any(part.random for part in form.right)
        if not is_block or len(form.middle) != 1 or not form.middle[0].random or not (form.right or symbol.is_positive):
            raise NoReduction("it holds the determinant of a block beside a trace or a form")
        by_pool.setdefault(reading.sources.pools[form.middle[0].base], {})[symbol] = form
    for group in linked(set(by_pool)):
        members = {symbol: form for pool in group for symbol, form in by_pool[pool].items()}
        kinds = list(dict.fromkeys((form.right, form.middle[0].power) for form in members.values()))
        parts, size = [word for word, _ in kinds if word], min(group[0], key=str).rows
        ranks, degrees = [word[-1].cols for word in parts], degrees_of(group[0])
        scalars.positive.add(size - sp.Add(*ranks) + 1)
        if len(kinds) == 1 and kinds[0][1] == 1:
            rank = ranks[0] if ranks else size
            scalars.positive.update(degrees_of(pool) - rank + 1 for pool in group)
            found = {(pool, kinds[0][0]): value for pool, value in nested(scalars, group, rank).items()}
        elif len(group) == 1 and all(power == 1 for _, power in kinds):
            _require_orthogonal(reading, parts)
            scalars.positive.update(degrees - rank + 1 for rank in [*ranks, *[size] * (len(kinds) > len(parts))])
            values, whole = blocks(scalars, degrees, ranks, size)
            found = {(group[0], word): value for word, value in zip([*parts, ()], [*values, whole], strict=True)}
        elif len(group) == len(parts) == 1:
            # The block of the inverse is the inverse of the Schur complement of the rest.
            scalars.positive.add(degrees - size + 1)
            if (parts[0], 1) in kinds:
                raise NoReduction("it holds blocks of both a Wishart matrix and its inverse")
            schur = scalars.determinant(degrees - size + ranks[0], ranks[0])
            found = {
                (group[0], parts[0]): 1 / schur,
                (group[0], ()): schur * scalars.determinant(degrees, size - ranks[0]),
            }
        else:
            raise NoReduction("it holds different blocks of Wishart matrices that depend on each other")
        for symbol, (_, middle, word) in members.items():
            gram = reading.determinant(word_of(*adjoint_word(word)) * word_of(*word)) if word else 1
            images[symbol] = gram * found[reading.sources.pools[middle[0].base], word]
    return images


def _require_orthogonal(reading: Reading, words: list[Word]) -> None:
    for first, second in combinations(words, 2):
        cross = word_of(*adjoint_word(first)) * word_of(*second)
        if not reading.scalars.vanishes(reading.trace(cross * reading.adjoint(cross))):
            shown = reading.scalars.meaning(cross.expr())
            raise NoReduction(f"its blocks are correlated, as {shown} is not 0, and only the null law is covered")
