"""A first query pays for importing only what it uses."""

import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq

UNUSED_BY_A_PLAIN_QUERY = (
    "asyncio",
    "pandas",
    "polars",
    "pyarrow.compute",
    "pyarrow.dataset",
    "pyarrow.parquet",
    "gateway.checks",
    "gateway.connection.explanation",
    "gateway.connection.hybrid",
    "gateway.connection.saving",
    "gateway.connection.writer",
    "gateway.core.googlesql",
    "gateway.engines.bigquery",
    "gateway.engines.reference",
    "gateway.io.csv_layout",
    "gateway.io.text_files",
    "gateway.parity",
    "gateway.sessions",
    "transpiler.hybrid.planning",
    "transpiler.passes.bounds.flow",
)
SQL = "SELECT symbol, sum(price) FROM trades GROUP BY symbol"


def imported_by(folder, *arguments):
    pq.write_table(pa.table({"symbol": ["A", "B"], "price": [1.5, 2.5]}), folder / "trades.parquet")
    done = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_a_first_query_from_python(tmp_path):
    program = f"import gateway; gateway.connect({str(tmp_path)!r}).query({SQL!r}).to_arrow()"
    modules = imported_by(tmp_path, "-c", program)
    assert "transpiler.pipeline" in modules
    assert not modules & {*UNUSED_BY_A_PLAIN_QUERY, "gateway.render.display", "pydantic", "rich", "typer"}


def test_a_first_query_from_the_command_line(tmp_path):
    modules = imported_by(tmp_path, "-m", "gateway", "query", "--on", str(tmp_path), SQL)
    assert "transpiler.pipeline" in modules
    assert not modules & {*UNUSED_BY_A_PLAIN_QUERY}


def test_declared_quality_checks_start_no_event_loop(tmp_path):
    modules = imported_by(tmp_path, "-c", "import gateway.checks.quality")
    assert "gateway.model" in modules
    assert "asyncio" not in modules
