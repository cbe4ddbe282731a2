"""Runs a check on random expressions, and counts what came of them: only a right answer or a refusal may.

RMTSYM_GATE_SCALE multiplies the number of expressions, and RMTSYM_GATE_SEED draws fresh ones. A run goes on
after a fault, and lists them all. ``pytest -s`` shows the counts.
"""

import os
import re
import signal
import traceback
from collections import Counter
from contextlib import contextmanager

from hypothesis import HealthCheck, Phase, assume, given, seed, settings

import rmtsym as rs

SCALE = float(os.environ.get("RMTSYM_GATE_SCALE", 1))
SEED = int(os.environ.get("RMTSYM_GATE_SEED", 0))
STALL = 60  # seconds of processor time


class Stall(BaseException):
    pass


@contextmanager
def no_stall():
    def stop(*_):
        raise Stall(f"no answer in {STALL} s")

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, STALL)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def answer(compute):
    """``compute()``, or None if it is refused."""
    try:
        return compute()
    except rs.RmtsymError:
        return None


def run_gate(cases, check, count, least_right):
    """Calls `check` on `count` distinct cases. It asserts that the answer is right, or lets a refusal through.

    At least the share `least_right` must be answered, so that refusing everything does not pass.
    """
    seen, counts, reasons, faults = set(), Counter(), Counter(), []

    @seed(SEED)
    @settings(
        max_examples=round(count * SCALE),
        derandomize=False,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases)
    def run(case):
        # One expression in another style is not a new case.
        key = re.sub(r"Style\(.*?\)", "", repr(case))
        assume(key not in seen)
        seen.add(key)
        try:
            with no_stall():
                check(case)
            counts["right"] += 1
        except rs.RmtsymError as refusal:
            counts["refused"] += 1
            place = traceback.extract_tb(refusal.__traceback__)[-1]
            reasons[f"{os.path.basename(place.filename)}:{place.name}"] += 1
        except (Exception, Stall):
            faults.append(f"{case!r}\n{traceback.format_exc(limit=-3)}")
            print(faults[-1], flush=True)

    run()
    print(f"\n{check.__name__}: {counts['right']} right, {counts['refused']} refused, {len(faults)} faults")
    print("refused by", dict(reasons.most_common()))
    assert not faults, f"{len(faults)} faults, the shortest:\n{min(faults, key=len)}"
    assert counts["right"] >= least_right * len(seen)
