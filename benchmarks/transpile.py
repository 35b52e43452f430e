"""The transpiler beside sqlglot and polyglot-sql: how often each gives DuckDB's answer, and how long it takes."""

from __future__ import annotations

import logging
import statistics
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import duckdb
import polyglot_sql
import pyarrow as pa
import sqlglot
from sqlglot.optimizer.annotate_types import annotate_types
from sqlglot.optimizer.qualify import qualify
from sqlglot.schema import MappingSchema

import gateway
import parity_fixtures
from benchmarks.harness import duration, is_quick, print_markdown, ratio
from gateway.parity import read_cases
from gateway.parity.rows import rows_of, same_rows
from transpiler import Transpiler

Compile = Callable[[str], str]
Tables = Mapping[str, pa.Table]
_OUTCOMES = ("same", "refused", "fails when run", "different")
_UNJUDGED = "too slow to judge"
"""The reference engine joins by nested loops where BigQuery would not, which is no fault of the SQL."""
_PEER = "sqlglot, given the schema"


def ours(tables: Tables) -> Compile:
    transpiler = Transpiler({name: table.schema for name, table in tables.items()}, policy="research")
    return lambda sql: transpiler.transpile(sql).sql


def typed_sqlglot(tables: Tables) -> Compile:
    logging.getLogger("sqlglot").setLevel(logging.CRITICAL)
    relations = {name: duckdb.from_arrow(table) for name, table in tables.items()}
    columns = {name: dict(zip(each.columns, map(str, each.types), strict=True)) for name, each in relations.items()}
    schema = MappingSchema(columns, dialect="duckdb")

    def compile_(sql: str) -> str:
        tree = qualify(sqlglot.parse_one(sql, "duckdb"), schema=schema, dialect="duckdb")
        annotate_types(tree, schema=schema, dialect="duckdb")
        return tree.sql("bigquery", copy=False, unsupported_level=sqlglot.ErrorLevel.RAISE)

    return compile_


def polyglot(_: Tables) -> Compile:
    return lambda sql: polyglot_sql.transpile(sql, read="duckdb", write="bigquery", unsupported_level="raise")[0]


COMPILERS = {"duckbq": ours, _PEER: typed_sqlglot, "polyglot-sql": polyglot}


def print_answers(title: str, tables: Tables, queries: Sequence[str]) -> None:
    """A peer is held to the rows alone: not to their order, their names or their types."""
    local = gateway.connect(tables, policy="research")
    reference = gateway.connect(tables, engine="reference", timeout=20)

    def outcome(compile_: Compile, sql: str) -> str:
        try:
            emitted = compile_(sql)
        except Exception:
            return "refused"
        try:
            got = reference.native(emitted).to_arrow()
        except gateway.QueryTimeoutError:
            return _UNJUDGED
        except (gateway.GatewayError, gateway.TranspilationError):
            return "fails when run"
        wanted = local.query(sql).to_arrow()
        columns = list(map(_comparable, got.columns, wanted.schema.types))
        same = got.num_columns == wanted.num_columns and same_rows(
            rows_of(wanted), rows_of(pa.table(columns, wanted.column_names))
        )
        return "same" if same else "different"

    checked = {"same": "same", "refused": "refused", "invalid": "fails when run"}
    tallies = {"duckbq": Counter(checked.get(local.parity(sql).outcome, "different") for sql in queries)}
    for name, build in list(COMPILERS.items())[1:]:
        compile_ = build(tables)
        tallies[name] = Counter(outcome(compile_, sql) for sql in queries)
    shown = [*_OUTCOMES, *[_UNJUDGED] * any(tally[_UNJUDGED] for tally in tallies.values())]
    rows = [
        [name, *(f"{tally[each]} ({tally[each] / len(queries):.0%})" for each in shown)]
        for name, tally in tallies.items()
    ]
    print_markdown(title, ["Compiler", *shown], rows)


def _comparable(column: pa.ChunkedArray, wanted: pa.DataType) -> pa.ChunkedArray:
    with suppress(pa.ArrowException):
        return column.cast(wanted)
    return column


def times(label: str, tables: Tables, queries: Sequence[str], rounds: int) -> list[str]:
    """The median of each query's best time, over those that all accept. Each round has new compilers."""
    best: dict[str, dict[str, float]] = {name: {} for name in (*COMPILERS, "again")}
    for _ in range(rounds):
        for name, build in COMPILERS.items():
            compile_ = build(tables)
            for seen in [best[name], *[best["again"]] * (name == "duckbq")]:
                for sql in queries:
                    with suppress(Exception):
                        started = time.perf_counter()
                        compile_(sql)
                        seen[sql] = min(time.perf_counter() - started, seen.get(sql, float("inf")))
    shared = set.intersection(*map(set, best.values()))
    first, peer, fastest, again = (statistics.median(seen[sql] for sql in shared) for seen in best.values())
    return [
        f"{len(shared)} {label}",
        *map(duration, (first, peer)),
        ratio(first, peer),
        *map(duration, (again, fastest)),
        ratio(again, fastest),
    ]


def print_times(title: str, *rows: list[str]) -> None:
    print_markdown(title, ["Queries", "First compile", _PEER, "Ratio", "Repeated", "polyglot-sql", "Ratio"], rows)


def main() -> None:
    tables = parity_fixtures.tables()
    step = 10 if is_quick(__doc__) else 1
    cases = [case for case in read_cases(parity_fixtures.CASES) if not case.name.startswith("ties-")][::step]
    relational = [case.sql for case in cases if case.path.stem in ("core", "joins", "subqueries", "windows")]
    functions = [case.sql for case in cases if case.sql not in relational]
    for title, queries in (("relational", relational), ("function", functions)):
        print_answers(f"Answers to {len(queries)} {title} cases", tables, queries)
    generated = Path(__file__).with_name("transpile_queries.sql").read_text(encoding="utf-8").splitlines()[1::step]
    short = [sql for sql in generated if len(sql) < 200]
    long = [sql for sql in generated if 600 < len(sql) < 1500]
    print_times(
        "Compile time",
        times("under 200 characters", tables, short, 5),
        times("of 600 to 1,500 characters", tables, long, 3),
    )


if __name__ == "__main__":
    main()
