"""A statistic as a function of forms, traces and determinants in white vectors and Wishart matrices."""

from collections import defaultdict
from functools import cache, reduce

import sympy as sp

from ...core.checks import is_random
from ...core.ensembles import Gram, RandomMatrix
from ...core.matrices import Ones
from ...core.samples import MatrixAverage, SampleMean, SamplePoint, Scatter
from ...core.scalars import Dot, LogDet, Tr
from ...core.variables import GaussianMatrix, gaussian
from ..algebra.coefficients import Coefficient
from ..algebra.lowering import HIGHEST_POWER, lower
from ..algebra.polynomial import Polynomial
from ..algebra.words import letter, transpose
from .factors import NoReduction
from .symbols import Terms, one_by_one
from .updates import Updates
from .whitening import WhiteSources, adjoint_word, is_centred, word_of


class Reading(Updates):
    def __init__(self, sources: WhiteSources, statistic: sp.Basic) -> None:
        super().__init__(sources)
        self._statistic = statistic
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
                return one_by_one(variance * self.scalars.square_norm(law.degrees))
            return one_by_one(self.scalar(Tr(mean)) + sp.sqrt(variance) * self.scalars.normal())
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
            terms = defaultdict[int, Terms](dict)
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
