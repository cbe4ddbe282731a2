"""The verifier's error rates, on the claims in near_misses.py with default settings.

python benchmarks/calibration.py power [--runs 1]     the wrong formulas
python benchmarks/calibration.py alarms [--runs 82]   their true twins
"""

import argparse
import collections
import math
import secrets
import time

from near_misses import CASES, SLOW

VERDICTS = "confirmed", "inconclusive", "refuted"
# A true twin that takes about a second or more runs in every eighth round, and a slow bias in every sixteenth.
COSTLY = {
    "variance_with_divisor_n", "squared_correlation", "hotelling", "goe_fourth_moment", "size_of_a_z_test",
    "variance_of_a_form", "three_sigma", "rare_event_in_percent", "excess_over_a_threshold",
}  # fmt: skip


def period(case):
    return 16 if case.group == SLOW else 8 if case.sizes or case.name in COSTLY else 1


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=["alarms", "power"])
    parser.add_argument("cases", nargs="*", help="names from near_misses.py; all by default")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="the first seed; fresh by default")
    parser.add_argument("--runs", type=int, help="for each case")
    options = parser.parse_intermixed_args()
    is_true = options.study == "alarms"
    runs = options.runs or (82 if is_true else 1)
    cases = [CASES[name] for name in options.cases or CASES]

    found = collections.defaultdict(list)
    for run in range(runs):
        for index, case in enumerate(cases):
            if is_true and run % period(case):
                continue
            seed, start = options.seed + run * len(cases) + index, time.process_time()
            result = case.verdict(case.true if is_true else case.wrong, seed)
            seconds = time.process_time() - start
            found[case.group].append((result, seconds))
            gap = "" if is_true else f", off by {case.gap:.1%} ({case.slip})"
            print(f"{case.name}{gap}, seed {seed}: {result.outcome} in {seconds:.2f} s", flush=True)

    print(f"\nFirst seed {options.seed}\n")
    print("| Claims | Confirmed | Inconclusive | Refuted | Resolution | CPU seconds |\n|---|---|---|---|---|---|")
    found["all"] = [row for group in found.values() for row in group]
    for group, rows in found.items():
        counts = collections.Counter(result.verdict for result, _ in rows)
        widths, times = [result.resolution for result, _ in rows], [seconds for _, seconds in rows]
        cells = [group, *(str(counts[verdict]) for verdict in VERDICTS), f"{min(widths):.2%} to {max(widths):.1%}"]
        print(f"| {' | '.join(cells)} | {min(times):.2f} to {max(times):.1f}, {math.fsum(times):.0f} in all |")


if __name__ == "__main__":
    main()
