"""Spreads checks over every core, and reports them."""

import gc
import multiprocessing
import os
from collections import Counter

from tests.fuzzing.comparing import FAULTS


def _collect_rarely():
    gc.set_threshold(50_000)


def report(check, cases, processes=None, shown=("refused", "unjudged")):
    """`check(case)` gives a name, a query, an outcome and its detail. Returns whether any is a fault."""
    tally = Counter()
    with multiprocessing.get_context("spawn").Pool(processes or os.cpu_count(), _collect_rarely) as pool:
        for name, sql, outcome, detail in pool.imap_unordered(check, cases, chunksize=10):
            tally[outcome] += 1
            if tally.total() % 2000 == 0:
                print("so far:", dict(tally), flush=True)
            if outcome in FAULTS or outcome in shown:
                print(
                    f"{outcome} ({name}): {detail.splitlines()[0][:400]}" + f"\n    {sql}" * (outcome in FAULTS),
                    flush=True,
                )
    judged = tally.total() - tally["skipped"]
    print(", ".join(f"{number} {outcome}" for outcome, number in tally.most_common()))
    print(f"{1 - tally['refused'] / max(judged, 1):.1%} accepted of the {judged} that DuckDB answers")
    return any(tally[fault] for fault in FAULTS)
