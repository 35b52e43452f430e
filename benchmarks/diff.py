"""A diff of two local copies beside a hand-written join and reladiff, and the rows fetched across engines."""

from __future__ import annotations

import tempfile
from pathlib import Path
from unittest import mock

import duckdb

import gateway
from benchmarks.harness import best_seconds, duration, is_quick, peer_python, print_markdown, ratio, run_process
from gateway.checks.diff import diff_tables, running

VALUES = ("ts", "symbol", "price", "size")
TRADES = """
SELECT i AS id, TIMESTAMPTZ '2026-03-02 00:00:00+00' + to_microseconds(i * 200_000) AS ts,
    'S' || (hash(i) % 500) AS symbol, (hash(i + 1) % 40_000) / 4 + (i % {every} = 7 AND {spoiled})::INT AS price,
    (hash(i + 2) % 900)::BIGINT AS size
FROM range({rows}) numbers(i)
"""
BY_HAND = f"""
SELECT count(*) FILTER (b.id IS NULL), count(*) FILTER (a.id IS NULL),
    {", ".join(f"count(*) FILTER (a.{name} IS DISTINCT FROM b.{name})" for name in VALUES)}
FROM read_parquet($left) a FULL JOIN read_parquet($right) b USING (id)
"""
RELADIFF = f"""
import sys, time
from reladiff import connect_to_table, diff_tables
started = time.perf_counter()
left, right = (connect_to_table("duckdb:///" + sys.argv[1], name, "id") for name in ("copy_0", "copy_1"))
print(len(list(diff_tables(left, right, extra_columns={VALUES}))), time.perf_counter() - started)
"""


def trades(rows: int, spoiled: bool) -> duckdb.DuckDBPyRelation:
    return duckdb.sql(TRADES.format(rows=rows, every=rows // 10, spoiled=spoiled))


def local_copies(rows: int, folder: Path) -> list[object]:
    left, right = (str(folder / f"{name}{rows}.parquet") for name in ("left", "right"))
    trades(rows, False).to_parquet(left)
    trades(rows, True).to_parquet(right)

    def ours() -> None:
        assert diff_tables(left, right, key="id").tables[0].columns == {"price": 10}

    def by_hand() -> None:
        assert duckdb.connect().execute(BY_HAND, {"left": left, "right": right}).fetchall() == [(0, 0, 0, 0, 10, 0)]

    best = best_seconds({"ours": ours, "by hand": by_hand}, rounds=3)
    database = folder / f"copies{rows}.duckdb"
    with duckdb.connect(database) as con:
        con.execute(f"CREATE TABLE copy_0 AS FROM '{left}'; CREATE TABLE copy_1 AS FROM '{right}'")
    found, seconds = run_process(
        [peer_python("reladiff", "reladiff==0.6.0", "duckdb", "pytz"), "-c", RELADIFF, database]
    ).output.split()
    assert found == "20"  # each changed row, from both sides
    return [
        *(f"{rows:,}", duration(best["ours"]), duration(best["by hand"]), ratio(best["ours"], best["by hand"])),
        *(duration(float(seconds)), ratio(best["ours"], float(seconds))),
    ]


def across_engines(rows: int, engine: str) -> list[object]:
    """The reference engine cannot hold a million rows, so a second DuckDB stands in, kept apart from the first."""
    left, right = ({"t": trades(rows, each).to_arrow_table()} for each in (False, True))
    with (
        gateway.connect(right, engine=engine, timeout=600) as remote,
        mock.patch.object(running._Run, "_both_local", return_value=None),
        mock.patch.object(running._Run, "_beside_the_left", return_value=None),
        mock.patch.object(running._Run, "_copied", return_value=None),
    ):
        (found,) = diff_tables(left, remote, key="id").tables
    assert found.columns == {"price": 10}
    return [engine, f"{rows:,}", found.changed, f"{found.rows_fetched:,}", f"{found.rows_fetched / rows:.2%}"]


def main() -> None:
    quick = is_quick(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        rows = [local_copies(size, Path(folder)) for size in (10_000, 100_000 if quick else 10_000_000)]
    print_markdown(
        "Two local copies", ["Rows", "duckbq", "By hand", "duckbq / by hand", "reladiff", "duckbq / reladiff"], rows
    )
    headers = ["The other engine", "Rows", "Differing", "Rows fetched from both sides", "Share"]
    sizes = {"reference": 2_000 if quick else 20_000, "embedded": 100_000 if quick else 1_000_000}
    print_markdown("Across engines", headers, [across_engines(size, engine) for engine, size in sizes.items()])


if __name__ == "__main__":
    main()
