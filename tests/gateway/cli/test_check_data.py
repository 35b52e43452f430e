import csv
import json
import shutil

import pytest

from tests.support.dictionaries import EXAMPLES, TRADING

DATA = EXAMPLES / "data"
COUNTS = {"INVALID_BY_UNIQUE_KEY": 2, "INVALID_BY_RESTRICTION": 2, "INVALID_VALUE_TYPE": 1, "INVALID_BY_FOREIGNKEY": 1}


@pytest.fixture
def check(duckbq):
    return lambda *arguments: duckbq("check", "data", TRADING, *arguments)


def test_counts_come_before_samples(check):
    outcome = check(DATA)
    assert outcome.code == 1
    assert outcome.out.startswith("count ") and "\n6 findings in 6 records of 2 schemas.\n" in outcome.out
    assert [f"{DATA}/trade.csv:5", "side", "HOLD", "codeList"] in [
        line.split()[:4] for line in outcome.out.splitlines()
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        (DATA / "trade.csv", DATA / "instrument.tsv"),
        ("--on", DATA),
        ("trade", "instrument", "--on", DATA),
        (f"trade={DATA}/trade.csv", "--on", DATA),
    ],
)
def test_json(check, arguments):
    report = json.loads(check(*arguments, "--json", "--samples", 1).out)
    assert (report["ok"], report["counts"], len(report["samples"])) == (False, COUNTS, 5)
    expected = {"file": f"{DATA}/trade.csv", "line": 5, "field": "quantity", "value": "2.5", "rule": "integer"}
    assert any(sample.items() >= expected.items() for sample in report["samples"])


def test_generated_data_passes_or_fails_as_promised(check, tmp_path):
    assert check("--generate", tmp_path / "good").code == 0
    assert (check(tmp_path / "good").code, check(tmp_path / "good").out[:26]) == (0, "No findings in 200 records")
    planted = json.loads(check("--generate", tmp_path / "bad", "--faults", 50, "--json").out)["faults"]
    assert check(tmp_path / "bad", "--errors", tmp_path / "errors.jsonl").code == 1
    written = map(json.loads, (tmp_path / "errors.jsonl").read_text().splitlines())
    assert sorted([each[key] for key in planted[0]] for each in written) == [list(each.values()) for each in planted]


def test_cells_stay_text_in_a_terminal_and_a_spreadsheet(check, tmp_path):
    (tmp_path / "instrument.csv").write_text("symbol\n=1+1\x1b[2J[bold]\n")
    outcome = check(tmp_path / "instrument.csv", "--errors", tmp_path / "errors.csv")
    assert r"=1+1\x1b[2J[bold]" in outcome.out
    [row] = csv.DictReader((tmp_path / "errors.csv").read_text().splitlines())
    assert (row["line"], row["value"]) == ("2", "'=1+1\x1b[2J[bold]")


def test_errors_never_overwrite_an_input_and_are_never_taken_for_one(check, tmp_path):
    folder = shutil.copytree(DATA, tmp_path / "data")
    outcome = check(folder, "--errors", folder / "trade.csv")
    assert (outcome.code, (folder / "trade.csv").read_text()) == (2, (DATA / "trade.csv").read_text())
    for _ in range(2):
        assert json.loads(check(folder, "--errors", folder / "errors.csv", "--json").out)["counts"] == COUNTS


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "nothing to check"),
        (("absent.tsv",), "absent.tsv"),
        ((DATA, "--encoding", "x"), "no text encoding named x"),
    ],
)
def test_bad_usage_exits_2(check, arguments, message):
    outcome = check(*arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
