"""The picture of where a method works."""

from types import SimpleNamespace

import numpy as np
import sympy as sp

from rmtsym.report import regions
from rmtsym.report.figures import rendered


def method(snr):
    return SimpleNamespace(snr=lambda trace_dC2, norm_mu=-1, trace_dC=-1: snr(norm_mu, trace_dC2))


def test_a_corner_is_told_from_a_slanted_edge():
    mesh = regions._triangles(regions._ACROSS["norm_mu"][0])
    for snr in (sp.Max, lambda across, shape: across + shape):
        expected = [float(snr(sp.Rational(x), sp.Rational(y))) for x, y in zip(mesh.x, mesh.y, strict=True)]
        assert (np.sign(regions.regions_of(method(snr))[0]) == np.sign(expected)).all()


def test_equal_regions_share_a_panel_and_an_empty_one_is_not_shown():
    undecided = SimpleNamespace(low=-1, high=1)
    methods = {"a": sp.Max, "b": lambda *_: undecided, "c": lambda *exponents: 2 * sp.Max(*exponents)}
    panels = regions.grouped([(name, regions.regions_of(method(snr))) for name, snr in methods.items()])
    assert [names for names, _ in panels] == [["a", "c"], ["b"]]
    assert [regions.shown(planes) for _, planes in panels] == [[0, 1], []]
    figures = []
    rendered(lambda figure: (regions.draw_regions(figure, panels[:1]), figures.append(figure)), 2)
    assert figures[0].subfigs[0].get_suptitle() == "a\nc"


def test_a_panel_that_is_partly_undecided_is_drawn():
    undecided = SimpleNamespace(low=-1, high=1)
    planes = regions.regions_of(method(lambda *exponents: undecided if max(exponents) < 0.5 else sp.S.One))
    assert any(np.isnan(planes[k]).any() for k in regions.shown(planes))
    assert rendered(lambda figure: regions.draw_regions(figure, [(["a"], planes)]), 2).startswith(b"%PDF")
