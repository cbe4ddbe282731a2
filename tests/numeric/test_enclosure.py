"""The model-free pieces of a proof: balls, tails, means, rational functions and the interval that users get."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp
from flint import acb, arb, ctx

import rmtsym as rs
from rmtsym.core.errors import InputError, NotComputable
from rmtsym.core.law_input import as_law
from rmtsym.core.parse import formula
from rmtsym.numeric.enclosure.balls import Balls, compiled, sign
from rmtsym.numeric.enclosure.interval import Unproved, proved
from rmtsym.numeric.enclosure.means import means
from rmtsym.numeric.enclosure.rational import PiecewiseRational
from rmtsym.numeric.enclosure.roots import analytic_root
from rmtsym.numeric.enclosure.signs import establish
from rmtsym.numeric.enclosure.support import Itself
from rmtsym.numeric.enclosure.tails import Tails

t = sp.Symbol("t", positive=True)
R = sp.Rational


@pytest.fixture
def balls():
    numbers = Balls(70)
    with numbers.active():
        yield numbers


def holds(ball, value, digits):
    """A finite ball of this relative accuracy that holds an exact value, or one known to 60 digits."""
    truth = arb(str(sp.N(value, 65))) * arb(1, 1e-60)
    return ball.is_finite() and ball.overlaps(truth) and ball.rad() < abs(truth) / arb(10) ** digits


@pytest.mark.parametrize(
    "expr", [sp.sqrt(t), sp.log(t), t ** R(1, 3), t**sp.pi, sp.Abs(t - 1), sp.Min(t, 1), 1 / (t + 2)]
)
def test_a_box_across_a_cut_a_corner_or_a_pole_is_not_finite(balls, expr):
    (value,) = compiled([expr], [t])(balls, acb(arb(-2, 0.1), arb(0, 0.1)))
    assert not value.is_finite()


def test_constants_are_enclosed_and_floats_are_refused(balls):
    value = sp.pi * sp.sqrt(2) + sp.exp(R(1, 3)) / 7 ** R(1, 5)
    assert holds(balls.convert(value), value, 59)
    assert sign(sp.sqrt(2) - R(14142135623730950488016887242096980785697, 10**40)) == -1
    assert sign((1 + sp.sqrt(2)) ** 2 - 3 - 2 * sp.sqrt(2)) == 0
    with pytest.raises(NotComputable, match="not known exactly"):
        balls.convert(sp.Float(0.1))


@pytest.mark.parametrize(
    ("law", "order", "lower", "upper"),
    [
        ("abs(student(3))", 0, 0.5, 2),
        ("2*student(3)**-2", -1, 0.125, 64),
        ("gamma(5/2, 3)", R(-1, 2), 0.25, 40),
        ("invgamma(3, 2)", -1, 0.0625, 3),
        ("lognormal(1, 2)**3", -1, 0.5, 100),
        ("pareto(3)**-2", R(-1, 2), 0.125, 0.75),
        ("uniform(0, 3)**(1/2)", -1, 0.5, 1.5),
        ("3*beta(5/2, 1/2)", -1, 0.5, 2.75),
    ],
)
@pytest.mark.parametrize("from_above", [False, True])
def test_tails_agree_with_the_density(balls, law, order, lower, upper, from_above):
    law = as_law(law)
    with mpmath.workdps(30):
        density = sp.lambdify(t, t**order * law.pdf(t), "mpmath")
        truth = mpmath.quad(density, [mpmath.mpf(x) for x in np.geomspace(lower, upper, 5)])
    mass = Tails(law, sp.S(order), balls).between(arb(lower), arb(upper), from_above)
    assert mass.rad() < 1e-50 and abs(mass - arb(mpmath.nstr(truth, 30))) < 1e-22


@pytest.mark.parametrize(("shape", "point"), [(1, 500), (R(1, 2), 300), (1000, 800), (1000, 1500), (10**6, 999_000)])
def test_far_tails_and_large_shapes_are_bounded(balls, shape, point):
    tails = Tails(as_law(f"gamma({shape}, 1)"), sp.S.Zero, balls)
    with mpmath.workdps(90):
        truth = arb(mpmath.nstr(mpmath.gammainc(float(shape), point, regularized=True), 85))
    mass = tails.between(arb(point), arb.pos_inf(), True)
    assert mass.is_finite() and mass.overlaps(truth) and mass < 2 * truth


class Bounded:
    """t/(1 + t) and min(t, 2)."""

    breaks = (arb(2),)

    def at(self, points):
        return [1 - 1 / (1 + points), np.array([point.min(arb(2)) for point in points])]

    def around(self, boxes):
        return [1 - 1 / (1 + boxes), np.array([box if box.real.mid() < 2 else acb(2) for box in boxes])]


@pytest.mark.parametrize(
    ("law", "integrand", "order", "truth"),
    [
        ("exponential(1)", lambda share, capped: capped, 0, 1 - sp.exp(-2)),
        ("abs(student(1))", lambda share, capped: share, 0, R(1, 2)),
        ("lognormal(0, 3)", lambda share, capped: share, 0, R(1, 2)),
        ("beta(1/2, 1/2)", lambda share, capped: capped**2, 0, R(3, 8)),
        (
            "sqrt(2)*uniform(1, 3)",
            lambda share, capped: capped,
            0,
            3 - 3 * sp.sqrt(2) / 4,
        ),
        ("pareto(11/10)**-1", lambda share, capped: 1 + 0 * share, -1, 11),
        ("gamma(1/10, 1)", lambda share, capped: 1 + 0 * share, 0, 1),
        ("atoms([0, 1, 3])", lambda share, capped: share * capped, 0, R(2, 3)),
    ],
)
def test_means_hold_the_exact_value(balls, law, integrand, order, truth):
    (mean,) = means(as_law(law), Bounded(), lambda *f: [integrand(*f)], [sp.S(order)], balls, 30)
    assert holds(mean, truth, 26)


@pytest.mark.parametrize("digits", [1, 3, 8, 30])
def test_a_coarse_mean_is_wide_but_still_right(balls, digits):
    # A branch point just off the support: a rule that ignored it would claim too much.
    program = compiled([sp.sqrt(t - R(999, 1000))], [t])
    (mean,) = means(as_law("uniform(1, 9)"), Itself(), lambda x: program(balls, x), [sp.S.Zero], balls, digits)
    assert holds(mean, (R(8001, 1000) ** R(3, 2) - R(1, 1000) ** R(3, 2)) / 12, digits - 2)


@pytest.mark.parametrize("law", ["abs(student(1))", "uniform(0, 1)"])
def test_a_divergent_mean_is_refused(law):
    numbers = Balls(10)
    with numbers.active(), pytest.raises(NotComputable):
        means(as_law(law), Itself(), lambda x: [x + 1 / x], [sp.S.Zero], numbers, 3)


def test_a_root_is_continued_only_away_from_its_branch_point(balls):
    squares = np.array([acb(arb(4, radius), arb(0, radius)) for radius in (0.25, 5)])
    near, far = analytic_root(lambda s: s * s - squares, lambda s: 2 * s, np.array([arb(2), arb(2)]))
    assert near.is_finite() and near.contains(acb(4.25, 0.25).sqrt()) and not far.is_finite()


def test_kinks_signs_and_limits_are_exact(balls):
    weight = PiecewiseRational(formula("min(1, max(2/t, 3/(1+t)), 5)", {"t": t}), t)
    assert [float(kink.enclose(balls)) for kink in weight.kinks] == [2]
    assert (weight.signs(), weight.signs(slope=True), weight.signs(power=1, slope=True)) == ({1}, {0, -1}, {1})
    assert (weight.limit(at_infinity=False), weight.limit(power=1, at_infinity=True)) == (1, 3)
    # A rise over a relative width of 1e-12, which no grid would meet.
    bump = PiecewiseRational(formula("2/(1+t) + 1e-33/((t-7)^2 + 1e-22)", {"t": t}), t)
    assert bump.signs(slope=True) == {1, -1}
    with pytest.raises(NotComputable, match="continuous"):
        PiecewiseRational(formula("min(2, max(1, 1/(1-t)))", {"t": t}), t)


def test_a_sign_that_is_not_evident_is_refused():
    m = sp.Symbol("m", real=True)
    establish("it holds", -m * t / (1 + m * t) ** 3, [-m, 1 + m * t])
    for false in (m * t / (1 + m * t), t - 1, sp.S.Zero):
        with pytest.raises(NotComputable, match="it holds"):
            establish("it holds", false, [-m, 1 + m * t])


def test_an_enclosure_is_rounded_outwards(balls):
    third = rs.Enclosure.of(arb(1) / 3, 5)
    assert (third.lower, third.upper, repr(third)) == (Decimal("0.33333"), Decimal("0.33334"), "[0.33333, 0.33334]")
    assert rs.Enclosure.of(-arb(2) / 3 / 10**40, 3).ends() == ["-6.67e-41", "-6.66e-41"]
    assert Fraction(1, 3) in third and "0.33334" in third and 0.3333401 not in third and math.inf not in third
    assert float(third) == 0.333335 and pickle.loads(pickle.dumps(third)) == third and "0.33334" in rs.latex(third)
    infinite = rs.Enclosure.exactly(math.inf)
    assert (
        infinite.ends() == ["inf", "inf"] and float(infinite) == math.inf and math.inf in infinite and 1 not in infinite
    )


@pytest.mark.parametrize("ball", [arb.nan(), arb(0, math.inf), arb(1, 1e-5), arb(0, 1e-40)])
def test_a_nan_or_wide_ball_is_never_an_enclosure(ball):
    with pytest.raises(NotComputable, match="could not be certified to 5 digits"):
        proved("it", lambda attempt, _: rs.Enclosure.of(ball, attempt.digits), 5)


def test_precision_is_not_left_behind():
    def root(digits):
        return proved("it", lambda attempt, _: rs.Enclosure.of(sum(arb(2).sqrt() for _ in range(3000)), digits), digits)

    def fail(*_):
        raise Unproved("no")

    before = ctx.prec
    with ThreadPoolExecutor(4) as pool:
        assert all(3000 * sp.sqrt(2) in found for found in pool.map(root, [5, 150, 20, 90] * 3))
    with pytest.raises(NotComputable):
        proved("it", fail, 40)
    with pytest.raises(InputError, match="at most 200"):
        root(201)
    assert ctx.prec == before
