"""Compares DuckDB with the GoogleSQL on generated queries: python -m tests.fuzzing [COUNT] [FIRST_SEED]."""

import sys
from collections import Counter

from tests.fuzzing.sweep import FAULTS, sweep

count = int(sys.argv[1]) if sys.argv[1:] else 20_000
first = int(sys.argv[2]) if sys.argv[2:] else 0
tally = Counter()
for seed, sql, outcome, detail in sweep(range(first, first + count)):
    tally[outcome] += 1
    if outcome in FAULTS or outcome in ("refused", "unjudged"):
        print(f"{outcome} (seed {seed}): {detail.splitlines()[0]}" + f"\n    {sql}" * (outcome in FAULTS), flush=True)
judged = tally.total() - tally["skipped"]
print(", ".join(f"{number} {outcome}" for outcome, number in tally.most_common()))
print(f"{1 - tally['refused'] / judged:.1%} accepted of the {judged} that DuckDB answers")
sys.exit(any(tally[fault] for fault in FAULTS))
