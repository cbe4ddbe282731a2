"""What makes a sign change a proof, established from the derived formulas themselves. If they change so that one of
these facts no longer follows, nothing is certified."""

from functools import cache

import sympy as sp

from ....core.mean import Mean
from ....core.named import Named, unfold
from ....numeric.enclosure.signs import establish, integrand
from ..equivalent import point_law
from ..leave_one_out import weight_theory
from ..symbols import b, c, gamma, l, m, psi_of, s, sigma, tau, u, v, varrho, y
from ..theory import Theory

phi = sp.Symbol("phi", positive=True)
phi_of_texture = Named("phi", sp.Function("phi")(tau))


@cache
def in_phi() -> tuple[sp.Expr, sp.Expr]:
    """Theorem 1 in terms of phi = s u(s): a residual that vanishes when y = g(s), and psi.

    If phi does not decrease, the residual rises with s. It falls as y grows, so s and psi grow with the texture.
    """
    theory, through_phi = weight_theory(), {u(s): phi / s}
    residual = sp.collect(sp.expand(y * (theory.relation.xreplace(through_phi) - 1)), y)
    psi = theory.psi.xreplace(through_phi)
    (at_root,) = sp.solve(residual, phi)
    establish("g increases", residual.diff(s))
    establish("g increases", residual.diff(phi))
    establish("g increases", -residual.diff(y).subs(phi, at_root))
    establish("g has a slope of at least 1", residual.diff(s) - 1, vanishes=True)
    establish("psi increases with phi", psi.diff(phi))
    return residual, psi


@cache
def balance(is_shrunk: bool) -> sp.Expr:
    """The equation for gamma as a mean of a function of phi, which stays finite where psi does not.

    With shrinkage it is that of C = I, and the lemmas of `in_phi` hold with (1 - varrho) c for c.
    """
    theory, kept = weight_theory(is_shrunk), 1 - varrho if is_shrunk else sp.S.One
    for name in ("relation", "psi"):
        scaled = getattr(weight_theory(), name).subs(c, kept * c)
        establish("shrinkage only scales the ratio in g", unfold(getattr(theory, name)) - scaled, vanishes=True)
    whole = unfold(theory.balance)
    whole = whole.xreplace(
        {mean: mean.integrand.subs(sigma, 1) for mean in whole.atoms(Mean) if mean.variable == sigma}
    )
    psi = in_phi()[1].subs(c, kept * c)
    in_terms_of_phi = sp.cancel(integrand(whole).xreplace({psi_of(tau * gamma): psi}))
    establish("the balance of the weights grows with gamma", in_terms_of_phi.diff(phi), [kept])
    establish("the identity's share grows with gamma", in_terms_of_phi.diff(gamma) - (1 - kept), vanishes=True)
    return Mean(in_terms_of_phi.subs(phi, phi_of_texture), tau)


@cache
def establish_branch(formulas: Theory) -> None:
    """The facts that hold between the pole and 0, where m < 0 < N."""
    pointwise = formulas.pointwise
    N, gain, h = formulas.N.definition, pointwise(formulas.bulk.gain), formulas.h.definition
    known = [-m, N, b, v]
    slope_of_h = pointwise(h.diff(m))
    establish("N falls as b grows", -N.xreplace({b: y}).diff(y), known)
    establish("N rises with m", N.diff(m), known)
    establish("N is at most 1", 1 - N, known)
    establish("the gain is positive", gain, known)
    establish("the gain falls as m grows", -pointwise(formulas.bulk.gain.diff(m)), known)
    establish("x' = (1 - gain)/m^2", pointwise(formulas.x.definition.diff(m)) - (1 - gain) / m**2, vanishes=True)
    establish("F is the strength times h", pointwise(formulas.F - l * h), vanishes=True)
    establish("h is negative", -pointwise(h), known)
    establish("h rises with m", slope_of_h, known)
    # The two bounds on h' that the proof joins next to the pole, for a mean of unit size.
    h, slope_of_h = h / point_law().mean ** 2, slope_of_h / point_law().mean ** 2
    establish("h' is at most v (2 + 2 c gain)", v * (2 + 2 * c * gain) - slope_of_h, known)
    establish("h' is the mean of v/N^2", slope_of_h - v / N**2, vanishes=True)
    establish("h/m is at least the mean of v", pointwise(h / m) - v, known)
