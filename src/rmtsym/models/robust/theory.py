"""Spikes and eigenvectors of the robust kernel (Theorems 2 and 3), for C = I and for a general C."""

from functools import cache, cached_property

import sympy as sp

from ...core.mean import Mean, Named
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from . import symbols
from .bulk import Bulk, general_bulk, isotropic_bulk
from .equivalent import resolvents
from .leave_one_out import WeightTheory, weight_theory
from .symbols import E, algebra, b, l, m, one_mean, rho, tau, v, z


class Theory:
    """The model's symbols and its derived formulas. Each number that the model returns is one of these, evaluated.

    `x` is the eigenvalue at the `position` (m, or delta for a general C), and a spike lies where `F` is -1. There,
    sqrt(n) u_i tends in law to `entry`, with A**2 = `A2` and B**2 = `B2`, and the sign of u_i errs with probability
    `error`, a function of `kappa` = `snr`.
    """

    c, tau, gamma, l, m, delta, z = symbols.c, tau, symbols.gamma, l, m, symbols.delta, z
    v, b = v, b
    A, B, kappa = sp.symbols("A B kappa", positive=True)
    j, Z = sp.symbols("j_i xi_i", real=True)
    E = staticmethod(E)

    def __init__(self, bulk: Bulk) -> None:
        self.bulk, self.isotropic = bulk, bulk.position == m
        self.position, self.N, self.x, self.slope = bulk.position, bulk.N, bulk.x, bulk.slope
        self._steps = list(bulk.steps)
        self._derive_alignment(self._derive_spike())
        self._derive_entries()

    def _derive_spike(self) -> sp.Expr:
        """Set F, and return the numerator of the singular part of w' (K - z)^-1 w, for w = j/sqrt(n)."""
        # The weighted data are Z + mu a'. Expand their Gram matrix as Z'Z + U Lambda U', with U = (a, Z' mu).
        size = sp.Symbol("n", positive=True, integer=True)
        noise, mu, a = (sp.MatrixSymbol(*shape) for shape in (("Z", 2, size), ("mu", 2, 1), ("a", size, 1)))
        terms = sp.expand((noise.T + a * mu.T) * (noise + mu * a.T)).args
        columns, coupling = [(a,), (noise.T, mu)], sp.zeros(2)
        for row, column in ((0, 0), (0, 1), (1, 0), (1, 1)):
            ends = columns[row], tuple(factor.T for factor in reversed(columns[column]))
            for middle, size_of_middle in (((), 1), ((mu.T, mu), l)):
                coupling[row, column] += size_of_middle * sum(
                    term.args == (*ends[0], *middle, *ends[1]) for term in terms
                )

        # U' (Z'Z - z)^-1 U. Here Z (Z'Z - z)^-1 Z' = I + z (Z Z' - z)^-1.
        q, right = sp.Symbol("q"), self.bulk.right
        cross = resolvents().cross
        forms = sp.Matrix([[E(v * right), cross], [cross, l + z * q]])
        pencil = sp.eye(2) + coupling * forms
        determinant = algebra(sp.expand, pencil[0, 0] * pencil[1, 1] - pencil[0, 1] * pencil[1, 0])
        self.F = (determinant - 1).xreplace({q: self.bulk.q})
        self.h = Named("h", self.F / l)

        # Woodbury's identity, with w' (Z'Z - z)^-1 U = (overlap, 0).
        overlap = E(sp.sqrt(v) * right)
        corner = pencil[1, 1] * coupling[0, 0] - pencil[0, 1] * coupling[1, 0]
        numerator = algebra(sp.cancel, -(overlap**2) * corner).xreplace({q: self.bulk.q})

        formulas = [
            equation(sp.Symbol("Lambda"), sp.ImmutableMatrix(coupling)),
            equation(sp.Symbol("Gamma"), sp.ImmutableMatrix(forms)),
        ]
        self._assume(
            r"The means are independent of the noise, and the classes of the textures. So the forms between different "
            r"eigenvectors of the means' Gram matrix vanish in the limit, and each eigenvalue can be treated alone."
        )
        self._step(
            r"Take one eigenvalue $\ell$ of $D_n^{1/2} M^\top M D_n^{1/2}$, where $D_n$ holds the class proportions "
            r"$n_a/n$, with unit eigenvector $e$ and $\mu = M D_n^{1/2} e$. It adds $\mu a^\top$ to $Z$, where $a_i = "
            r"j_i \sqrt{v_i/n}$ and $j_i = e_a \sqrt{n/n_a}$ in class $a$. So $K = Z^\top Z + U \Lambda U^\top$ with "
            r"$U = (a, Z^\top \mu)$, and $U^\top (Z^\top Z - z)^{-1} U$ tends to $\Gamma$, where $q = \mu^\top R \mu$.",
            *formulas,
        )
        self._step(
            r"By the determinant lemma, a spike is a root of $\det(I + \Lambda \Gamma)$.",
            equation(determinant.xreplace({q: self.bulk.q}), sp.S.Zero),
            self.h.equation(),
        )
        self._assume(
            r"The function $h$ is negative and increasing along the branch. So there is a spike exactly when $\ell$ "
            r"exceeds the threshold, which is $-1/h$ at the edge. Otherwise the top eigenvalue stays at the edge, and "
            r"its alignment tends to 0."
        )
        return numerator

    def _derive_alignment(self, numerator: sp.Expr) -> None:
        if self.isotropic:
            F_slope = one_mean(self.F.diff(m), self.N) / self.slope
            shown = equation(sp.Symbol("Fprime"), F_slope)
        else:
            F_slope = Named("Fprime", self.bulk.along(self.F))
            shown = F_slope.equation()
        self.F_slope = F_slope
        # (K - z)^-1 has the pole -u u'/(z - x), so the alignment is minus a residue.
        residue = (-numerator / F_slope).xreplace({z: self.x} if self.isotropic else {})
        self.shape = -z * self.bulk.right * sp.sqrt(v)
        self.r = Named("r", residue * E(self.shape**2) / E(self.shape) ** 2)
        self.A2 = self.r / E(self.shape**2)
        self.alignment = self.A2 * E(self.shape) ** 2
        self._step(
            r"By Woodbury's identity, $\frac{1}{n} j^\top (K - z)^{-1} j$ has a simple pole at the spike, with "
            r"denominator $1 + F$, where $F = \ell h$. Its residue is minus the alignment $\zeta = \frac{1}{n} "
            r"(j^\top u)^2$ of the eigenvector $u$ with the classes. $F'$ is the derivative in $z$.",
            shown,
            self.r.equation(),
            equation(sp.Symbol("zeta"), self.alignment),
        )

    def _derive_entries(self) -> None:
        self.entry = self.shape * (self.A * self.j + self.B * sp.sqrt(tau) * self.Z)
        noise = E((self.entry.diff(self.Z) / self.B) ** 2).xreplace({tau * v / self.N**2: b / self.N**2})
        remainder = 1 - self.r
        if self.isotropic:
            # Written out, 1 - r is a single mean, with no difference of nearly equal numbers when the spike is large.
            written = (self.x * (1 - self.r.definition)).expand(deep=False)
            remainder = (
                one_mean(written.xreplace({part: part.definition for part in (self.x, self.slope)}), self.N) / self.x
            )
        self.B2 = remainder / noise
        self.snr = self.A2 / self.B2
        margin = self.entry.subs(self.Z, 0) / self.entry.diff(self.Z)
        margin = margin.subs({self.j: 1, self.A: sp.sqrt(self.kappa) * self.B})
        self.error = E(sp.erfc(margin / sp.sqrt(2)) / 2)
        self._assume(
            r"Central limit. Left out of the resolvent, a point's noise is independent of it, so given $\tau_i$ the "
            r"entry $u_i$ is its mean, which the residue gives, plus $\sqrt{\tau_i}$ times a standard normal $\xi_i$, "
            r"both scaled by the same factor.",
            equation(sp.sqrt(sp.Symbol("n")) * sp.Symbol("u_i"), self.entry),
        )
        self._step(
            r"The residue fixes $A$, and $|u| = 1$ fixes $B$.",
            equation(self.A**2, self.A2),
            equation(self.B**2, self.B2),
        )
        self._step(
            r"For two equal classes with opposite means, $j_i = \pm 1$, and the sign of $u_i$ errs with probability "
            r"$\varepsilon$, which depends on the weight only through $\kappa = A^2/B^2$.",
            equation(self.kappa, self.snr),
            equation(sp.Symbol("varepsilon"), self.error),
        )

    def _step(self, text: str, *formulas: sp.Basic) -> None:
        self._steps.append(Step("derived", Prose(text), formulas))

    def _assume(self, text: str, *formulas: sp.Basic) -> None:
        self._steps.append(Step("assumed", Prose(text), formulas))

    @property
    def weights(self) -> WeightTheory:
        """Theorem 1: g, psi, the equation for gamma and the estimator of tau."""
        return weight_theory()

    @cached_property
    def alignment_limit(self) -> sp.Expr:
        """The alignment of an infinitely strong spike, which does not depend on C."""
        return _far_from_the_edge(theory().alignment)

    @cached_property
    def snr_limit(self) -> sp.Expr:
        """kappa for a spike far from the edge, where the only noise that counts is that along the mean."""
        at_spike = -theory().F * theory().snr  # -F is 1 there
        return _far_from_the_edge(at_spike) / (1 if self.isotropic else Mean(rho, rho))

    @cached_property
    def spike_steps(self) -> Steps:
        """The steps that follow Theorem 1."""
        text = r"As $\ell$ grows, $m \to 0$. The alignment tends to"
        limit = Step("derived", Prose(text), [equation(sp.Symbol("zeta_infty"), self.alignment_limit)])
        return Steps([*self._steps, *[limit] * self.isotropic])

    @property
    def scatter_steps(self) -> Steps:
        """What a general C changes in those steps."""
        general = theory(isotropic=False)
        text = (
            r"The determinant lemma, the residue and the norm of $u$ then give the spike, the alignment $\zeta$ and "
            r"the entry law, under the same assumed steps as before. $F'$ is the derivative of $F = \ell h$ in $z$."
        )
        formulas = [
            equation(1 + general.F, sp.S.Zero),
            general.F_slope.equation(),
            general.r.equation(),
            equation(sp.Symbol("zeta"), general.alignment),
            equation(general.kappa, general.snr),
        ]
        return Steps([*general.bulk.steps[len(resolvents().steps) :], Step("derived", Prose(text), formulas)])

    @property
    def steps(self) -> Steps:
        return Steps([*self.weights.steps, *self.spike_steps])

    def __repr__(self) -> str:
        return repr(self.steps)


@cache
def theory(isotropic: bool = True) -> Theory:
    return Theory(isotropic_bulk() if isotropic else general_bulk())


def _far_from_the_edge(expr: sp.Expr) -> sp.Expr:
    """The limit of `expr` as m tends to 0. The means are continuous there, and the rest is rational in m."""
    N = theory().N
    while names := {part: part.definition for part in expr.atoms(Named) - {N, b, v}}:
        expr = expr.xreplace(names)
    return algebra(sp.cancel, expr.xreplace({N: N.definition.subs(m, 0)})).subs(m, 0)
