"""Every command, as a whole process."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

import rmtsym as rs

from . import Job, case
from .samples import write_table

ROBUST = "--weight 2/(1+t) --texture abs(student(1)) --ratio 1/4"
HEAD = """
import rmtsym as rs

g, d = rs.GaussianMixture(), rs.Derivation("mine")
m1, m2 = g.sample_means
score = rs.dot(g.x - (m1 + m2) / 2, m1 - m2)
"""
CHECKS = """
values = {g.p: 20, g.mu1: 0.3, g.mu2: -0.3, g.C1: 1, g.C2: 2, g.n1: 30, g.n2: 40}
for k in range(1, COUNT + 1):
    d.check_moments(k * score, values, name=f"moments{k}", given=1)
"""
RATES = """
for k in range(1, COUNT + 1):
    d.check_rates(score + k * rs.dot(g.x, g.mu), name=f"rates{k}")
"""


def command(line: str) -> Job:
    return partial(
        subprocess.run, [sys.executable, "-m", "rmtsym", *line.split()], stdout=subprocess.DEVNULL, check=True
    )


def on_file(name: str, body: str, count: int) -> Job:
    Path("mine.py").write_text(HEAD + body.replace("COUNT", str(count)))
    return command(f"{name} mine.py --jobs 1")


case("rmtsym report", "statistics", 1)(partial(on_file, "report", CHECKS))
case("rmtsym verify", "statistics", 1)(partial(on_file, "verify", CHECKS))
case("rmtsym rates", "statistics", 1)(partial(on_file, "rates", RATES))
case("rmtsym threshold", "digits", 50)(lambda digits: command(f"threshold {ROBUST} --strength 8 --digits {digits}"))
case("rmtsym separability", "digits", 15)(lambda digits: command(f"separability --signal 5 --digits {digits}"))
case("rmtsym cluster", "rows", 2000)(lambda rows: command(f"cluster {write_table(rows)} -k 2 --label kind"))
case("rmtsym diagnose", "rows", 500)(lambda rows: command(f"diagnose {write_table(rows)} --label kind"))


@case("rmtsym spectrum", "eigenvalues", 500)
def spectrum(count: int) -> Job:
    np.savetxt("population.txt", np.linspace(1, 10, count))
    return command("spectrum --ratio 1/2 --population population.txt --at 2")


@case("rmtsym clustering", "digits", 15)
def clustering(digits: int) -> Job:
    return command(f"clustering --dimension 512 --sizes 512,512 --kernel exp(-t/2) --mean-gap2 6 --digits {digits}")


case("rmtsym list", "", 0)(lambda _: command("list"))
case("rmtsym new", "", 0)(lambda _: command("new mine"))


@case("read_results", "statistics", 1)
def read_results(count: int) -> Job:
    on_file("report", CHECKS, count)()
    return partial(rs.read_results, "reports/results.json")
