"""Twenty quality checks on one Parquet file, beside one hand-written DuckDB statement and Great Expectations."""

from __future__ import annotations

import json
import math
import sys
import tempfile
from pathlib import Path
from typing import Any

import duckdb

import gateway
from benchmarks.harness import (
    DUCKBQ,
    ROOT,
    best_runs,
    best_seconds,
    duration,
    is_quick,
    peer_python,
    print_markdown,
    ratio,
    run_process,
)
from gateway.checks.quality import check_quality

SUITE = ROOT / "benchmarks/quality.yaml"
PEER_PACKAGES = ("great-expectations==1.24.1", "pyarrow")

# Each kind of defect is in a few rows, so that the rivals' counts can be compared.
TRADES = """
SELECT
    CASE WHEN i % 100003 = 7 THEN i - 1 ELSE i END AS id,
    TIMESTAMP '2026-03-02' + to_microseconds(i * 2000) AS ts,
    CASE WHEN i % 50021 = 1 THEN 'bad' ELSE chr(65 + (hash(i) % 26)::INT) || 'SH' || (hash(i + 1) % 10) END AS symbol,
    CASE WHEN i % 997 = 0 THEN NULL WHEN i % 70001 = 2 THEN 'XXXX'
         ELSE ['XCME', 'XCBT', 'XNYM'][(1 + hash(i + 2) % 3)::INT] END AS venue,
    CASE WHEN i % 90001 = 3 THEN 'hold' WHEN hash(i + 3) % 2 = 0 THEN 'buy' ELSE 'sell' END AS side,
    CASE WHEN i % 10007 = 4 THEN NULL WHEN i % 30011 = 5 THEN -1 ELSE 100 + hash(i + 4) % 4000 / 4 END AS price,
    CASE WHEN i % 20011 = 6 THEN -5 ELSE 1 + (hash(i + 5) % 500)::BIGINT END AS size,
    100 + hash(i + 6) % 4000 / 4 AS bid,
    bid + CASE WHEN i % 40009 = 8 THEN -0.25 ELSE 0.25 END AS ask
FROM range({rows}) AS numbers(i)
"""

HAND_WRITTEN = """
SELECT
    count(*),
    count(*) - count(id), count(*) - count(ts), count(*) - count(symbol), count(*) - count(venue),
    count(*) - count(price), count(*) - count(size),
    count(id) - count(DISTINCT id),
    count(*) FILTER (price NOT BETWEEN 0.01 AND 10000),
    count(*) FILTER (size NOT BETWEEN 1 AND 1000),
    count(*) FILTER (bid NOT BETWEEN 0.01 AND 10000),
    count(*) FILTER (ask NOT BETWEEN 0.01 AND 10000),
    count(*) FILTER (side NOT IN ('buy', 'sell')),
    count(*) FILTER (venue NOT IN ('XCME', 'XCBT', 'XNYM')),
    count(*) FILTER (NOT regexp_full_match(symbol, '[A-Z]{{3}}[0-9]')),
    count(*) FILTER (bid > ask),
    avg(price), max(size), min(bid), sum(size)
FROM '{path}'
"""


def ours(path: Path) -> list[Any]:
    with gateway.connect(path) as connection:
        return list(check_quality(connection, SUITE).metrics.values())


def by_hand(path: Path) -> list[Any]:
    with duckdb.connect() as connection:
        return list(connection.execute(HAND_WRITTEN.format(path=path)).fetchall()[0])


def scans(path: Path) -> tuple[int, int]:
    """How often the plan reads the table: in the GoogleSQL, and in DuckDB's physical plan."""
    with gateway.connect(path) as connection, duckdb.connect() as local:
        groups = check_quality(connection, SUITE, dry_run=True).plan.groups
        queries = [connection.transpile(group.sql, policy="research", encode=True) for group in groups]
        local.read_parquet(str(path)).create_view("trades")
        plans = [local.execute(f"EXPLAIN (FORMAT json) {query.duckdb_sql}").fetchall()[0][1] for query in queries]
    return sum(len(query.scans) for query in queries), sum(plan.count('"Function"') for plan in plans)


def measure(rows: int, path: Path) -> list[tuple[str, ...]]:
    duckdb.sql(TRADES.format(rows=rows)).write_parquet(str(path))
    script = ROOT / "benchmarks/quality_great_expectations.py"
    peer_run = run_process(
        [peer_python("great-expectations", *PEER_PACKAGES), "-P", script, path], env={"GX_ANALYTICS_ENABLED": "false"}
    )
    peer = json.loads(peer_run.output)
    for values in zip(ours(path), by_hand(path), peer["values"], strict=True):
        if not all(math.isclose(value, values[0], rel_tol=1e-9) for value in values):
            raise RuntimeError(f"The rivals disagree: {values}")

    seconds = best_seconds({"ours": lambda: ours(path), "by hand": lambda: by_hand(path)}, warm_up=False)
    statement = f"import duckdb; print(duckdb.sql({HAND_WRITTEN.format(path=path)!r}).fetchall())"
    commands = {
        "ours": [*DUCKBQ, "check", "quality", SUITE, "--on", path],
        "by hand": [sys.executable, "-c", statement],
    }
    runs = best_runs(commands, exits=(0, 1))
    times = {
        "Python, after imports": (seconds["ours"], seconds["by hand"], peer["seconds"]),
        "whole process": (runs["ours"].seconds, runs["by hand"].seconds, peer_run.seconds),
    }
    return [
        (f"{rows:,}", interface, duration(own), duration(hand), ratio(own, hand), duration(other), ratio(own, other))
        for interface, (own, hand, other) in times.items()
    ]


def main() -> None:
    sizes = [10_000] if is_quick(__doc__) else [10_000, 10_000_000]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trades.parquet")
        lines = [line for rows in sizes for line in measure(rows, path)]
        emitted, local = scans(path)
    headers = ["Rows", "Interface", "duckbq", "By hand", "duckbq / by hand", "Great Expectations", "duckbq / GX"]
    print_markdown("Twenty quality checks on a Parquet file", headers, lines)
    print(f"Scans of the table: {local} on DuckDB, {emitted} in the GoogleSQL. All three give the same 20 values.")


if __name__ == "__main__":
    main()
