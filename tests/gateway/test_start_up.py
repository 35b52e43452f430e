"""A first query pays for importing only what it uses."""

import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

ROOT = Path(__file__).parents[2]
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
    assert not modules & {*UNUSED_BY_A_PLAIN_QUERY, "numpy.version"}


def test_a_command_keeps_its_output_its_exit_code_and_its_exit_handlers():
    program = """if True:
        import atexit, gateway.cli
        def command():
            atexit.register(print, "handled")
            print("unflushed")
            gateway.cli.common.finish(False)
        gateway.cli.app.command("mine")(command)
        gateway.cli.main()
    """
    done = subprocess.run([sys.executable, "-E", "-c", program, "mine"], capture_output=True, text=True, cwd=ROOT)
    assert (done.stdout, done.returncode) == ("unflushed\nhandled\n", 1)


def test_declared_quality_checks_start_no_event_loop(tmp_path):
    modules = imported_by(tmp_path, "-c", "import gateway.checks.quality")
    assert "gateway.model" in modules
    assert "asyncio" not in modules


def test_a_command_shows_nanoseconds_without_pandas(tmp_path):
    instant = pa.timestamp("ns")
    columns = {"times": pa.array([[1]], pa.list_(instant)), "pair": pa.array([{"at": 2}], pa.struct({"at": instant}))}
    pq.write_table(pa.table({**columns, "clock": pa.array([3], pa.time64("ns"))}), tmp_path / "t.parquet")
    command = [sys.executable, "-m", "gateway", "query", "--on", tmp_path, "--policy", "hybrid", "FROM t"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert all(f"00:00:00.00000000{digit}" in shown for digit in "123")
