"""Whatever is typed as a number, a law or a weight, the outcome is a result or a refusal."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rmtsym as rs
from rmtsym.core.law_input import as_law
from rmtsym.core.parse import exact
from rmtsym.core.weights import as_weight

LEAVES = ["t", "t", "0", "1", "2", "0.5", "1e-300", "1e300", "999", "pi", "e", "x", "1j", "'a'", "None", "[1, 2]", "[]"]
NAMES = ["exp", "log", "sqrt", "abs", "min", "max", "tanh", "atan", "erf", "eval"]
NAMES += ["student", "gamma", "invgamma", "lognormal", "pareto", "uniform", "beta", "atoms"]
formulas = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: (
        st.builds("({}{}{})".format, inner, st.sampled_from(["+", "-", "*", "/", "/", "**", "^", "%", "<"]), inner)
        | st.builds("{}({})".format, st.sampled_from(NAMES), st.lists(inner, max_size=2).map(", ".join))
        | inner.map("-{}".format)
    ),
    max_leaves=6,
)


@pytest.mark.parametrize("read", [exact, as_law, lambda text: as_weight(text).validate()])
@settings(max_examples=200)
@given(text=formulas | st.text(max_size=20))
def test_only_a_result_or_a_refusal_comes_out(read, text):
    with suppress(rs.RmtsymError):
        read(text)
