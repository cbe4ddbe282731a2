"""The files of the gallery are short, use the public names alone, and are all on the manual's page."""

import ast
from pathlib import Path

import pytest

import rmtsym as rs
from rmtsym.verify.targets import find, overview

DOCS = Path(__file__).parents[2] / "docs"
FILES = {target.path.stem: target.path for target in find(["gallery"])}
LIBRARIES = {"collections", "functools", "typing", "numpy", "scipy", "sympy", "hypothesis"}


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_short_and_uses_public_names(name):
    source = FILES[name].read_text()
    assert len(source.splitlines()) <= 40
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            assert not node.level and node.module.partition(".")[0] in LIBRARIES
        elif isinstance(node, ast.Import):
            assert all(each.name == "rmtsym" or each.name.partition(".")[0] in LIBRARIES for each in node.names)
        elif isinstance(node, ast.Attribute):
            assert not node.attr.startswith("_")
            assert getattr(node.value, "id", None) != "rs" or node.attr in rs.__all__


def test_the_page_shows_each_file_with_a_small_picture():
    page, pictures = (DOCS / "gallery.md").read_text(), {path.stem: path for path in (DOCS / "gallery").glob("*.png")}
    assert pictures.keys() == FILES.keys()
    for name, picture in pictures.items():
        assert f"(../derivations/gallery/{name}.py)" in page and f"(gallery/{name}.png)" in page
        assert picture.stat().st_size < 25_000


def test_the_list_of_targets_gives_the_gallery_one_line():
    assert [target.word for target in overview() if target.word.startswith("gallery")] == ["gallery"]
