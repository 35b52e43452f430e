import datetime as dt
import gzip
import json
import random
import re

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gateway.checks import graph as checks
from gateway.checks.graph import staging
from gateway.checks.graph.files import read_graph
from gateway.io import text_files
from tests.gateway.checks.graph.builders import graph, instrument, node, places, trade, trade_of

# Among the values is text that looks like the start of the next element.
_DECOY = {"node_id": "x", "entity_name": "y"}
_VALUES = [1e16, 1.0, 2**70, None, True, "é☃\u2028", '}, {"node_id"', "]}", [_DECOY, _DECOY], "x" * 300, -1.5e-7]
GRAPH = graph(
    *(trade(seq, price=value) for seq, value in enumerate(_VALUES * 3)),
    {"node_id": "bare", "entity_name": "Instrument", "extra": [1], "relationship_name": None},
    instrument("A", relationship_name="decoy", lot_size=float("nan")),
    *(trade_of(seq, "A", quantity=seq) for seq in range(20)),
)


def staged(source):
    rows = [each for lot in staging.rows_of_runs(read_graph(source)) for each in lot]
    return {
        name: pa.Table.from_batches([batch for table, batch in rows if table == name], schema)
        for name, schema in staging.SCHEMAS.items()
    }


def assert_reads_as(source, document):
    expected = staging.GraphBatch([checks.ExtractedGraph(**document)]).tables()
    for name, table in staged(source).items():
        order = [(column, "ascending") for column in ("of_edge", "ordinal", "slot") if column in table.column_names]
        assert table.sort_by(order).to_pylist() == expected[name].to_pylist()


def lines(elements):
    return "".join(json.dumps(element, ensure_ascii=False) + "\n" for element in elements)


@pytest.mark.parametrize("chunk", [1, 97, 700, 2**18])
@pytest.mark.parametrize(
    "style", [{}, {"indent": 2, "sort_keys": True}, {"separators": (",", ":"), "ensure_ascii": False}]
)
def test_a_document_reads_alike_wherever_it_is_cut(tmp_path, monkeypatch, chunk, style):
    monkeypatch.setattr(text_files, "BLOCK_CHARACTERS", chunk)
    path = tmp_path / "graph.json"
    path.write_text(
        json.dumps({"version": 1234.5e10, **GRAPH, "diagnostics": [], "log": [{"node_id": "x"}]}, **style), "utf-8"
    )
    assert_reads_as(path, json.loads(path.read_bytes()))


def test_damaged_documents_are_read_as_the_standard_library_reads_them(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "BLOCK_CHARACTERS", 900)
    rng, text, path = random.Random(0), json.dumps(GRAPH), tmp_path / "graph.json"
    marks = [found.start() for found in re.finditer(r'[\[\]{},:"]', text)]
    for _ in range(300):
        at = rng.choice(marks)
        damaged = text[:at] + rng.choice(["", ",", "]", "}", '"', text[at] * 2, " " + text[at]]) + text[at + 1 :]
        path.write_text(damaged)
        try:
            document = checks.ExtractedGraph(**json.loads(damaged)).model_dump()
        except ValueError:
            with pytest.raises(checks.GraphInputError, match=r"line 1, column \d+"):
                staged(path)
        else:
            assert_reads_as(path, document)


def test_json_lines_in_one_file_or_two(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "BLOCK_CHARACTERS", 500)
    mixed = tmp_path / "graph.NDJSON"
    text = lines(GRAPH["edges"][:5] + GRAPH["nodes"]) + "\n  \n" + lines(GRAPH["edges"][5:])
    mixed.write_bytes(text.replace("\n", "\r\n").strip().encode("utf-8-sig"))
    assert_reads_as(mixed, GRAPH)
    mixed.unlink()
    (tmp_path / "Nodes.jsonl").write_text(lines(GRAPH["nodes"]), "utf-8")
    (tmp_path / "edges.jsonl.gz").write_bytes(gzip.compress(lines(GRAPH["edges"]).encode()))
    assert_reads_as(tmp_path, GRAPH)
    assert_reads_as(checks.GraphFiles(edges=tmp_path / "edges.jsonl.gz"), GRAPH | {"nodes": []})


def test_parquet_as_duckdb_converts_json_lines(tmp_path):
    document = graph(trade(1, price=9.5), trade(2, price=None), node("bare", "Trade"), trade_of(1, "A", quantity=3))
    for section in ("nodes", "edges"):
        source = tmp_path / f"{section}.txt"
        source.write_text(lines(document[section]))
        duckdb.connect().read_json(str(source)).write_parquet(str(tmp_path / f"{section}.parquet"))
    assert_reads_as(tmp_path, document)


_DAY = dt.date(2026, 5, 5)


