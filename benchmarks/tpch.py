"""TPC-H's 22 queries, which we did not write: how often each compiler gives DuckDB's answer, and how long it takes."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import gateway
from benchmarks.harness import is_quick, peer_python, run_process
from benchmarks.transpile import print_answers, print_times, times

_GENERATOR = "duckdb==1.2.2"
"""Its wheel has the tpch extension built in, where later ones download it."""
_GENERATE = """
import duckdb, json, sys
connection = duckdb.connect(config={"autoinstall_known_extensions": False})
connection.execute(f"CALL dbgen(sf = {sys.argv[1]})")
for (name,) in connection.execute("SHOW TABLES").fetchall():
    connection.table(name).to_parquet(f"{sys.argv[2]}/{name}.parquet")
print(json.dumps([query for _, query in connection.execute("FROM tpch_queries()").fetchall()]))
"""


def generate(scale: float) -> tuple[dict[str, pa.Table], list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        run = run_process([peer_python("tpch", _GENERATOR), "-c", _GENERATE, str(scale), folder])
        return {path.stem: pq.read_table(path) for path in Path(folder).glob("*.parquet")}, json.loads(run.output)


def main() -> None:
    scale = 0.001 if is_quick(__doc__) else 0.003
    tables, queries = generate(scale)
    local = gateway.connect(tables, policy="research")
    results = (local.query(sql).to_arrow() for sql in queries)
    with_rows = sum(any(column.null_count < len(column) for column in result.columns) for result in results)
    title = f"Answers to TPC-H at scale {scale}, where {with_rows} of the {len(queries)} queries find rows"
    print_answers(title, tables, queries)
    print_times("Compile time of TPC-H", times("of TPC-H", tables, queries, 5))


if __name__ == "__main__":
    main()
