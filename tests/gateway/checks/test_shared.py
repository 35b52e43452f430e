"""What all checks share: how they take a target, and how their reports show."""

import json
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import gateway
from gateway.checks import graph
from gateway.checks.dictionary import DictionaryValidator, check_data
from gateway.checks.quality import SuiteError, check_quality

HOSTILE = "<script>\x1b[2J"
DICTIONARY = {
    "name": "desk",
    "version": "1.0",
    "schemas": [{"name": "trade", "fields": [{"name": "size", "valueType": "integer", "unique": True}]}],
}


def data_report(values):
    return check_data(DICTIONARY, on={"trade": pa.table({"size": values})})


def quality_report(values):
    suite = {"table": "trade", "checks": [{"pattern": {"column": "size", "regex": "[0-9]+"}}]}
    return check_quality({"trade": pa.table({"size": values})}, suite, samples=1)


@pytest.mark.parametrize("report_on", [data_report, quality_report])
def test_a_report_is_true_only_if_it_is_ok(report_on):
    assert report_on(["1", "2"])
    assert not report_on(["1", "x"])


@pytest.mark.parametrize("report_on", [data_report, quality_report])
def test_a_report_shows_hostile_text_as_text(report_on):
    report = report_on([HOSTILE])
    assert r"<script>\x1b[2J" in repr(report)
    assert "&lt;script&gt;" in report._repr_html_() and "<script>" not in report._repr_html_()


def test_a_connection_that_is_passed_stays_open():
    with gateway.connect({"trade": pa.table({"size": [1]})}) as gw:
        assert check_data(DICTIONARY, on=gw)
        assert check_quality(gw, {"table": "trade", "checks": [{"unique": "size"}]})
        assert gw.query("SELECT size FROM trade").to_pylist() == [{"size": 1}]
        with pytest.raises(SuiteError, match="not a Gateway"):
            check_quality("suite.yaml", gw)


@pytest.mark.parametrize(
    "rows", [[{"size": 1}, {"size": "x"}, {}, {"size": "1"}], pd.DataFrame({"size": [1, "x", float("nan"), "1"]})]
)
def test_rows_of_mixed_types_are_checked(rows):
    found = {(each.line, each.reason) for each in check_data(DICTIONARY, {"trade": rows}).samples}
    assert found == {(2, "INVALID_VALUE_TYPE"), (1, "INVALID_BY_UNIQUE"), (4, "INVALID_BY_UNIQUE")}


def test_a_decimal_metric_is_never_rounded():
    table = pa.table({"small": [Decimal("0.1")], "large": [Decimal("12345678901234567890.01")]})
    suite = {"table": "t", "checks": [{"name": name, "metric": f"sum({name})"} for name in table.column_names]}
    assert check_quality({"t": table}, suite).metrics == {"small": 0.1, "large": "12345678901234567890.01"}


def test_broken_unicode_is_an_error_of_its_check_alone():
    checks = [{"accepted_values": {"column": "a", "values": ["\ud800"]}}, {"unique": "a"}]
    report = check_quality({"t": pa.table({"a": ["x"]})}, {"table": "t", "checks": checks})
    assert [check.status for check in report.checks] == ["error", "pass"]


def test_a_graph_is_checked_and_written_on_a_target_and_its_reports_show(tmp_path):
    files = Path(__file__).parents[3] / "examples/graph"
    spec = graph.load_spec(files / "markets.ontology.yaml", files / "markets.binding.yaml")
    gateway.connect(target := tmp_path / "markets.duckdb", create=True).close()
    assert graph.materialize(spec, files / "trades.json", on=target).row_counts
    assert repr(graph.validate_tables(spec, on=target)) == "The tables are valid."

    hostile = {"name": "g", "nodes": [{"node_id": "n", "entity_name": HOSTILE}]}
    report = graph.validate_extracted_graph(spec, hostile, on=target)
    assert repr(report).endswith("1 failure.") and "\x1b" not in repr(report)
    assert "&lt;script&gt;" in report._repr_html_()


@pytest.mark.parametrize("rows", [[{"size": 1}, {"size": "x"}], pd.DataFrame({"size": [1, "x"]})])
def test_a_batch_of_mixed_types_is_submitted(rows):
    with DictionaryValidator(DICTIONARY) as validator:
        assert [error.record for error in validator.submit_batch("trade", rows, ["a", "b"])] == ["b"]
        assert validator.report().records == {"trade": 2}


def test_a_pattern_on_numbers_says_what_to_do():
    [check] = quality_report([1]).checks
    assert check.status == "error" and "needs text, but size is BIGINT" in check.message


@pytest.mark.parametrize(("value", "cause"), [({"name": "g", "nodes": 1}, "nodes: Input should be"), ([], "a list")])
def test_what_is_no_graph_is_named(value, cause):
    with pytest.raises(graph.GraphInputError, match=cause), graph.stage_graph(value):
        pass


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        (["check", "data", "dictionary.json", "trade.csv"], '"INVALID_BY_UNIQUE": 2'),
        (["diff", "trade.csv", "copy.csv"], '"only_left": 1'),
    ],
)
def test_a_check_of_local_files_transpiles_nothing(tmp_path, arguments, found):
    (tmp_path / "dictionary.json").write_text(json.dumps(DICTIONARY))
    (tmp_path / "trade.csv").write_text("size\n1\n2\n2\n")
    (tmp_path / "copy.csv").write_text("size\n1\n2\n")
    files = [tmp_path / each if "." in each else each for each in arguments]
    command = [sys.executable, "-X", "importtime", "-m", "gateway", *files, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert found.replace(" ", "") in done.stdout.replace(" ", "")
    assert "duckdb" in done.stderr
    assert "sqlglot" not in done.stderr


@pytest.mark.parametrize("engine", ["embedded", "reference"])
def test_a_cold_connection_runs_a_checks_own_sql_and_keeps_its_policy_for_the_users(engine):
    sql = "SELECT size, count(*) OVER () FROM trade ORDER BY size"
    with gateway.connect({}, engine=engine, warm=False) as connection:
        tables = {"trade": connection.writer.stage(pa.table({"size": [2, 1]}))}
        assert list(connection.query_own(sql, tables).rows()) == [(1, 2), (2, 2)]
        with pytest.raises(gateway.TranspilationError, match="Window functions"):
            connection.query(sql, tables=tables)
