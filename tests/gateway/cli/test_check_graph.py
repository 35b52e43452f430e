import json

import pytest

import gateway
from gateway.checks import graph as checks
from tests.gateway.checks.graph.builders import BINDING, EXAMPLES, ONTOLOGY, graph, node, trade, trade_of


@pytest.fixture
def check(duckbq):
    return lambda *arguments: duckbq("check", "graph", "--ontology", ONTOLOGY, "--binding", BINDING, *arguments)


def test_a_valid_graph(check):
    outcome = check(EXAMPLES / "trades.json")
    assert (outcome.code, outcome.out) == (0, "The graph is valid.\n")
    assert json.loads(check(EXAMPLES / "trades.json", "--json").out) == {"ok": True, "failures": []}


def test_counts_by_code_and_the_first_failures(check, tmp_path):
    path = tmp_path / "graph.json"
    path.write_text(json.dumps(graph(*(node(f"n{index}", "\x1b[2J[red]") for index in range(25)))))
    outcome = check(path, "--samples", 2)
    assert outcome.code == 1
    assert ["unknown_entity", "node", "25"] in map(str.split, outcome.out.splitlines())
    assert "nodes[1]" in outcome.out and "nodes[2]" not in outcome.out and "25 failures" in outcome.out
    assert "\x1b" not in outcome.out and "[red]" in outcome.out


def test_json_has_every_failure(check, tmp_path):
    outcome = check(EXAMPLES / "faulty.json", "--json", "--samples", 2, "--on", tmp_path)
    report = json.loads(outcome.out)
    assert (outcome.code, report["ok"], len(report["failures"])) == (1, False, 7)
    assert report["failures"][1] == {
        "scope": "node",
        "code": "unknown_entity",
        "path": "nodes[1].entity_name",
        "node_id": "s1:Bond:isin=X",
        "edge_id": None,
        "event_id": None,
        "detail": "'Bond' is not a bound entity",
        "observed": "Bond",
        "expected": None,
    }


def test_edges_in_their_own_file_and_external_endpoints(check, tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps(trade(1)))
    (tmp_path / "b.jsonl").write_text(json.dumps(trade_of(1, "A")))
    files = (tmp_path / "a.jsonl", "--edges", tmp_path / "b.jsonl")
    assert "edges[0].to_node_id" in check(*files).out
    assert check(*files, "--allow-external-endpoints").code == 0


def test_bad_input_names_its_place_and_exits_2(check, tmp_path):
    bad = tmp_path / "bad.json"
    bad.write_text('{"name": "g",\n "nodes": [}')
    for arguments, message in [
        ([bad], "bad.json, line 2, column 12"),
        ([bad, "--ontology", bad], "bad.json, line 2"),
        ([tmp_path / "absent.json"], "No such file"),
        ([], "either a GRAPH or --tables"),
        ([bad, "--strict"], "go with --tables"),
    ]:
        outcome = check(*arguments)
        assert outcome.code == 2 and message in outcome.err and "Traceback" not in outcome.err
    assert json.loads(check(bad, "--json").out)["ok"] is False


def test_tables(check, tmp_path):
    def write(data):
        with gateway.connect(path, create=True) as on:
            checks.materialize(checks.load_spec(ONTOLOGY, BINDING), data, on=on, allow_external_endpoints=True)

    path = tmp_path / "graph.duckdb"
    missing = check("--tables", "--on", tmp_path)
    assert missing.code == 1 and "missing_table" in missing.out and "rows were not checked" in missing.out
    write(EXAMPLES / "trades.json")
    assert check("--tables", "--on", path).code == 0
    assert check("--tables", "--on", path, "--strict").code == 1
    write(graph(trade_of(7, "GONE")))
    assert "GONE" in check("--tables", "--on", path).out
    report = json.loads(check("--tables", "--on", path, "--json").out)
    assert [failure["code"] for failure in report["failures"]] == ["orphan_edge", "cardinality_violation"]
