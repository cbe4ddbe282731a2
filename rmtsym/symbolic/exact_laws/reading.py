"""A statistic as a function of forms, traces and determinants in white vectors and Wishart matrices.

Updates of small rank come out of inverses by Woodbury's identity, and out of determinants by Sylvester's.
"""

from collections import defaultdict
from fractions import Fraction
from functools import cache, reduce
from operator import mul

import sympy as sp

from ...core.checks import is_random
from ...core.ensembles import Gram, RandomMatrix
from ...core.fields import conjugate, is_complex
from ...core.matrices import Ones, is_positive
from ...core.reality import is_nonnegative, is_real
from ...core.samples import MatrixAverage, SampleMean, SamplePoint, Scatter
from ...core.scalars import Dot, LogDet, Tr, product
from ...core.variables import GaussianMatrix, gaussian
from ..algebra.atoms import Atom, Monomial
from ..algebra.coefficients import Coefficient
from ..algebra.lowering import HIGHEST_POWER, lower
from ..algebra.polynomial import Polynomial, peel
from ..algebra.words import Word, invert, letter, transpose
from .factors import NoReduction
from .tidying import tidy
from .whitening import WhiteSources, adjoint_word, cancelled, is_centred, word_of

_MOST_TERMS = 200
_MOST_OUTER_PRODUCTS = 6


