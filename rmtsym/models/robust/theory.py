"""Spikes and eigenvectors of the robust kernel (Theorems 2 and 3), for C = I and for a general C."""

from functools import cache, cached_property

import sympy as sp

from ...core.fields import Field
from ...core.matrices import vector
from ...core.mean import Mean
from ...core.named import Named
from ...core.scalars import dot
from ...core.types import Expression
from ...numeric.enclosure.signs import integrand
from ...symbolic.moments.expectations import expectation, variance
from . import symbols
from .bulk import Bulk, general_bulk, isotropic_bulk
from .equivalent import kernel_form, point_law
from .leave_one_out import WeightTheory, weight_theory
from .symbols import C, E, algebra, b, c, d, delta, l, m, mu, n, one_mean, p, point, q, rho, tau, v, y, z


class Theory:
    """The model's symbols and its derived formulas. Each number that the model returns is one of these, evaluated.

    `x` is the eigenvalue at the `position` (m, or delta for a general C), and a spike lies where `F` is -1. There,
    sqrt(n) u_i tends in law to `entry`, with A**2 = `A2` and B**2 = `B2`, and the sign of u_i errs with probability
    `error`, a function of `kappa` = `snr`. Only `entry`, `margin` and `error` depend on the field of the data.
    """

    c, tau, gamma, l, m, delta, z = c, tau, symbols.gamma, l, m, delta, z
    v, b, j = v, b, symbols.j
    A, B, kappa = sp.symbols("A B kappa", positive=True)
    Z = sp.Symbol("xi_i", real=True)
    is_shrunk = False
    E = staticmethod(E)

    def __init__(self, bulk: Bulk) -> None:
        self.bulk, self.isotropic = bulk, bulk.position == m
        self.position, self.N, self.x, self.slope = bulk.position, bulk.N, bulk.x, bulk.slope
        self._derive_entry()
        self._derive_alignment(self._derive_spike())
        self._derive_error()

    def _derive_entry(self) -> None:
        """Add one point to the data. Near a spike of the others, with the unit eigenvector omega, their resolvent is
        R + omega omega'/(spike - z), and (K - z)^-1 has u_i^2/(spike - z) on its diagonal."""
        weights, singular = weight_theory(), sp.Symbol("singular")  # (x' omega)^2/(n (spike - z))
        left_out = weights.limit.subs(symbols.gamma, delta / c) + singular / c
        along = dot(vector("x_i", p), vector("omega", p))
        self.near_spike = left_out.subs(singular, along**2 / (n * (sp.Symbol("lambda") - z)))
        through, plain = _push_through()
        # Column i of Y is sqrt(d_i/n) x_i, so entry i of Y' Q Y is c d_i times the point's quadratic form.
        self.diagonal = sp.factor(through * c * d * weights.with_own_term + plain)
        squared = sp.factor(self.diagonal.subs(y, left_out).diff(singular).subs(singular, 0) * z)
        above, below = sp.fraction(squared.subs(d, v).subs(tau * v, b))
        self.shape = sp.sqrt(above) / self.bulk.on_branch(sp.powdenest(sp.sqrt(below), force=True))

        # The point is Gaussian and independent of omega, so two moments give the law of x' omega.
        omega = vector("omega", p)
        self.projections = {self.A: point_law().mean * dot(mu, omega), self.B: sp.sqrt(dot(omega, C * omega))}
        letters = {dot(mu, omega): self.A, dot(omega, C * omega): self.B**2}
        mean, spread = (moment(dot(point, omega)).xreplace(letters) for moment in (expectation, variance))
        self.entry = self.shape * (mean + sp.sqrt(spread) * self.Z)

    def _derive_spike(self) -> sp.Expr:
        """Set F, and return the numerator of the singular part of j' (K - z)^-1 j/n."""
        form, reciprocal = kernel_form(), sp.Dummy()
        (denominator,) = {power.base for power in form.atoms(sp.Pow) if power.has(q)}
        self.F = self.bulk.on_branch(denominator - 1).xreplace({q: self.bulk.q})
        self.h = Named("h", self.F / l)
        numerator = form.xreplace({denominator: 1 / reciprocal}).diff(reciprocal)
        return self.bulk.on_branch(numerator).xreplace({q: self.bulk.q})

    def _derive_alignment(self, numerator: sp.Expr) -> None:
        if self.isotropic:
            self.F_slope = one_mean(self.F.diff(m), self.N) / self.slope
        else:
            self.F_slope = Named("Fprime", self.bulk.along(self.F))
        # (K - z)^-1 has the pole -u u'/(z - x), so the alignment is minus a residue.
        residue = (-numerator / self.F_slope).xreplace({z: self.x})
        self.r = Named("r", residue * E(self.shape**2) / E(self.shape) ** 2)
        self.A2 = self.r / E(self.shape**2)
        self.alignment = self.A2 * E(self.shape) ** 2

    def _derive_error(self) -> None:
        noise = E((self.entry.diff(self.Z) / self.B) ** 2).xreplace({tau * v / self.N**2: b / self.N**2})
        remainder = 1 - self.r
        if self.isotropic:
            # Written out, 1 - r is a single mean, with no difference of nearly equal numbers when the spike is large.
            written = (self.x * (1 - self.r.definition)).expand(deep=False)
            unnamed = written.xreplace({part: part.definition for part in (self.x, self.slope)})
            remainder = one_mean(unnamed, self.N) / self.x
        self.B2 = remainder / noise
        self.snr = self.A2 / self.B2
        self._derive_sign_rule("real")

    def _derive_sign_rule(self, field: Field) -> None:
        """Let the noise of the real `entry` be that of this field. The eigenvector has the phase that makes its mean
        real, so the sign of an entry is that of its real part."""
        real_part = self.entry.subs(self.Z, sp.re(standard_normal(field)))
        self.entry = self.entry.subs(self.Z, standard_normal(field))
        margin = real_part.subs(self.Z, 0) / real_part.diff(self.Z)
        self.margin = margin.subs({self.j: 1, self.A: sp.sqrt(self.kappa) * self.B})
        self.error = E(sp.erfc(self.margin / sp.sqrt(2)) / 2)

    def pointwise(self, expr: sp.Expr) -> sp.Expr:
        """The function of the texture whose mean is `expr`, with N written out."""
        return integrand(expr).xreplace({self.N: self.N.definition})

    @property
    def weights(self) -> WeightTheory:
        """Theorem 1: g, psi, the equation for gamma and the estimator of tau."""
        return weight_theory(self.is_shrunk)

    @cached_property
    def alignment_limit(self) -> Expression:
        """The alignment of an infinitely strong spike, which does not depend on C."""
        return _far_from_the_edge(theory().alignment)

    @cached_property
    def snr_limit(self) -> Expression:
        """kappa for a spike far from the edge, where the only noise that counts is that along the mean."""
        at_spike = -theory().F * theory().snr  # -F is 1 there
        return _far_from_the_edge(at_spike) / (1 if self.isotropic else Mean(rho, rho))


