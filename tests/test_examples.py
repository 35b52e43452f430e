"""Runs the research notebook, the script and the cell magic in a real kernel."""

import ast
import contextlib
import re
import sys
from pathlib import Path

import nbformat
import pandas
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parent.parent
EXTRA_CELLS = {
    "connection": """
%load_ext gateway
del con
gw = gateway.connect(market_tables(), policy="research", tiebreak={"trades": ["trade_id"], "quotes": ["quote_id"]})
symbol = "ES"
""",
    "bars": "%%duckbq bars\nSELECT DISTINCT time_bucket(INTERVAL 5 MINUTE, ts) FROM trades WHERE symbol = $symbol",
    "parity": "gw.parity(\"SELECT date_trunc('minute', ts), count(*) FROM quotes GROUP BY ALL\")",
    "refusal": "%%duckbq\nSELECT symbol, first(price) AS open FROM trades GROUP BY symbol",
    "table": "%%duckbq\nCREATE TEMP TABLE chosen AS FROM trades WHERE symbol = $symbol; SET VARIABLE n = 1;",
    "next cell": "%%duckbq\nSELECT DISTINCT symbol, side FROM chosen WHERE size >= getvariable('n')",
    "described": "%%duckbq\nDESCRIBE chosen",
    "typo": "%%duckbq\nSELECT sise FROM chosen",
    "script": f"%run -i '{ROOT / 'examples' / 'research.py'}'",
    "set-up": """
import pandas
del gw
one = gateway.connect({"t": {"s": ["a", "<b>"], "n": [1, 2]}, "big": {"n": range(200_000)}}, policy="research")
wanted, t, low = pandas.DataFrame({"s": ["<b>"]}), pandas.DataFrame({"hidden": [0]}), 0
""",
    "frames": "%%duckbq\nSELECT s, n, '$absent' AS text FROM t JOIN wanted USING (s) WHERE n > $low",
    "staging": "staged = one.writer.stage(pandas.DataFrame({'n': [7, 35]}))",
    "staged": "%%duckbq\nSELECT sum(n) FROM staged",
    "explain": "%%duckbq --explain\nSELECT n FROM t",
    "no variable": "%%duckbq\nSELECT $absent",
    "slow": "one = gateway.connect({'big': {'n': range(10**6)}}, policy='research', timeout=1.2)",
    "progress": "%%duckbq\nSELECT count(*) FROM big a, big b WHERE a.n * b.n = a.n + b.n - 7",
    "second": "two = gateway.connect({})",
    "ambiguous": "%%duckbq\nSELECT 1",
    "chosen": "%%duckbq --on two\nSELECT 41 + 1",
}


@pytest.fixture(scope="module")
def executed(tmp_path_factory):
    notebook = nbformat.read(ROOT / "examples" / "research.ipynb", 4)
    for source in EXTRA_CELLS.values():
        notebook.cells.append(nbformat.v4.new_code_cell(source, metadata={"tags": ["raises-exception"]}))
    folder = tmp_path_factory.mktemp("kernel")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT))
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
        patch.setenv("IPYTHONDIR", str(folder))
        NotebookClient(notebook, timeout=180, resources={"metadata": {"path": folder}}).execute()
    return notebook.cells


def shown(cell, kind="text/html"):
    return "".join(output.get("data", {}).get(kind, "") for output in cell.outputs)


def extra(cells, name):
    return cells[list(EXTRA_CELLS).index(name) - len(EXTRA_CELLS)]


def test_the_notebook_shows_what_it_shows_on_duckdb(executed, tmp_path):
    import duckdb

    from gateway.demo import market_tables

    with duckdb.connect(tmp_path / "market.duckdb") as con:
        for name, rows in market_tables().items():
            con.from_arrow(rows).create(name)
    cells = [cell for cell in executed[: -len(EXTRA_CELLS)] if cell.cell_type == "code"]
    assert shown(cells[-1], "image/png")
    connecting = re.search(r"# Was: (.*)", cells[0].source)[1]
    with contextlib.chdir(tmp_path):
        names = {"duckdb": duckdb, "pd": pandas}
        exec(f"{connecting}.execute(\"SET TimeZone = 'UTC'\")", names)
        for cell in cells[1:-1]:
            *statements, last = ast.parse(cell.source).body
            exec(compile(ast.Module(statements, []), "cell", "exec"), names)
            value = eval(ast.unparse(last), names)
            html = (
                value._repr_html_() if isinstance(value, pandas.DataFrame) else value._repr_mimebundle_()["text/html"]
            )
            assert shown(cell) == html


def test_results_verdicts_and_refusals(executed):
    bars, parity, refusal = (extra(executed, name) for name in ("bars", "parity", "refusal"))
    assert "First 10 of 78 rows" in shown(bars)
    assert "GoogleSQL</summary>" in shown(bars)
    assert ">same (390 rows" in shown(parity)
    assert "underline" in shown(refusal)
    assert (refusal.outputs[-1].ename, len(refusal.outputs[-1].traceback)) == ("TranspilationError", 1)


def test_cells_share_a_session(executed):
    assert extra(executed, "table").outputs == []
    assert "2 rows" in shown(extra(executed, "next cell"))
    assert "6 rows" in shown(extra(executed, "described"))
    failure = extra(executed, "typo").outputs[-1]
    assert (failure.ename, len(failure.traceback)) == ("BinderException", 1)
    assert ">42<" in shown(extra(executed, "staged"))


def test_the_script(executed):
    printed = "".join(output.text for output in extra(executed, "script").outputs)
    assert printed.count("3 rows") == 2


def test_variables_are_parameters_and_tables_but_hide_no_table(executed):
    html = shown(extra(executed, "frames"))
    assert ">&lt;b&gt;</td>" in html
    assert "1 row" in html
    assert "needs a variable called absent" in extra(executed, "no variable").outputs[0].evalue


def test_options(executed):
    assert "Cost: unknown" in shown(extra(executed, "explain"))
    assert "--on one or --on two" in extra(executed, "ambiguous").outputs[0].evalue
    assert ">42<" in shown(extra(executed, "chosen"))


def test_a_slow_query_shows_a_bar_and_clears_it(executed):
    bar, failure = extra(executed, "progress").outputs
    assert (bar.output_type, bar.data["text/html"], failure.ename) == ("display_data", "", "QueryTimeoutError")
