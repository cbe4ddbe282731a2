"""rs.spectrum: the limiting law of the eigenvalues of a matrix expression."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ...core.checks import check, is_random, nodes
from ...core.errors import InputError, NotComputable
from ...core.floats import without_floats
from ...core.latex import latex
from ...core.laws import Continuous
from ...core.matrix_function import MatrixFunction
from ...core.parse import exact, shorten
from ...core.scalars import tr
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...core.types import Expression
from ...core.values import Blocks, resolve
from ...symbolic import one_matrix
from ...symbolic.dyson.concentration import Concentration
from ...symbolic.dyson.limit import Limit
from ...symbolic.dyson.sizes import finite_sizes
from ...symbolic.dyson.structure import Structure
from ...symbolic.dyson.system import System
from ...symbolic.dyson.thin import bulk
from ...symbolic.dyson.universality import check_coefficients
from ...symbolic.inverse_form import InverseForm, inverse_form
from ...symbolic.profiles.transform import ProfileTransform
from ...symbolic.rewrite.entrywise import Rewriting
from ..dyson.provisos import check_rewriting
from ..evaluate import check_laws
from .eigenvalues import spectral_measure
from .inverse_map import InverseMapSolver
from .maps import CompoundPoisson, Semicircular
from .push_forward import PushForward
from .spectrum import Solver, Spectrum


class Transform(Limit):
    """The limit of the normalised trace of a resolvent. Terms of finite rank are left out, however large they are."""

    def __init__(self, matrix: sp.MatrixExpr, z: sp.Symbol) -> None:
        system, resolvent = System(finite_sizes([matrix])), (matrix - z * sp.Identity(matrix.rows)).inv()
        check_coefficients(matrix, system.algebra.finite)
        source = tr(resolvent) / matrix.rows
        super().__init__(system, [source], [system.scalar(source)])
        Concentration([matrix], system.algebra.finite).check_bulk(matrix)

    @property
    def value(self) -> sp.Expr:
        return self.display.values[0]

    def headlines(self) -> list[tuple[sp.Basic, str, sp.Basic]]:
        return [(self.sources[0], "~", self.value)]


class StieltjesEquations:
    """The derived equations for the Stieltjes transform of `matrix`, before it has any values."""

    def __init__(self, matrix: sp.MatrixExpr) -> None:
        taken = {getattr(node, "name", None) for node in nodes(matrix)}
        self.matrix, self.z = matrix, sp.Symbol(next(name for name in ("z", "zeta", "z_0", "z_1") if name not in taken))
        self.rewriting = Rewriting([matrix])
        (plain,) = self.rewriting.plain
        rest = bulk(plain, finite_sizes([plain]) - {matrix.rows})
        self.bulk = rest if is_random(rest) else plain
        whole = matrix if self.rewriting.is_needed else self.bulk
        self.function = one_matrix.as_function(whole, Structure().has_real_spectrum)

    @cached_property
    def limit(self) -> Transform | ProfileTransform:
        return ProfileTransform(self.rewriting, self.z) if self.rewriting.has_profile else Transform(self.bulk, self.z)

    @cached_property
    def form(self) -> InverseForm | None:
        # The equation alone cannot tell a segment from an ellipse around it, which only the general solver notices.
        is_scalar = not self.rewriting.has_profile and Structure().has_real_spectrum(self.bulk)
        return inverse_form(self.limit, self.z) if is_scalar else None

    def steps(self) -> list[Step]:
        text = Prose("The Stieltjes transform of the limiting spectrum is")
        transform = Step("derived", text, [equation(sp.Symbol("m"), self.limit.value)])
        return [
            *self.rewriting.with_steps(self.limit.system_steps()),
            transform,
            *(self.form.steps() if self.form else []),
        ]

    def inverse_solver(self, source: Any, scalars: Mapping[sp.Symbol, sp.Expr]) -> InverseMapSolver:
        """`source` is the law, or the value of the matrix, over which the inverse map takes its means."""
        form = self.form
        assert form is not None
        parameter, scale, shift, share = sp.Tuple(form.parameter, form.scale, form.shift, form.share).xreplace(scalars)
        kind = CompoundPoisson if form.kind == "poisson" else Semicircular
        return InverseMapSolver(*spectral_measure(source), kind, parameter, scale, shift, share)


class MatrixSpectrum(Spectrum):
    """The limiting spectrum of an expression. Its equations need no values; its numbers do."""

    def __init__(self, derivation: StieltjesEquations, values: Mapping[Any, Any] | None) -> None:
        self._derivation, self._values, self._steps = derivation, values, derivation.steps
        self.matrix, self.z = derivation.matrix, derivation.z
        if values is not None:
            self._solver  # noqa: B018  (bad values are refused at once)

    def __reduce__(self) -> tuple[Any, ...]:
        return spectrum, (self.matrix, self._values)

    @property
    def equations(self) -> list[sp.Equality]:
        return self._derivation.limit.equations

    @property
    def definitions(self) -> list[sp.Equality]:
        return self._derivation.limit.definitions

    @property
    def value(self) -> Expression:
        """The Stieltjes transform at `z`, in the unknowns of the equations."""
        return self._derivation.limit.value

    @property
    def inverse_map(self) -> Expression:
        """z in a variable w, which is real and increases with z outside the support. A mean is over eigenvalues t."""
        if not (form := self._derivation.form):
            raise NotComputable("these equations cannot be solved for z: support() finds the edges from the values")
        return form.maps()[0].rhs

    @property
    def closed_form(self) -> list[sp.Equality]:
        """The density, its two edges and the mass of the atom, for a semicircle or a Marchenko-Pastur law."""
        if not (lines := self._derivation.form.closed_form() if self._derivation.form else []):
            raise NotComputable("the equation of this law is not quadratic: density() and support() give its numbers")
        return lines

    @property
    def solver(self) -> Solver:
        return self._solver

    @property
    def solved(self) -> StieltjesEquations:
        """The equations that the solver works on. For a function of one matrix, they are those of that matrix."""
        function = self._derivation.function
        return _derived(function.base) if function else self._derivation

    def at(self, values: Mapping[Any, Any]) -> "MatrixSpectrum":
        """The same law with these values added."""
        return type(self)(self._derivation, {**(self._values or {}), **values})

    def _evaluate(self, values: Mapping[Any, Any], digits: int | None) -> "MatrixSpectrum":
        if digits is not None:
            raise InputError("give digits to the method that you call, as in law.support(digits=30)")
        return self.at(values)

    @cached_property
    def _solver(self) -> Solver:  # type: ignore[override]
        from .general import GeneralSolver
        from .profiles import ProfileSolver

        values, form = self._values or {}, self._derivation.form
        used = set(nodes(self.matrix))
        given = resolve(self.matrix, values)
        check_laws([self.matrix], values)
        check_rewriting(rewriting := self._derivation.rewriting, values)
        if rewriting.has_profile:
            return ProfileSolver(rewriting, given)
        is_real = Structure(given).has_real_spectrum(self._derivation.bulk)
        if form and is_real and not isinstance(form.source, MatrixFunction):
            parts = sp.Tuple(form.parameter, form.scale, form.shift, form.share)
            scalars = {symbol: exact(given[symbol], str(symbol)) for symbol in sp.ordered(parts.free_symbols)}
            parameter, scale, *rest = parts.xreplace(scalars)
            if parameter.is_positive and scale.is_nonzero and all(part.is_finite for part in rest):
                source = given[form.source] if isinstance(form.source, sp.MatrixSymbol) else form.source
                return self._derivation.inverse_solver(source, scalars)
        compact = {key: _in_runs(value) for key, value in given.items() if key in used}
        laws = [*compact.values(), *self._derivation.limit.system.algebra.laws.values()]
        if not is_real and any(isinstance(law, Continuous) for law in laws):
            raise NotComputable(
                "with a continuous law, the expression must be Hermitian, or a positive matrix times a Hermitian one"
            )
        return GeneralSolver(self._derivation.limit, self.z, compact, is_real)

    @property
    def steps(self) -> Steps:
        return Steps(self._steps()) if self._values is None else super().steps

    def _rows(self) -> list[sp.Equality]:
        return [equation(sp.Symbol("m"), self.value), *self.equations, *self.definitions]

    def _text(self) -> str:
        return repr(self._derivation.limit)

    def latex(self) -> str:
        lines = [f"{latex(row.lhs)} &= {latex(row.rhs)}" for row in self._rows()]
        lines += [] if self._values is None else [super().latex().replace("=", "&=", 1)]
        return r"\begin{aligned}" + r" \\ ".join(lines) + r"\end{aligned}"

    def __repr__(self) -> str:
        return self._text() if self._values is None else f"{super().__repr__()}\n{self._text()}"


class FunctionSpectrum(MatrixSpectrum):
    """The limiting spectrum of a rational function of one matrix, which is the image of that matrix's."""

    def __init__(self, derivation: StieltjesEquations, values: Mapping[Any, Any] | None) -> None:
        assert derivation.function
        self._base, self._formula = _derived(derivation.function.base), derivation.function.formula
        super().__init__(derivation, values)
        self._steps = lambda: [*self._base.steps(), self._step()]

    @cached_property
    def _solver(self) -> Solver:  # type: ignore[override]
        given = resolve(self.matrix, self._values or {})
        symbols = sp.ordered(self._formula.free_symbols - {one_matrix.x})
        formula = self._formula.xreplace({symbol: exact(given[symbol], str(symbol)) for symbol in symbols})
        if formula.has(sp.I, sp.zoo, sp.nan):
            raise NotComputable(f"the eigenvalues are not real and finite: they are {formula} for x in a real spectrum")
        used = set(nodes(self._base.matrix))
        base = MatrixSpectrum(self._base, {key: value for key, value in given.items() if key in used})
        return PushForward(base._solver, formula, one_matrix.x)

    def _step(self) -> Step:
        text = Prose(
            r"That law is of $A$, and the matrix is $f(A)$. Its density at $y$ is the sum of $\rho(x)/|f'(x)|$ "
            r"over the real solutions of $f(x) = y$, where $\rho$ is the density for $A$."
        )
        return Step("derived", text, self._names())

    def _names(self) -> list[sp.Equality]:
        x = sp.Symbol("x")
        formula = self._formula.xreplace({one_matrix.x: x})
        return [equation(sp.Symbol("A"), self._base.matrix), equation(sp.Function("f")(x), formula)]

    def _rows(self) -> list[sp.Equality]:
        limit = self._base.limit
        return [*self._names(), equation(sp.Symbol("m_A"), limit.value), *limit.equations, *limit.definitions]

    def _text(self) -> str:
        names = " and ".join(f"{row.lhs} = {row.rhs}" for row in self._names())
        return f"The law of f(A), with {names}. For A:\n{self._base.limit!r}"


def spectrum(matrix: object, values: Mapping[Any, Any] | None = None) -> MatrixSpectrum:
    """The limiting law of the eigenvalues of a square matrix expression, which must be real.

    `values` are as for `evaluate`: sizes, scalars, and fixed matrices as arrays, diagonals, `Blocks` or spectral laws.
    """
    expr = without_floats(check(matrix))
    if not expr.is_Matrix or expr.rows != expr.cols:
        raise InputError(f"spectrum needs a square matrix expression; got {shorten(expr)}")
    derivation = _derived(expr)
    # What has no equivalent is refused at once.
    _derived(derivation.function.base if derivation.function else expr).limit  # noqa: B018
    return (FunctionSpectrum if derivation.function else MatrixSpectrum)(derivation, values)


_derived = lru_cache(maxsize=64)(StieltjesEquations)


def _in_runs(value: Any) -> Any:
    """A diagonal whose entries repeat, as blocks: each is then worked on once."""
    if not isinstance(value, np.ndarray) or value.ndim != 1:
        return value
    starts = np.flatnonzero(np.append(True, value[1:] != value[:-1]))
    return Blocks(value[starts], np.diff(starts, append=len(value)).tolist()) if 2 * len(starts) < len(value) else value
