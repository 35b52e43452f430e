import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pytest

ROOT = Path(__file__).parents[3]
WINDOW = "SELECT lag(price) OVER (ORDER BY ts) FROM trades"


@pytest.fixture
def on(duckbq, market_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: duckbq(*arguments, "--on", market_folder)


def test_demo(duckbq):
    shown = duckbq("demo")
    assert shown.code == 0
    for part in ("GROUP BY", "MAX(bid_size)", "deepest", "Parity: same", "Unsupported construct: WindowFunction"):
        assert part in shown.out


def test_demo_data_overwrites_nothing(duckbq, tmp_path):
    assert duckbq("demo", "--save", tmp_path).code == 0
    assert duckbq("demo", "--save", tmp_path).code == 2


def test_demo_data_follows_no_settings_for_other_tables(duckbq, tmp_path, monkeypatch):
    assert duckbq("demo", "--save", tmp_path / "plain").code == 0
    monkeypatch.chdir(tmp_path)
    (tmp_path / "duckbq.toml").write_text(
        'time_zone = "Asia/Tokyo"\nrow_order = { trades = ["seq"] }\npartitions = { quotes = "day" }\n'
    )
    assert duckbq("demo", "--save", "again").code == 0
    assert (tmp_path / "again/trades.parquet").read_bytes() == (tmp_path / "plain/trades.parquet").read_bytes()


def test_transpile_and_explain(on):
    sql = "SELECT symbol FROM trades WHERE size > 5"
    googlesql = on("transpile", sql).out
    assert json.loads(on("transpile", sql, "--json").out)["sql"] == googlesql.strip()
    assert on("explain", sql).out.startswith(googlesql)
    assert json.loads(on("explain", sql, "--json").out)["bytes"] is None


@pytest.mark.parametrize("engine", ["embedded", "reference"])
def test_query_as_json(on, tmp_path, engine):
    (tmp_path / "q.sql").write_text(
        "SELECT symbol FROM instruments WHERE symbol <> $s AND instrument_id > $n ORDER BY 1"
    )
    document = json.loads(on("query", "q.sql", "-p", "s=ES", "-p", "n=0", "--engine", engine, "--json").out)
    assert (document["ok"], document["rows"]) == (True, [{"symbol": "CL"}, {"symbol": "GC"}])


def test_a_cut_table_says_so(on):
    lines = on("query", "FROM trades", "--rows", 2).out.splitlines()
    assert len(lines) == 5
    assert lines[-1].startswith("First 2")


@pytest.mark.parametrize("name", ["out.parquet", "out.csv", "out.jsonl"])
def test_output_files_hold_every_row(on, market_folder, name):
    assert on("query", "FROM quotes", "-o", name).code == 0
    total = "SELECT count(*), sum(quote_id), max(bid) FROM '{}'".format
    assert duckdb.sql(total(name)).fetchall() == duckdb.sql(total(market_folder / "quotes.parquet")).fetchall()


def test_a_refusal_exits_1_with_its_place(on):
    refused = on("query", WINDOW, "--json")
    assert refused.code == 1
    assert refused.err.startswith("Unsupported construct: WindowFunction.")
    assert "^^^" in refused.err
    assert json.loads(refused.out)["error"]["construct"] == "WindowFunction"
    assert on("query", WINDOW, "--policy", "research").code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["query", "missing.sql"], "missing.sql"),
        (["query", "SELECT 1", "-o", "out.xlsx"], ".parquet"),
        (["query", "SELECT 1", "-o", "no/out.csv"], "no folder"),
        (["query", "SELECT 1", "--policy", "loose"], "loose"),
        (["query", "SELECT 1", "-p", "x"], "NAME=VALUE"),
        (["parity", "missing.sql"], "missing.sql"),
    ],
)
def test_bad_usage_exits_2_with_one_line(on, arguments, message):
    failed = on(*arguments)
    assert (failed.code, failed.err.count("\n")) == (2, 1)
    assert message in failed.err


def test_values_cannot_drive_the_terminal(duckbq):
    for sql in ("SELECT '\x1b[2J[red]' AS \"\x1b]0;x\"", 'SELECT "\x1b[2J"'):
        shown = duckbq("query", sql)
        assert "\x1b" not in shown.out + shown.err
        assert r"\x1b[2J" in shown.out + shown.err


def test_a_sweep_leaves_evidence(on, tmp_path):
    (tmp_path / "good.sql").write_text("-- volume\nSELECT symbol, sum(size) FROM trades WHERE size > $n GROUP BY 1")
    (tmp_path / "bad.sql").write_text(f"-- lagged\n{WINDOW}")
    assert on("parity", "good.sql", "-p", "n=1", "--rows", 50).code == 0
    swept = on("parity", tmp_path, "-p", "n=1", "--generated", "--json")
    assert swept.code == 1
    assert {case["name"]: case["outcome"] for case in json.loads(swept.out)["cases"]} == {
        "lagged": "refused",
        "volume": "same",
    }
    evidence = (tmp_path / "logs" / "tract2_test_run.log").read_text()
    for part in (f"duckdb {duckdb.__version__}", "volume: same", WINDOW, "GoogleSQL:"):
        assert part in evidence


def test_a_missing_extra_says_what_to_install(on, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("gateway.engines.reference")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "wasmtime", None)
    assert "pip install 'duckbq[reference]'" in on("query", "SELECT 1", "--engine", "reference").err


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "gateway", *map(str, arguments)]
    log = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_start_up_imports_only_what_it_needs(market_folder):
    assert not imported_by("--help") & {"duckdb", "pyarrow", "pydantic", "sqlglot"}
    assert not imported_by("query", "FROM trades", "--on", market_folder) & {"pandas", "rich", "wasmtime"}


def test_ctrl_c_stops_a_query_and_leaves_no_file(market_folder, tmp_path):
    endless = "SELECT count(*) FROM quotes a, quotes b, quotes c WHERE a.bid * b.bid = c.bid * a.ask + 7"
    arguments = ["query", endless, "--on", market_folder, "--policy", "research", "-o", tmp_path / "out.csv"]
    with subprocess.Popen(
        [sys.executable, "-m", "gateway", *arguments],
        cwd=ROOT,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    ) as process:
        try:
            while not any(tmp_path.iterdir()) and process.poll() is None:
                time.sleep(0.05)
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            assert (process.wait(20), process.stderr.read().strip()) == (130, b"")
        finally:
            process.kill()
    assert not any(tmp_path.iterdir())


def test_digits_that_meet_a_text_column_are_text(duckbq, tmp_path):
    (tmp_path / "t.csv").write_text("id,code\n1,7203\n2,07203\n3,ES\n")
    options = "--on", tmp_path / "t.csv", "-p", "s=7203", "-p", "n=10", "--json"
    sql = "SELECT id * $n AS n FROM t WHERE code = $s"
    assert json.loads(duckbq("query", sql, *options).out)["rows"] == [{"n": 10}]
    (tmp_path / "s.sql").write_text(
        f"CREATE TABLE u AS FROM t; CREATE TABLE v AS {sql.replace('FROM t', 'FROM u')}; FROM v"
    )
    assert json.loads(duckbq("run", tmp_path / "s.sql", *options).out)["results"][-1]["rows"] == [{"n": 10}]
