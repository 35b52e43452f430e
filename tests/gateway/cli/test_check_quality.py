import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pyarrow as pa
import pytest

import gateway
from gateway.checks.quality import check_quality
from tests.support.model_server import ModelServer

EXAMPLES = Path(__file__).parents[3] / "examples/quality"
HOSTILE = "<b>\x1b[2J[red]&\ufffe"
EVERY_STATUS = [
    {"name": "rows", "metric": "count(*)", "fail": {"below": 1}},
    {"name": "busts", "metric": "count(*) FILTER (size < 0)", "warn": {"above": 0}, "fail": {"above": 10}},
    {"name": HOSTILE, "condition": "size < 30"},
    {"name": "typo", "metric": "sum(sise)"},
    {"name": "volume", "metric": "sum(size)"},
    {"name": "last", "metric": "max(day)"},
]


@pytest.fixture
def check(duckbq, tmp_path, monkeypatch):
    monkeypatch.delenv("DUCKBQ_MODEL", raising=False)

    def run(suite, *options):
        if isinstance(suite, list):
            (tmp_path / "suite.json").write_text(json.dumps({"table": "trades", "checks": suite}))
            suite = tmp_path / "suite.json"
        return duckbq("check", "quality", suite, "--on", EXAMPLES / "data", *options)

    return run


def test_json(check):
    outcome = check(EVERY_STATUS, "--json")
    checks = [(each["name"], each["status"], each["value"]) for each in json.loads(outcome.out)["checks"]]
    assert outcome.code == 1
    assert checks == [
        ("rows", "pass", 10),
        ("busts", "warn", 1),
        (HOSTILE, "fail", 1),
        ("typo", "error", None),
        ("volume", "measured", 86),
        ("last", "measured", "2026-03-03"),
    ]


def test_junit(check):
    outcome = check(EVERY_STATUS, "--junit", "--samples", 1)
    (suite,) = ElementTree.fromstring(outcome.out)
    assert [suite.get(total) for total in ("tests", "failures", "errors", "skipped")] == ["6", "1", "1", "2"]
    assert [case[0].tag for case in suite] == ["system-out", "system-out", "failure", "error", "skipped", "skipped"]
    assert "ZNM6" in suite[2].findtext("system-out")


def test_table(check):
    outcome = check(EVERY_STATUS, "--samples", 1)
    assert ["busts", "warn", "1", "above", "0"] in [line.split() for line in outcome.out.splitlines()]
    for text in ("sise", "ZNM6", "[red]", "6 checks: 1 pass, 1 warn, 1 fail, 1 error, 2 measured. trades: 10 rows."):
        assert text in outcome.out
    assert "\x1b" not in outcome.out


def test_notebook_display_keeps_text_as_text():
    with gateway.connect({"t": pa.table({"<i>": ["<script>"]})}) as gw:
        report = check_quality(gw, {"table": "t", "checks": [{"name": HOSTILE, "condition": "false"}]}, samples=1)
    shown = report._repr_html_()
    assert "&lt;script&gt;" in shown
    assert not any(markup in shown for markup in ("<script>", "<i>", HOSTILE))
    assert "\x1b" not in repr(report)


def test_the_examples_pass_without_a_model(check):
    assert check(EXAMPLES / "trades.yaml").code == 0
    outcome = check(EXAMPLES / "prompts.yaml", "--json", "--filter", "id <= 2")
    assert [each["value"] for each in json.loads(outcome.out)["checks"]] == [0, 0, 3 * 6012.25 + 6012]


def test_a_dry_run_plans_beside_the_suite_and_the_next_run_needs_no_model(check, tmp_path, monkeypatch):
    suite = [{"name": "busts", "prompt": "Count busts", "fail": {"above": 0}}]
    assert "Set DUCKBQ_MODEL" in check(suite).out
    plan = {"checks": [{"name": "busts", "table": "trades", "rows_where": "size < 0", "unit": "number"}]}
    with ModelServer(plan) as server:
        monkeypatch.setenv("DUCKBQ_MODEL_URL", server.url)
        outcome = check(suite, "--dry-run", "--model", "scripted")
    assert outcome.code == 0
    assert all(text in outcome.out for text in ("(size < 0)", "GoogleSQL", "Cost:"))
    shutil.move(tmp_path / "dq_plans", tmp_path / "reviewed")
    outcome = check(suite, "--plans", tmp_path / "reviewed", "--json")
    assert (outcome.code, json.loads(outcome.out)["checks"][0]["value"]) == (1, 1)


@pytest.mark.parametrize(
    ("suite", "options", "cause"),
    [
        ("missing.yaml", [], "Cannot read missing.yaml"),
        ([{"name": "a"}], [], "line 1"),
        (EVERY_STATUS, ["--filter", "dya > 1"], "filter"),
        (EVERY_STATUS, ["--json", "--junit"], "--junit"),
    ],
)
def test_bad_usage_exits_2(check, suite, options, cause):
    outcome = check(suite, *options)
    assert outcome.code == 2
    assert cause in outcome.err
