import json
from importlib.metadata import version

import pytest
from pyarrow import parquet

import gateway
from tests.support.notebooks import market

SCRIPT = """-- the buys
CREATE TEMP TABLE buys AS FROM trades WHERE side = $side;
SET VARIABLE least = (SELECT min(size) FROM buys);
COPY (SELECT count(*) AS n FROM buys) TO 'counted.csv';

SELECT n, getvariable('least') AS least, ';' AS text FROM 'counted.csv';
"""


@pytest.fixture
def on(duckbq, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    for name, rows in market().items():
        parquet.write_table(rows, tmp_path / "data" / f"{name}.parquet")
    (tmp_path / "script.sql").write_text(SCRIPT)
    return lambda *arguments: duckbq(*arguments, "--on", "data")


def test_run(on):
    buys = market()["trades"]["side"].to_pylist().count("B")
    done = on("run", "script.sql", "-p", "side=B", "--engine", "reference", "--policy", "research")
    assert (done.code, done.out.split()[:3], done.err) == (0, ["n", "least", "text"], "3 jobs, 0 B billed.\n")
    document = json.loads(on("run", "script.sql", "-p", "side=B", "--json").out)
    assert document["results"] == [{"line": 6, "rows": [{"n": buys, "least": -7, "text": ";"}]}]


@pytest.mark.parametrize(
    ("ending", "code", "message", "has_run"),
    [
        ("SELEC 1", 1, "syntax error", False),
        ("SELECT $other", 2, "$other needs a value", False),
        ("SELECT sise FROM buys", 1, "line 7", True),
        ("DROP TABLE trades", 2, "no statement can change", True),
    ],
)
def test_run_stops_at_a_mistake(on, tmp_path, ending, code, message, has_run):
    done = on("run", SCRIPT.partition("\n")[2].replace("\n\n", "\n\n\n") + ending, "-p", "side=B")
    assert (done.code, (tmp_path / "counted.csv").exists()) == (code, has_run)
    assert message in done.err


def test_tables_describe_and_version(on, duckbq):
    assert on("tables").out.split() == json.loads(on("tables", "--json").out)["tables"] == sorted(market())
    assert "DECIMAL(38,9)" in on("describe", "trades").out
    assert json.loads(on("describe", "bars", "--json").out)["columns"][0]["type"] == "DATE"
    assert "Did you mean trades?" in on("describe", "trade").err
    assert duckbq("--version").out.startswith(f"duckbq {version('duckbq')} ")


def test_transpiled_sql_runs_as_it_is_printed(on):
    sql = """SELECT count(*) AS n, max(note || $text || '@text') AS text, max(size * $ratio) AS scaled FROM trades
        WHERE ts >= $day AND symbol IN $names AND size - $low > 0 AND price > $price AND (side = 'B') = $buys"""
    values = {"text": 'a"\\\n\x85é @low', "ratio": 0.1, "day": "2026-01-01", "names": ["ES", "CL"], "low": -3}
    values |= {"price": "1.50", "buys": True}
    options = [word for name, value in values.items() for word in ("-p", f"{name}={json.dumps(value)}")]
    printed = on("transpile", sql, *options, "--policy", "research").out
    with gateway.connect("data", engine="reference", policy="research") as gw:
        assert list(gw.native(printed).rows()) == list(gw.query(sql, values).rows()) != [(0, None, None)]


def test_parity_proves_a_script_and_spares_its_files(on, tmp_path):
    (tmp_path / "counted.csv").write_text("mine")
    (tmp_path / "other.csv").write_text("mine")
    more = f"COPY buys TO '{tmp_path / 'other.csv'}'; SELECT count(*) FROM trades, 'data/bars.parquet';"
    (tmp_path / "script.sql").write_text(SCRIPT + more)
    done = on("parity", "script.sql", "-p", "side=B", "--policy", "research", "--rows", "40", "--json")
    assert [case["outcome"] for case in json.loads(done.out)["cases"]] == ["same"] * 6
    assert [(tmp_path / name).read_text() for name in ("counted.csv", "other.csv")] == ["mine", "mine"]


def test_parity_tells_ties_refusals_and_differences_in_a_script(monkeypatch):
    from gateway.sessions.queries import Queries

    script = """CREATE TABLE some_ AS FROM trades ORDER BY side LIMIT 3; SELECT hash(size) FROM trades;
        SELECT nope FROM some_; EXPORT DATABASE 'out'; CREATE TABLE low AS FROM trades WHERE size < 5;"""
    with gateway.connect(market(), policy="research") as gw:
        outcomes = [verdict.outcome for verdict in gw.parity_of_script(script)]
        assert outcomes == ["depends on ties", "refused", "skipped", "unjudged", "same"]
        fill = Queries.fill
        monkeypatch.setattr(Queries, "fill", lambda self, table, sql, *rest: fill(self, table, sql.replace("+", "-")))
        assert gw.parity_of_script("CREATE TABLE t AS SELECT size + 1 AS n FROM trades")[0].outcome == "different"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", "data", "--on", "data"), "neither SQL nor a file"),
        (("explain", "script", "--on", "data"), "neither SQL nor a file"),
        (("run", "/* nothing */", "--on", "data"), "no statement"),
        (("run", "FROM trades"), "line 1.\nThere is no target"),
        (("query", "FROM trades"), "There is no target"),
        (("transpile", "script.sql", "--on", "data"), "`duckbq run`"),
    ],
)
def test_a_newcomers_slip_is_named(on, duckbq, arguments, message):
    done = duckbq(*arguments)
    assert done.code
    assert message in done.err
