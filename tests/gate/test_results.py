"""Whatever a public function returns has a real type, renders in a notebook, and pickles."""

import inspect
import pickle
import re
import subprocess
import sys
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym.symbolic.rates.wick import contractions

RENDERERS = ("_repr_latex_", "_repr_html_", "_repr_markdown_")
ROOT = Path(__file__).parents[2]
MANUAL = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
DOCUMENTED = set(re.findall(r"[.`]([a-z]\w*)", MANUAL))
PUBLIC = {name: getattr(rs, name) for name in rs.__all__}


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("rmtsym.")


def members(kind):
    """The methods and properties of a class that the manual names, as functions."""
    for name in dir(kind):
        member = inspect.getattr_static(kind, name)
        function = member.fget if isinstance(member, property) else member
        function = member.func if isinstance(member, cached_property) else function
        if name in DOCUMENTED and inspect.isfunction(function) and is_ours(function):
            yield name, function


def returned_by(function):
    function = inspect.unwrap(function)
    annotation = function.__annotations__.get("return", "")
    found = [annotation, *map(function.__globals__.get, re.findall(r"\w+", str(annotation)))]
    return {kind for kind in found if inspect.isclass(kind) and is_ours(kind)}


@cache
def result_classes():
    """The public classes, what public functions return, and what the methods of either return."""
    kinds = {thing for thing in PUBLIC.values() if inspect.isclass(thing) and not issubclass(thing, Exception)}
    kinds = kinds.union(*(returned_by(thing) for thing in PUBLIC.values() if inspect.isfunction(thing)))
    kinds = kinds.union(*(returned_by(function) for kind in kinds for _, function in members(kind)))
    return sorted(filter(is_ours, kinds), key=lambda kind: (kind.__module__, kind.__name__))


def test_mypy_sees_no_any(tmp_path):
    program = ["import rmtsym as rs"]
    program += [f"reveal_type(rs.{name})" for name, thing in PUBLIC.items() if inspect.isfunction(thing)]
    for k, kind in enumerate(result_classes()):
        program += [f"import {kind.__module__}", f"{kind.__name__}{k}: {kind.__module__}.{kind.__name__}"]
        program += [f"reveal_type({kind.__name__}{k}.{name})" for name, _ in members(kind)]
    (tmp_path / "user.py").write_text("\n".join(program))
    command = [sys.executable, "-m", "mypy", "--no-pretty", "rmtsym", tmp_path / "user.py"]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    revealed = {int(line): kind for line, kind in re.findall(r'user\.py:(\d+): note: Revealed type is "(.*)"', output)}
    assert len(revealed) == sum(line.startswith("reveal_type") for line in program), output[-2000:]
    untyped = [program[line - 1] for line, kind in revealed.items() if re.search(r"(^|-> )Any\)?$", kind)]
    assert not untyped, "\n".join(untyped)


def test_every_class_of_result_renders():
    # Two are input. The rate engine's record is reached only because the manual uses the word law for other things.
    results = set(result_classes()) - {rs.Prose, rs.Blocks, contractions.LimitLaw}
    plain = [kind for kind in results if not any(hasattr(kind, renderer) for renderer in RENDERERS)]
    assert not plain, "\n".join(f"{kind.__module__}.{kind.__name__}" for kind in plain)


p, n = sp.symbols("p n", positive=True, integer=True)
C, I, v = rs.covariance("C", p), sp.Identity(p), rs.vector("v", p)
S, g = rs.wishart("W", n, C) / n, rs.GaussianMixture()
ridge = sp.Symbol("lambda", positive=True)
DATA = np.random.default_rng(0).normal(size=(60, 5)) + np.repeat([[0], [3]], 30, axis=0)


def classes():
    return rs.Mixture((np.full(100, 0.1), np.full(100, -0.1)), covariances=(1, 1), sizes=(200, 200))


def kernel():
    return rs.RobustKernel("2/(1+t)", "lognormal(0, 1)", "1/4")


def svm(penalty=0.1):
    return rs.ConvexClassifier("max(0, 1 - t)", penalty)


def graph():
    return rs.bernoulli_matrix("G", p, p, rs.symmetric("P", p), symmetric=True) / sp.sqrt(p)


def root():
    return rs.solution("k", lambda k: k**3 - 2)


def centroid():
    m1, m2 = g.sample_means
    return rs.rates(rs.dot(g.x - (m1 + m2) / 2, m1 - m2))


def verdict():
    d = rs.Derivation("mine")
    d.identity("one", "", lambda: (1, 1))
    return d.verify()[0]