@pytest.mark.parametrize(
    ("columns", "first"),
    [
        ({"symbol": ["A", None], "listed_on": [_DAY, None], "labels": [["x"], []]}, {"symbol": "A", "listed_on": _DAY}),
        ({"properties": [{"lot_size": 1, "symbol": "A"}, None]}, {"lot_size": 1, "symbol": "A"}),
        ({"properties": pa.array([[("symbol", "7")], None], pa.map_(pa.string(), pa.string()))}, {"symbol": "7"}),
        ({"properties": ['[{"name": "lot_size", "value": 7}]', None]}, {"lot_size": 7}),
        ({"properties": [[], None]}, {}),
    ],
)
def test_parquet_layouts_of_properties(tmp_path, columns, first):
    path = tmp_path / "things.parquet"
    pq.write_table(
        pa.table({"node_id": ["a", "b"], "entity_name": pa.array(["T", "T"]).dictionary_encode(), **columns}), path
    )
    assert_reads_as(path, graph(node("a", "T", **first), node("b", "T")))


def test_a_file_gives_the_report_that_its_objects_give(spec, tmp_path):
    path = tmp_path / "graph.json"
    path.write_text(json.dumps(GRAPH))
    report = checks.validate_extracted_graph(spec, path)
    assert report == checks.validate_extracted_graph(spec, GRAPH)
    assert ("missing_key", "nodes[33].properties.<key:ticker>") in places(report)


_NODE = '{"node_id": "a", "entity_name": "T"}'


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.json", "", "line 1, column 1: expected '{', not the end of the file"),
        ("g.json", f"[{_NODE}]", "line 1, column 1: expected '{', not '['"),
        ("g.json", _NODE, "the keys are ['entity_name', 'node_id']"),
        ("g.json", f"{_NODE}\n{_NODE}", "line 2, column 1: text follows the graph. For JSON Lines"),
        ("g.json", f'{{"name": "g", "Nodes": [{_NODE}]}}', "`Nodes` looks like nodes"),
        ("g.json", '{"name": "g", "nodes": [], "Edges": []}', "the keys are ['Edges', 'name', 'nodes']"),
        ("g.json", '{"name": "g", "nodes": [], "nodes": []}', "the key 'nodes' is repeated"),
        ("g.json", '{"name": "g", "nodes": null}', "column 24: expected '['"),
        ("g.json", f'{{"name": "g", "nodes": [{_NODE},\n{_NODE[:20]}', "line 2, column 18: Unterminated string"),
        (
            "g.json",
            f'{{"name": "g", "nodes": [{_NODE},\n{_NODE},\n {{"node_id": 7, "entity_name": "T"}},\n{_NODE}]}}',
            "line 3, column 2: nodes[2]: Expected `str`, got `int` - at `node_id`",
        ),
        ("g.json", '{"name": "g", "nodes": [' + "[" * 100_000, "nested too deeply"),
        ("g.json", '{"name": "g", "nodes": [{"node_id": "\\ud800", "entity_name": "T"}]}', "nodes[0]"),
        ("g.jsonl", f"{_NODE}\n\n{{oops\n", "line 3, column 2"),
        ("g.jsonl", f'{_NODE}\n{{"node_id": "a"}}', "line 2: Object missing required field `entity_name`"),
        ("g.jsonl", "\n", "there are no nodes or edges"),
        ("g.json.gz", "{}", "Not a gzipped file"),
        ("g.parquet", "{}", "Parquet"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_file_names_its_place(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(checks.GraphInputError, match=f"{re.escape(name)}.*{re.escape(message)}"):
        staged(tmp_path / name)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"node_id": ["a", None], "entity_name": ["T", "T"]}, "node_id is null in row 2"),
        ({"node_id": [7], "entity_name": ["T"]}, "node_id holds int64, not text"),
        ({"id": ["a"], "entity_name": ["T"]}, r"nodes need the columns \['node_id'\]"),
        ({"node_id": ["a"], "entity_name": ["T"], "properties": [[1]]}, "not a list of name and value"),
    ],
)
def test_malformed_parquet_names_its_column(tmp_path, columns, message):
    pq.write_table(pa.table(columns), tmp_path / "nodes.parquet")
    with pytest.raises(checks.GraphInputError, match=message):
        staged(tmp_path)


@pytest.mark.parametrize("name", ["g.json", "g.jsonl"])
def test_an_endless_element_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(text_files, "BLOCK_CHARACTERS", 100)
    monkeypatch.setattr(text_files, "MAX_LINE_CHARACTERS", 1000)
    (tmp_path / name).write_text('{"name": "' + "x" * 10_000)
    with pytest.raises(checks.GraphInputError, match="over 1,000 characters"):
        staged(tmp_path / name)


def test_no_file_of_a_folder_is_passed_over(tmp_path):
    with pytest.raises(checks.GraphInputError, match="holds no nodes"):
        staged(tmp_path)
    for name in ("edges.jsonl", "edges-2.jsonl"):
        (tmp_path / name).touch()
    with pytest.raises(checks.GraphInputError, match=r"edges-2\.jsonl"):
        staged(tmp_path)
