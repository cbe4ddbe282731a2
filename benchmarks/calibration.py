"""The verifier's error rates, measured on the built-in claims.

python benchmarks/calibration.py alarms [--seeds 10]    every claim under fresh seeds
python benchmarks/calibration.py power [--share 1]      wrong versions of the claims
"""

import argparse
import collections
import dataclasses
import random
import secrets

import joblib
import numpy as np
import sympy as sp

from rmtsym.verify.checker import Checker
from rmtsym.verify.claims import Exact, Rate, arguments, value_at
from rmtsym.verify.settings import Settings
from rmtsym.verify.targets import find


def alarms(target, seeds):
    """(group, verdict, claim) for every claim of the target under each seed."""
    for derivation in target.load():
        for seed in seeds:
            for result in derivation.verify(seed=seed):
                group = f"true {result.kind} claims" if result.expected == "confirmed" else "printed forms of errata"
                yield group, result.verdict, "" if result.as_expected else f"{result.id}, seed {seed}"


def changed(claim, change, **fields):
    def predict(**point):
        return change(np.asarray(value_at(claim.predict, point), dtype=float))

    return dataclasses.replace(claim, predict=predict, **fields)


def mutants(claim, result, rng):
    """(group, wrong claim). Each moves the value by at least twice the tolerance, but for the near miss."""
    sign = rng.choice([-1, 1])
    if isinstance(claim, Exact):
        found = result.deciding

        def moved(times):
            return lambda value: value + sign * times * claim.tolerance * np.maximum(abs(value), claim.scale)

        yield f"{claim.kind}: off by twice the tolerance", changed(claim, moved(2))
        # It cannot be refuted soon, so it runs until it has four times the draws that confirmed the true claim.
        calls = min(claim.budget, 4 * found.calls)
        yield f"{claim.kind}: near miss, off by 1.2 times the tolerance", changed(claim, moved(1.2), budget=calls)
        if abs(found.predicted) > 4 * found.margin:
            yield f"{claim.kind}: a constant doubled", changed(claim, lambda value: 2 * value)
            yield f"{claim.kind}: sign flipped", changed(claim, lambda value: -value)
            # A formula that is not a SymPy sum is its own leading term.
            terms = sp.Add.make_args(claim.predict) if isinstance(claim.predict, sp.Expr) else [0]
            point = {**claim.at, "p": found.measurements[-1].size or claim.at.get("p")}
            rest = sp.Add(*sorted(terms, key=lambda term: abs(value_at(term, point)))[:-1])
            scale = max(claim.scale, abs(found.predicted))
            dropped = dataclasses.replace(claim, predict=rest, scale=scale)
            yield f"{claim.kind}: leading term dropped", dropped if rest else changed(claim, np.zeros_like, scale=scale)
    elif isinstance(claim, Rate):
        exponent = result.deciding.predicted
        wrong = 0 if exponent is None else exponent + sign / 4
        yield "rate: exponent off by 1/4", dataclasses.replace(claim, exponent=wrong)
    elif claim.over.keys() <= claim.at.keys():
        sides = claim.sides(**arguments(claim.sides, claim.at))
        if isinstance(sides, tuple) and any(isinstance(x, sp.Expr | float) and x != 0 for x in np.ravel(sides[0])):

            def scaled(**point):
                left, right = claim.sides(**arguments(claim.sides, point))
                factor = 1 + 2 * sp.nsimplify(claim.tolerance)
                return left, factor * right if isinstance(right, sp.Expr) else np.asarray(right, dtype=object) * factor

            yield "identity: off by twice the tolerance", dataclasses.replace(claim, sides=scaled)


def power(target, seed, share):
    """(group, verdict, claim) for the mutants of a random share of the target's claims."""
    rng = random.Random(f"{seed} {target.word}")
    for derivation in target.load():
        checker = Checker(Settings(seed))
        for claim in derivation.claims:
            if claim.expected == "confirmed" and rng.random() < share and checker.check(claim).as_expected:
                for group, mutant in mutants(claim, checker.check(claim), rng):
                    verdict = checker.check(mutant).verdict
                    fine = verdict == "refuted" or (verdict == "inconclusive" and "near miss" in group)
                    yield group, verdict, "" if fine else f"{claim.id}, seed {seed}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=["alarms", "power"])
    parser.add_argument("targets", nargs="*")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="the first seed; fresh by default")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--share", type=float, default=1.0)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()

    def run(target):
        if options.study == "alarms":
            return list(alarms(target, range(options.seed, options.seed + options.seeds)))
        return list(power(target, options.seed, options.share))

    counts = collections.defaultdict(collections.Counter)
    parallel = joblib.Parallel(options.jobs, return_as="generator_unordered", batch_size=1)
    for rows in parallel(joblib.delayed(run)(target) for target in find(options.targets)):
        for group, verdict, remark in rows:
            counts[group][verdict] += 1
            if remark:
                print(f"{verdict}: {remark} ({group})", flush=True)
    print(f"\nFirst seed {options.seed}\n\n| Claims | Confirmed | Inconclusive | Refuted |\n|---|---|---|---|")
    for group, count in sorted(counts.items()):
        print(f"| {group} | {count['confirmed']} | {count['inconclusive']} | {count['refuted']} |")


if __name__ == "__main__":
    main()
