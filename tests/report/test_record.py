"""Results as they are stored, printed and shown in a notebook."""

import json
import pickle
from pathlib import Path

import pytest
import sympy as sp

import rmtsym as rs
from rmtsym.report.record import claims_record, read_results
from rmtsym.verify.settings import Settings

RELEASED = Path(__file__).with_name("results_version_1.json")


@pytest.fixture(scope="module")
def derivation():
    d, p = rs.Derivation("t", "Costs < $5 & <b>"), sp.Symbol("p")
    d.assume("Let", rs.equation(sp.Symbol("a"), sp.sqrt(p)))
    mean = d.exact("mean", "<i>", 3, lambda rng: rng.chisquare(3, 5000))
    d.erratum("E1", "", mean, predict=3.3)
    d.identity("sum", "", lambda: (p + p, 2 * p))
    d.rate("root", "", 0.5, sp.sqrt(p))
    return d


@pytest.fixture(scope="module")
def results(derivation):
    return derivation.verify()


def holds(new, old):
    """Whether everything in `old` is in `new`."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


def test_a_file_of_the_first_release_opens_whole():
    results = read_results(RELEASED)
    assert holds(claims_record(results, Settings()), json.loads(RELEASED.read_text()))
    assert [result.approximate for result in results] == [result.kind != "identity" for result in results]
    assert repr(results).endswith("5 claims: 4 confirmed, 1 refuted as an erratum; all as expected.")


def test_every_claim_stores_its_resolution(results, tmp_path):
    record = claims_record(results, Settings())
    low, high = record["claims"][0]["evidence"][0]["interval"]
    assert record["claims"][0]["resolution"] == pytest.approx((high - low) / 2 / 3)
    assert [claim["resolution"] for claim in record["claims"][2:]] == pytest.approx([0, 1e-9], rel=1e-6)
    (path := tmp_path / "results.json").write_text(json.dumps(record))
    assert read_results(path) == results == pickle.loads(pickle.dumps(results))


@pytest.mark.parametrize(
    ("text", "message"), [("{", "does not hold"), ("[]", "does not hold"), ('{"format_version": 2}', "a later rmtsym")]
)
def test_another_file_is_refused(tmp_path, text, message):
    (path := tmp_path / "results.json").write_text(text)
    with pytest.raises(rs.InputError, match=message):
        read_results(path)


def test_a_notebook_shows_steps_claims_and_verdicts(derivation, results):
    page = derivation._repr_markdown_()
    assert r"Costs \< \$5 \& \<b\>" in page
    assert r"$$a = \sqrt{p}$$" in page
    assert all("t.mean" in each._repr_markdown_() for each in (derivation, derivation.claims[0], results, results[0]))
    assert "<i>" not in page + results._repr_markdown_()
    assert results[0].outcome in results._repr_markdown_()
    assert repr(results[2]) == "t.sum: confirmed exactly"
