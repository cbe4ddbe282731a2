"""The normal form of words and traces, against matrices of numbers."""

import pickle
from collections import defaultdict
from functools import reduce
from itertools import product

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym.symbolic.algebra.lowering import lower
from rmtsym.symbolic.algebra.words import Generator, invert, join, least_turn, letter, ordered, transpose, wrapped
from rmtsym.symbolic.dyson.algebra import Algebra
from rmtsym.symbolic.dyson.letters import ONE, add, scale

SIZE = sp.Integer(4)
_rng = np.random.default_rng(0)
# Two matrices that commute, a symmetric one, and one of which nothing is known.
A, B = (Generator(k, SIZE, SIZE, True, "diagonal") for k in range(2))
S, G = Generator(2, SIZE, SIZE, True, None), Generator(3, SIZE, SIZE, False, None)
ARRAYS = {A: np.diag(1 + _rng.random(4)), B: np.diag(1 + _rng.random(4))}
ARRAYS |= {S: np.cov(_rng.random((4, 9))), G: _rng.random((4, 4))}
LETTERS = [letter(A), letter(A, -1), letter(B), letter(S), letter(G), letter(G).T, letter(G, -1)]
WORDS = list(product(LETTERS, repeat=4))


def value(word):
    factors = (np.linalg.matrix_power(ARRAYS[x.base].T if x.transposed else ARRAYS[x.base], x.power) for x in word)
    return reduce(np.matmul, factors, np.eye(4))


def canonical(word):
    word = wrapped(ordered(word))
    return word and least_turn(word, ordered(transpose(word)))


def test_the_normal_form_keeps_the_product():
    for word in WORDS:
        normal = ordered(word)
        assert np.allclose(value(normal), value(word))
        assert join(ordered(word[:2]), ordered(word[2:])) == normal
        assert join(normal, invert(normal)) == ()


def test_words_have_one_canonical_trace_just_if_their_traces_are_equal():
    traces = defaultdict(list)
    for word in WORDS:
        traces[canonical(word)].append(np.trace(value(word)))
    for word, found in traces.items():
        assert found == pytest.approx([np.trace(value(word))] * len(found))
    assert np.diff(sorted(found[0] for found in traces.values())).min() > 1e-10


def test_a_trace_is_spelt_alike_by_its_constructor_and_by_the_engines():
    p = sp.Symbol("p", positive=True, integer=True)
    s, g = rs.symmetric("S", p), rs.matrix("G", p, p)
    spellings = defaultdict(set)
    for factors in product([s, g, g.T, g.inv()], repeat=4):
        trace = rs.tr(sp.MatMul(*factors))
        assert rs.normal_form(trace) == trace
        spellings[canonical(tuple(part for factor in factors for part in lower(factor).monomial_parts()[1]))].add(trace)
    assert {len(traces) for traces in spellings.values()} == {1}
    assert len(set().union(*spellings.values())) == len(spellings)
    for [trace] in list(spellings.values())[::6]:
        assert rs.equivalent(trace / p).value == trace / p


def test_letters_are_made_anew_when_they_are_unpickled():
    a, b, g = pickle.loads(pickle.dumps((letter(A), letter(B), letter(G).T)))
    assert ordered((b, a, a, g, g)) == (letter(a.base, 2), b, letter(g.base, 2).T)


def test_a_resolvent_commutes_with_its_conjugate_only_if_it_is_a_function_of_one_matrix():
    algebra = Algebra(frozenset())
    a, b = (algebra.fixed(rs.symmetric(name, SIZE)) for name in "AB")
    for other, commutes in ((ONE, True), (b, False)):
        resolvent = algebra.inverse(add(a, scale(sp.Symbol("z"), other)))
        pair = resolvent, algebra.adjoint(resolvent)
        assert (algebra.multiply(*pair) == algebra.multiply(*pair[::-1])) == commutes