class Reading:
    """`traces` and `determinants` give the random word that each symbol stands for. A form is a trace too."""

    def __init__(self, sources: WhiteSources, statistic: sp.Basic) -> None:
        self.sources, self.scalars, self._statistic = sources, sources.scalars, statistic
        self.traces: dict[sp.Symbol, Word] = {}
        self.determinants: dict[sp.Symbol, Word] = {}
        self._symbols: dict[object, sp.Expr] = {}
        # What a product of two neighbours is, as Z Z' is a Wishart matrix.
        self._pairs: dict[Word, Polynomial] = {}
        self._readings: dict[sp.Basic, object] = {}
        self._points: dict[SamplePoint, Polynomial] = {}
        self._source = cache(self._white)

    def scalar(self, expr: sp.Expr) -> sp.Expr:
        if isinstance(expr, Tr | sp.Trace):
            return self.trace(self.matrix(expr.arg))
        if isinstance(expr, Dot):
            return self.trace(self._times(self.matrix(expr.left).T, self.matrix(expr.right)))
        if isinstance(expr, LogDet | sp.Determinant):
            found = self.determinant(self.matrix(expr.args[0]))
            return sp.log(found) if isinstance(expr, LogDet) else found
        if not expr.has(sp.MatrixExpr):
            return expr
        if isinstance(expr, sp.Abs | sp.re | sp.im | sp.conjugate) and self.scalars.beta == 2:
            inner = self.scalar(expr.args[0])
            mirror = self.scalars.conjugate(inner)
            forms = {sp.re: (inner + mirror) / 2, sp.im: (inner - mirror) / (2 * sp.I), sp.conjugate: mirror}
            return forms.get(expr.func, sp.sqrt(inner * mirror))
        is_formula = isinstance(expr, sp.Add | sp.Mul | sp.Pow | sp.Function)
        if is_formula and all(isinstance(arg, sp.Expr) and not arg.is_Matrix for arg in expr.args):
            return expr.func(*map(self.scalar, expr.args))
        if is_random(expr):
            raise NoReduction(f"{expr} is not made of rs.dot, rs.tr, rs.logdet and sp.det")
        return self._constant(expr)

    def matrix(self, expr: sp.MatrixExpr) -> Polynomial:
        if not is_random(expr):
            return self.plain(lower(expr))
        if isinstance(expr, sp.MatAdd):
            return self.sources.pooled(Polynomial.sum(map(self.matrix, expr.args)))
        if isinstance(expr, sp.MatMul):
            scale, factors = expr.as_coeff_matrices()
            return reduce(self._times, map(self.matrix, factors)) * Coefficient.of(self.scalar(scale))
        if isinstance(expr, sp.Transpose):
            return self.matrix(expr.arg).T
        if isinstance(expr, sp.Adjoint):
            return self.adjoint(self.matrix(expr.arg))
        if isinstance(expr, sp.MatPow) and expr.exp.is_Integer and 0 < abs(expr.exp) <= HIGHEST_POWER:
            base = self.matrix(expr.base)
            return reduce(self._times, [base if expr.exp > 0 else self.inverse(base)] * abs(int(expr.exp)))
        if isinstance(expr, MatrixAverage) and len(expr.points) == 1:
            return self._average(expr)
        if isinstance(expr, RandomMatrix):
            return self._points[expr] if isinstance(expr, SamplePoint) else self._source(expr)
        raise NoReduction(f"{expr} is not a sum, a product or an inverse of Gaussian and Wishart matrices")

    def _white(self, node: RandomMatrix) -> Polynomial:
        law, sources = node.ensemble, self.sources
        if isinstance(node, GaussianMatrix) and node.cols != 1:
            return self._data(node)
        mean = law.gaussians[0].mean
        if node.rows == 1:
            variance = self.scalar(Tr(law.gaussians[0].covariance)) / law.gaussians[0].averaged
            if isinstance(law, Gram):
                return _one_by_one(variance * self.scalars.square_norm(law.degrees))
            return _one_by_one(self.scalar(Tr(mean)) + sp.sqrt(variance) * self.scalars.normal())
        root = sources.root(law.gaussians[0].covariance)
        if isinstance(law, Gram):
            white = sources.wishart(str(node), law.degrees, root.size)
            return root.factor * white * self.adjoint(root.factor) * self.plain(root.scale)
        variance = self.trace(root.scale) / law.gaussians[0].averaged
        return root.factor * sources.vector(str(node), root.inverse * self.matrix(mean), variance)

    def _data(self, node: GaussianMatrix) -> Polynomial:
        """Z is seen through Z Z*, or Z* Z. By Cochran's theorem, centring takes one degree and leaves Z 1 apart."""
        if node.rows == 1:
            return self.sources.vector(str(node), Polynomial({}, (node.cols, 1)), sp.S.One).T
        for side, flipped in ((letter(node), False), (letter(node).T, True)):
            name, (rows, cols) = f"{node}'" if flipped else str(node), (side.rows, side.cols)
            [mirror], centred = adjoint_word((side,)), is_centred(side.node, self._statistic)
            gram = self.sources.wishart(f"Gram({name})", cols - int(centred), rows)
            images = {}
            if centred:
                total = self.sources.vector(f"sum({name})", Polynomial({}, (rows, 1)), cols)
                gram += total * self.adjoint(total) * Coefficient.of(1 / cols)
                images = {(side, letter(Ones(cols))): total, (letter(Ones(cols)).T, mirror): self.adjoint(total)}
            images[side, mirror] = gram
            self._pairs |= {transpose(pair): image.T for pair, image in images.items()} | images
        return word_of(letter(node))

    def _average(self, average: MatrixAverage) -> Polynomial:
        """A point is a centre plus a residual. The centre is the population mean if no more of the sample is seen."""
        [point], sample = average.points, average.sample
        root = self.sources.root(sample.population_covariance)
        residual = (letter(gaussian(f"residual({sample})", 0, sp.Identity(root.size), sample.field)),)
        ends = residual + adjoint_word(residual)
        is_alone = not self._statistic.has(SampleMean(sample), Scatter(sample))
        for about_truth in (True, False) if is_alone else (False,):
            centre = self.matrix(sample.population_mean if about_truth else SampleMean(sample))
            self._points[point] = centre + root.factor * word_of(*residual)
            known = len(self.traces)
            body = self.matrix(average.body)
            terms = defaultdict[int, dict[tuple[Monomial, Word], Coefficient]](dict)
            for key, value in body.terms.items():
                terms[sum(part.base.has(residual[0].base) for part in key[1])][key] = value
            if point.rows == 1 or max(terms, default=0) > 2 or len(self.traces) > known:
                raise NoReduction(f"{average} is not an average of outer products")
            if not (about_truth and terms[1]):
                break
        self._read_as(sample, about_truth)
        gram = self.sources.wishart(str(Scatter(sample)), sample.size - int(not about_truth), root.size)
        gram *= Coefficient.of(self.trace(root.scale) / sample.size)
        self._pairs |= {transpose(ends): gram.T, ends: gram}
        return Polynomial(terms[0], body.shape) + self._paired(Polynomial(terms[2], body.shape))

    def _read_as(self, source: sp.Basic, way: object) -> None:
        if self._readings.setdefault(source, way) != way:
            raise NoReduction(f"{source} enters through two Gram matrices that depend on each other")

    def _times(self, left: Polynomial, right: Polynomial) -> Polynomial:
        if len(left.terms) * len(right.terms) > _MOST_TERMS:
            raise NoReduction(f"a product of its matrices has more than {_MOST_TERMS} terms")
        return self.plain(self._paired(cancelled(left * right, self.sources.identities), only_data=True))

    def _paired(self, matrix: Polynomial, only_data: bool = False) -> Polynomial:
        parts = []
        for (atoms, word), value in matrix.terms.items():
            part = Polynomial({(atoms, word): value})
            for k in range(len(word) - 1):
                data = [each for each in word[k : k + 2] if each.base.has(GaussianMatrix) and each.power == 1]
                if word[k : k + 2] in self._pairs and (data or not only_data):
                    if data:
                        [source] = data[0].base.atoms(GaussianMatrix)
                        self._read_as(source, data[0].transposed == (data[0] is word[k]))
                    factors = [*map(word_of, word[:k]), self._pairs[word[k : k + 2]], *map(word_of, word[k + 2 :])]
                    part = self._paired(reduce(mul, factors) * Polynomial.scalar(value, atoms), only_data)
                    break
            parts.append(part)
        return Polynomial.sum(parts, matrix.shape)

    def adjoint(self, matrix: Polynomial) -> Polynomial:
        terms = {
            ((), adjoint_word(word)): Coefficient.of(self.scalars.conjugate(value.expr()))
            for (_, word), value in self.plain(matrix).terms.items()
        }
        return Polynomial(terms, matrix.T.shape)

    def plain(self, matrix: Polynomial) -> Polynomial:
        """With a symbol for each trace and form in its coefficients."""
        images = {atom: Polynomial.scalar(self._atom(atom)) for atom in matrix.atoms()}
        return matrix.replace({}, images) if images else matrix

    def trace(self, matrix: Polynomial) -> sp.Expr:
        return self.plain(matrix.trace()).expr()

    def is_zero(self, gap: Polynomial, beside: Polynomial) -> bool:
        """Whether a fixed matrix is 0, identically or at the values. There it is measured against the one `beside`."""
        scalars, square = self.scalars, tidy(self.trace(self.adjoint(gap) * gap))
        if square != 0 and scalars.numbers.is_rounding(*(scalars.meaning(each.expr()) for each in (gap, beside))):
            scalars.found[scalars.written(square)] = sp.S.Zero
            return True
        return bool(square == 0)

    def _atom(self, atom: Atom) -> sp.Expr:
        word = atom.word
        if not word:
            return self.scalar(atom.node)
        for turn in [word] if atom.is_form else [word[k:] + word[:k] for k in range(len(word))]:
            whole = Polynomial({((), turn): Coefficient.of(1)}, (turn[0].rows, turn[0].rows))
            if (shorter := self._paired(cancelled(whole, self.sources.identities), only_data=True)) != whole:
                return self.trace(shorter)
        if not atom.random:
            return self._constant(atom.node)
        self.sources.require_no_lift(atom.node)
        if atom not in self._symbols:
            mirror = adjoint_word(word)
            is_own = word in (mirror, transpose(mirror)) if self.scalars.beta == 1 else word == mirror
            symbol = self._symbols[atom] = sp.Dummy("form", real=is_own or None)
            self.traces[symbol] = word
            if not is_own:
                self.scalars.pair(symbol, self.trace(word_of(*mirror)))
        return self._symbols[atom]

    def _constant(self, node: sp.Expr) -> sp.Expr:
        if node not in self._symbols:
            self.sources.require_no_lift(node)
            positive = is_nonnegative(node) or (isinstance(node, sp.Determinant) and is_positive(node.arg))
            real = positive or not is_complex(node) or is_real(node)
            symbol = self.scalars.constant(node, **({"positive": True} if positive else {"real": True} if real else {}))
            self._symbols[node] = symbol
            if not real:
                self.scalars.pair(symbol, self.scalar(conjugate(node)))
        return self._symbols[node]

    def inverse(self, matrix: Polynomial) -> Polynomial:
        if matrix.shape == (1, 1):
            return _one_by_one(1 / self.trace(matrix))
        base, columns, rows = self._update(matrix)
        inverse = self.plain(base.inverse())
        if not columns:
            return inverse
        middle = self._capacitance(inverse, columns, rows)
        weights = middle.adjugate(method="berkowitz") / middle.det(method="berkowitz")
        return inverse - Polynomial.sum(
            self._times(self._times(inverse, column), self._times(row, inverse)) * Coefficient.of(weights[i, j])
            for i, column in enumerate(columns)
            for j, row in enumerate(rows)
        )

    def determinant(self, matrix: Polynomial) -> sp.Expr:
        if matrix.shape == (1, 1):
            return self.trace(matrix)
        assert matrix.shape
        base, columns, rows = self._update(matrix)
        found = self._capacitance(base.inverse(), columns, rows).det(method="berkowitz") if columns else sp.S.One
        if len(base.terms) > 1:
            return found * self._constant(sp.Determinant(base.expr()))
        scale, word = base.monomial_parts()
        before, middle, after = peel(word, lambda part: part.rows == part.cols)
        found *= self.trace(scale) ** matrix.shape[0] * (self._determinant(middle) if middle else 1)
        for part in before + after:
            found *= self._determinant((letter(part.base),)) ** sp.Rational(Fraction(part.power))
        return found

    def _determinant(self, word: Word) -> sp.Expr:
        node = sp.Determinant(product([part.node for part in word]))
        if not any(part.random for part in word):
            return self._constant(node)
        if node not in self._symbols:
            self.sources.require_no_lift(node)
            self._symbols[node] = sp.Dummy("det", positive=True)
            self.determinants[self._symbols[node]] = word
        return self._symbols[node]

    def _capacitance(self, inverse: Polynomial, columns: list[Polynomial], rows: list[Polynomial]) -> sp.Matrix:
        forms = [[self.trace(row * inverse * column) for column in columns] for row in rows]
        return sp.eye(len(rows)) + sp.Matrix(forms)

    def _update(self, matrix: Polynomial) -> tuple[Polynomial, list[Polynomial], list[Polynomial]]:
        """A fixed matrix or a single product, and the columns and rows whose outer products are added to it."""
        full, rows = {}, defaultdict[Word, list[Polynomial]](list)
        for (_, word), value in self._gathered(self.plain(matrix)).terms.items():
            if cut := next((k for k, part in enumerate(word[:-1], 1) if part.is_column), 0):
                rows[word[:cut]].append(word_of(*word[cut:]) * value)
            else:
                full[(), word] = value
        if not full or len(rows) > _MOST_OUTER_PRODUCTS:
            raise NoReduction(f"it inverts a sum of {len(rows)} outer products, or takes the determinant of one")
        base = self._factored(Polynomial(full, matrix.shape))
        return base, [word_of(*column) for column in rows], [Polynomial.sum(row) for row in rows.values()]

    def _gathered(self, matrix: Polynomial) -> Polynomial:
        """Cochran's theorem: a sum of m_jk v_j v_k* is a Wishart matrix if m is a projector that removes the means.

        So is the scatter between groups. The vectors are then `spent`, and may not be seen in any other way.
        """
        sources, outer = self.sources, defaultdict[tuple[Word, Word], dict[Word, sp.Expr]](dict)
        for (_, word), value in matrix.terms.items():
            for k, part in enumerate(word[:-1]):
                if part.base in sources.vectors and not part.transposed and word[k + 1].H.base in sources.vectors:
                    outer[word[:k], word[k + 2 :]][part, word[k + 1].H] = value.expr()
        for (before, after), entries in outer.items():
            ends = sorted({part for pair in entries for part in pair}, key=str)
            laws = [sources.vectors[part.base] for part in ends]
            weights = sp.Matrix([[entries.get((u, v), 0) for v in ends] for u in ends])
            if len(ends) < 3 or any(part.transposed for part in ends) or self._is_random(weights):
                continue
            scaled = (weights * sp.diag(*(law.variance for law in laws))).applyfunc(tidy)
            if (total := tidy(scaled.trace())) == 0 or (scale := tidy((scaled**2).trace() / total)) == 0:
                continue
            gaps = [*(scaled**2 - scale * scaled), *(weights - self.scalars.conjugate(weights.T))]
            means = (
                Polynomial.sum(law.mean * Coefficient.of(w) for law, w in zip(laws, row, strict=True))
                for row in weights.T.tolist()
            )
            if (rank := tidy(total / scale)) == 1 or any(map(tidy, gaps)):
                continue
            if all(self.scalars.vanishes(self.trace(self.adjoint(mean) * mean)) for mean in means):
                name = f"scatter({', '.join(map(str, ends))})"
                for part in ends:
                    self._read_as(part.base, (name, sp.ImmutableMatrix((weights / scale).applyfunc(tidy))))
                sources.spent.update(part.base for part in ends)
                gram = sources.wishart(name, rank, ends[0].rows) * Coefficient.of(scale)
                gram -= Polynomial.sum(word_of(u, v.H) * Coefficient.of(w) for (u, v), w in entries.items())
                matrix += reduce(mul, [*map(word_of, before), gram, *map(word_of, after)])
        return matrix

    def _is_random(self, expr: sp.Basic) -> bool:
        return bool(self.scalars.used([expr]) or expr.has(*self.traces, *self.determinants))

    def _factored(self, matrix: Polynomial) -> Polynomial:
        """A sum as one product, as I + H E^-1 is (E + H) E^-1."""
        matrix = self.sources.pooled(matrix)
        values = sp.Tuple(*(value.expr() for value in matrix.terms.values()))
        if len(matrix.terms) == 1 or not (any(part.random for part in matrix.letters()) or self._is_random(values)):
            return matrix
        for _, word in matrix.terms:
            for k in (k for k, part in enumerate(word) if part.random and part.power == -1):
                for end, is_left in ((word[: k + 1], True), (word[k:], False)):
                    if all(part.rows == part.cols for part in end):
                        other = word_of(*invert(end))
                        rest = self.sources.pooled(other * matrix if is_left else matrix * other)
                        if len(rest.terms) == 1:
                            return word_of(*end) * rest if is_left else rest * word_of(*end)
        shown = self.scalars.meaning(matrix.expr())
        raise NoReduction(f"after whitening, {shown} is not a sum of Wishart matrices with one covariance")


def _one_by_one(value: sp.Expr) -> Polynomial:
    return Polynomial(Polynomial.scalar(tidy(value)).terms, (sp.S.One, sp.S.One))