RESULTS = {
    "contour integral": lambda: rs.equivalent(rs.tr(sp.exp(-S)) / p),
    "moment": lambda: rs.expectation(rs.tr(S.inv())),
    "digits": lambda: rs.evaluate(sp.sqrt(p), {p: 2}, digits=20),
    "equivalent": lambda: rs.equivalent(rs.tr((S + I).inv()) / p),
    "steps": lambda: rs.equivalent(rs.tr((S + I).inv()) / p).steps,
    "solution": lambda: rs.solution("k", lambda k: k - rs.tr((C + k * I).inv()) / n, between=(0, sp.oo)),
    "arithmetic": lambda: root() * rs.equivalent(rs.tr((S + I).inv()) / p).subs(C, I),
    "function of a variance": lambda: sp.sqrt(rs.fluctuations(rs.logdet(S + I)).variance),
    "function of a limit": lambda: sp.sqrt(rs.equivalent(rs.tr((S + I).inv()) / p)),
    "ridgeless": lambda: rs.equivalent(ridge * rs.tr((S + ridge * I).inv()) / p).subs(ridge, 0),
    "optimum": lambda: rs.optimum(ridge + 2 / ridge, ridge, digits=20),
    "spikes": lambda: rs.spikes(rs.wishart("W", n, I + 4 * v * v.T) / n),
    "fluctuations": lambda: rs.fluctuations([rs.logdet(S + I), rs.tr(S)]),
    "variance": lambda: rs.fluctuations(rs.logdet(S + I)).variance,
    "spike variance": lambda: rs.fluctuations(rs.spikes(S + v * v.T).location()).variance,
    "spectrum": lambda: rs.spectrum(S),
    "Tracy-Widom": lambda: rs.TracyWidom(2),
    "largest eigenvalue": lambda: rs.largest_eigenvalue(S, {p: 50, n: 100, C: 1}),
    "profile": lambda: rs.equivalent(rs.tr((graph() + I).inv()) / p),
    "profile spectrum": lambda: rs.spectrum(graph()),
    "profile spike": lambda: rs.spikes(graph()).overlap(v),
    "graph fluctuations": lambda: rs.fluctuations([rs.tr(graph() ** 3), rs.spikes(graph()).location()]),
    "sample covariance": lambda: rs.SampleCovariance("atoms([1, 3])", "1/10"),
    "mixture": rs.GaussianMixture,
    "classes": classes,
    "rates": centroid,
    "detection": lambda: rs.detection_rates(rs.dot(g.sample_means[0] - g.sample_means[1], g.mu)),
    "expansion": lambda: rs.expand(rs.logdet(g.C1) - rs.logdet(g.C2), {g.C1: g.C2}),
    "chi-square": lambda: rs.GeneralisedChiSquare([2, -0.5], degrees=[2, 1]),
    "quadratic law": lambda: rs.QuadraticLaw(
        rs.dot(g.x, g.x), {g.mu1: [1, 0], g.mu2: [0, 0], g.C1: 1, g.C2: 1}, given=1
    ),
    "exact law": lambda: rs.exact_law(1 / rs.dot(v, S.inv() * v), {C: [1, 2], v: [1, 1], n: 9}),
    "factors": lambda: rs.exact_law(sp.det(S)).formula,
    "robust kernel": kernel,
    "enclosure": lambda: kernel().gamma(8, certify=True),
    "robust spectrum": lambda: kernel().spectrum(),
    "shrunk spectrum": lambda: rs.RobustKernel("1/t", 1, 2, [1, 3], shrinkage=0.7).spectrum(),
    "best shrinkage": lambda: rs.best_shrinkage("2/(1+t)", "atoms([1, 4])", 2, 20, digits=4),
    "robust classes": lambda: kernel().classes(4 * np.eye(3)),
    "robust draw": lambda: rs.sample_robust_kernel("2/(1+t)", "1", "1/4", p=10, rng=0, strength=8),
    "scatter": lambda: rs.maronna(DATA, "2/(1+t)"),
    "ridge LDA": lambda: rs.RidgeLDA(classes().means, (1, 1), (200, 200)),
    "LS-SVM": lambda: rs.LeastSquaresSVM().predict(classes(), "exp(-t/2)"),
    "law of scores": lambda: rs.RidgeLDA(np.eye(3, 20), (1, 1, 1), (30, 30, 30)).law(1),
    "ELM": lambda: rs.ExtremeLearningMachine("relu"),
    "kernel clustering": lambda: rs.KernelClustering("exp(-t/2)", p=512, sizes=(512, 512), mean_gap2=6),
    "kernel equivalent": lambda: rs.kernel_equivalent(lambda x, z: sp.exp(-rs.dot(x - z, x - z) / x.rows)),
    "teacher": lambda: rs.Teacher("sign", [0.5, 1], noise="student(3)"),
    "convex estimator": svm,
    "learning curve": lambda: svm().predict(classes(), ratio=[0.5, 1]),
    "margins": lambda: svm().predict(classes()).margins(training=True),
    "error to tune": lambda: svm(ridge).predict(classes()).error,
    "convex fit": lambda: rs.sample_convex(svm(), rs.Teacher("sign", 0.5), 10, seed=0),
    "clusters": lambda: rs.RobustSpectralClustering(2).fit(DATA),
    "diagnosis": lambda: rs.diagnose(DATA, [0] * 30 + [1] * 30),
    "separability": lambda: rs.separability(classes()),
    "proved recovery": lambda: rs.recovery_threshold("1/10", certify=True),
    "Bayes error": lambda: rs.bayes_error(2, 1, "1/10"),
    "verdict": verdict,
}


def rendered(result):
    return [getattr(result, renderer)() for renderer in RENDERERS if hasattr(result, renderer)]


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_renders_and_pickles(name):
    result = RESULTS[name]()
    shown = rendered(result)
    assert any(isinstance(text, str) and text.strip() for text in shown)
    assert " object at 0x" not in repr(result)
    copy = pickle.loads(pickle.dumps(result))
    assert type(copy) is type(result) and repr(copy) == repr(result) and all(rendered(copy)) == all(shown)
