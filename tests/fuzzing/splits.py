"""Splits generated queries at random points: python -m tests.fuzzing.splits [COUNT] [FIRST_SEED].

The transpiler is made to refuse each query, and then either random pieces of it or all that hold some of its words.
"""

import random
import re
import sys
from collections import Counter
from unittest import mock

import duckdb

import gateway
import parity_fixtures
from gateway.parity.rows import rows_of, same_rows
from tests.fuzzing.grammar import TABLES
from tests.fuzzing.queries import Generator
from transpiler import TranspilationError
from transpiler.pipeline import Compilation

FAULTS = ("different", "failed")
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


def compare(wanted, got, ordered):
    if got.schema != wanted.schema:
        return f"DuckDB has {wanted.schema}, the split {got.schema}"
    left, right = rows_of(wanted), rows_of(got)
    if not same_rows(left, right):
        return f"DuckDB has {len(left)} rows, the split {len(right)}, and they differ"
    in_place = (same_rows([one], [other]) for one, other in zip(left, right, strict=True))
    return "The rows are in another order" if ordered and not all(in_place) else ""


def sweep(cases, tables, **settings):
    """Yields each (seed, query) with its outcome and detail."""
    with (
        gateway.connect(tables, policy="hybrid", **settings) as connection,
        duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as plain,
    ):
        plain.execute("SET TimeZone = 'UTC'")
        for name, table in tables.items():
            plain.register("incoming", table).execute(f'CREATE TABLE "{name}" AS FROM incoming')
        for seed, sql in cases:
            try:
                wanted = plain.sql(sql).to_arrow_table()
            except duckdb.Error:
                yield seed, sql, "skipped", ""
                continue
            try:
                with refusing(seed, sql):
                    got = connection.query(sql).to_arrow()
            except (gateway.GatewayError, TranspilationError) as error:
                yield seed, sql, "failed", f"{error} {error.__cause__!r}"
                continue
            detail = compare(wanted, got, ordered=bool(re.search(r" ORDER BY \d[^()]*$", sql)))
            yield seed, sql, "different" if detail else "same", detail


def generated(seeds, engine="reference"):
    tables = {name: parity_fixtures.tables()[name] for name in TABLES}
    return sweep(((seed, Generator(seed).query()) for seed in seeds), tables, engine=engine)


if __name__ == "__main__":
    count, first = (int(sys.argv[place]) if sys.argv[place:] else default for place, default in ((1, 2000), (2, 0)))
    tally = Counter()
    for seed, sql, outcome, detail in generated(range(first, first + count)):
        tally[outcome] += 1
        if outcome in FAULTS:
            print(f"{outcome} (seed {seed}): {detail}\n    {sql}", flush=True)
    print(", ".join(f"{number} {outcome}" for outcome, number in tally.most_common()))
    sys.exit(any(tally[fault] for fault in FAULTS))
