"""Splits generated queries at random points: python -m tests.fuzzing.splits [COUNT] [FIRST_SEED].

The transpiler is made to refuse each query, and then either random pieces of it or all that hold some of its words.
"""

import random
import re
import sys
from collections import Counter
from functools import cache
from unittest import mock

import gateway
from tests.fuzzing import comparing
from tests.fuzzing.comparing import answer_of, compare, plain_duckdb
from tests.fuzzing.queries import Generator, without_ties
from tests.fuzzing.tables import tables
from transpiler import TranspilationError
from transpiler.pipeline import Compilation

FAULTS = (*comparing.FAULTS, "refused")
ZONES = ("UTC", "America/New_York")
_WORDS = re.compile(r'main\.("[^"]+"|\w+)\(|\b(JOIN|CASE|OVER|DISTINCT|UNION|LIMIT|ORDER|GROUP|IN|OR|COALESCE)\b')


def refusing(seed, sql):
    """`Compilation.run`, with more that cannot be translated."""
    run = Compilation.run

    def is_refused(text):
        if " AS scanned(" in text:  # the last resort's
            return False
        if seed % 3 == 0:
            return text == sql or random.Random(f"{seed}{text}").random() < 0.4
        words = {"".join(word) for word in _WORDS.findall(text)}
        return text == sql or any(random.Random(f"{seed}{word}").random() < 0.25 for word in words)

    def refuse_or_run(self, parsed, parameters):
        if is_refused(parsed.text):
            raise TranspilationError("Fuzz", "It was chosen at random.")
        return run(self, parsed, parameters)

    return mock.patch.object(Compilation, "run", refuse_or_run)


@cache
def _sides(zone):
    return plain_duckdb(tables(), zone), gateway.connect(tables(), policy="hybrid", engine="reference", time_zone=zone)


def check(seed):
    """The seed, its query, the outcome and its detail."""
    generator = Generator(seed)
    sql = without_ties(generator.query())
    plain, connection = _sides(ZONES[seed % len(ZONES)])
    if (wanted := answer_of(plain, sql)) is None:
        return seed, sql, "skipped", ""
    with refusing(seed, sql):
        return seed, sql, *compare(wanted, lambda: connection.query(sql).to_arrow(), ordered=generator.is_ordered)


if __name__ == "__main__":
    count, first = (int(sys.argv[place]) if sys.argv[place:] else default for place, default in ((1, 2000), (2, 0)))
    tally = Counter()
    for seed, sql, outcome, detail in map(check, range(first, first + count)):
        tally[outcome] += 1
        if outcome in FAULTS:
            print(f"{outcome} (seed {seed}): {detail}\n    {sql}", flush=True)
    print(", ".join(f"{number} {outcome}" for outcome, number in tally.most_common()))
    sys.exit(any(tally[fault] for fault in FAULTS))
