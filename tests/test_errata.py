"""docs/errata.md lists what the built-in derivations record."""

import re
from pathlib import Path

import pytest

from rmtsym.verify.targets import built_in, find

PAGE = (Path(__file__).parents[1] / "docs/errata.md").read_text(encoding="utf-8")
ROWS = re.findall(r"(?m)^\| ([AB]\d+) \| (\w+) \| (.+?) \| `(.+?)` \|", PAGE)


def test_every_label_is_listed_once_under_its_target():
    used = {(label, t.word) for t in built_in() for label in re.findall(r'"([AB]\d+)"', t.path.read_text("utf-8"))}
    assert sorted(used) == sorted((label, target) for label, _, _, target in ROWS)
    for letter in "AB":
        numbers = sorted(int(label[1:]) for label, *_ in ROWS if label[0] == letter)
        assert numbers == list(range(1, len(numbers) + 1))


@pytest.mark.parametrize("word", ["oracle-exact", "robust-cases", "table1"])
def test_kinds_and_places_agree(word):
    (d,) = find([word])[0].load()
    found = [(e.label, e.kind, e.place, word) for e in d.errata] + [
        (r.label, "remark", r.place, word) for r in d.remarks
    ]
    assert sorted(found) == sorted(row for row in ROWS if row[3] == word)