def standard_normal(field: Field) -> sp.Expr:
    """In real standard normals. A circular one has two independent parts of equal variance, and E|.|^2 = 1."""
    parts = Theory.Z if field == "real" else Theory.Z + sp.I * sp.Symbol("eta_i", real=True)
    return parts / sp.sqrt(sum(abs(parts.diff(normal)) ** 2 for normal in parts.free_symbols))


@cache
def real_parts(field: Field) -> int:
    """How many real normals share the variance of one number. A sign meets the noise of just one, so it errs as it
    would for real data with this many times kappa."""
    return int(sp.re(standard_normal(field)).diff(Theory.Z) ** -2)


@cache
def theory(isotropic: bool = True) -> Theory:
    return Theory(isotropic_bulk() if isotropic else general_bulk())


def _push_through() -> tuple[sp.Expr, sp.Expr]:
    """The numbers for which (Y' Y - z)^-1 = through Y' Q Y + plain, where Q = (Y Y' - z)^-1."""
    through, plain = sp.Dummy(), sp.Dummy()
    Y, Yt, Q = sp.symbols("Y Yt Q", commutative=False)
    product = sp.expand((Yt * Y - z) * (through * Yt * Q * Y + plain))
    excess = sp.expand(product.subs(Y * Yt * Q, 1 + z * Q) - 1)
    solution = sp.solve([excess.coeff(Yt * Y), excess.subs(Yt * Y, 0)], [through, plain])
    return solution[through], solution[plain]


def _far_from_the_edge(expr: sp.Expr) -> sp.Expr:
    """The limit of `expr` as m tends to 0. The means are continuous there, and the rest is rational in m."""
    N = theory().N
    while names := {part: part.definition for part in expr.atoms(Named) - {N, b, v}}:
        expr = expr.xreplace(names)
    return algebra(sp.cancel, expr.xreplace({N: N.definition.subs(m, 0)})).subs(m, 0)
