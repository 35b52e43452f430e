"""Each feature at ten times the largest size of its benchmark. A case's data is made first, in another process."""

import json
import os
import sys
from pathlib import Path

import duckdb

import gateway
from benchmarks import diff, extractors, graph, quality
from gateway.cli import main as command_line

ROWS = 100_000_000
_PARTS = 10


def make_trades(folder, rows):
    """The copy shares all its parts but one, in which ten prices differ."""
    step = rows // _PARTS
    for side in ("left", "right"):
        (folder / side / "trades").mkdir(parents=True)
    for part in range(_PARTS):
        left, right = (folder / side / f"trades/part-{part}.parquet" for side in ("left", "right"))
        shape = {"rows": f"{part * step}, {(part + 1) * step}", "every": step // 10}
        duckdb.sql(diff.TRADES.format(**shape, spoiled=False)).to_parquet(str(left))
        if part == 3:
            duckdb.sql(diff.TRADES.format(**shape, spoiled=True)).to_parquet(str(right))
        else:
            os.link(left, right)


def stream(folder, rows):
    with gateway.connect(folder / "left") as gw:
        assert sum(batch["id"].to_numpy().sum() for batch in gw.query("FROM trades")) == rows * (rows - 1) // 2


def write_parquet(folder, rows):
    path = _written(folder, "FROM trades", "written.parquet")
    assert duckdb.sql(f"SELECT count(*), max(id) FROM '{path}'").fetchall() == [(rows, rows - 1)]
    path.unlink()


def write_csv(folder, rows):
    path = _written(folder, "SELECT id, price FROM trades", "written.csv")
    with path.open("rb") as file:
        assert sum(block.count(b"\n") for block in iter(lambda: file.read(2**20), b"")) == rows + 1
    path.unlink()


def session_table(folder, rows):
    """One table is kept by the engine, and the other, which has a local part, by the session."""
    with gateway.session(folder / "left", policy="hybrid") as con:
        con.execute("CREATE TABLE t AS SELECT id, price FROM trades")
        con.execute("CREATE TABLE hashed AS SELECT hash(price) AS h FROM t WHERE id % 10 = 0")
        assert con.sql("SELECT count(*) FROM t UNION ALL SELECT count(h) FROM hashed").fetchall() == [
            (rows,),
            (rows // 10,),
        ]


def compare(folder, rows):
    from gateway.checks.diff import diff_tables

    (found,) = diff_tables(folder / "left", folder / "right", key="id").tables
    assert (found.left_rows, found.columns) == (rows, {"price": 10})


def make_ticks(folder, rows):
    duckdb.sql(f"SELECT n AS id, n % 1000 AS size FROM range({rows}) t(n)").to_parquet(str(folder / "ticks.parquet"))


def download(folder, rows):
    from tests.stress.targets import serving

    with serving(folder) as found, found.connect("bigquery") as gw:
        assert sum(batch["id"].to_numpy().sum() for batch in gw.query("FROM ticks")) == rows * (rows - 1) // 2


def make_spoiled_trades(folder, rows):
    duckdb.sql(quality.TRADES.format(rows=rows)).to_parquet(str(folder / "trades.parquet"))


def check_quality(folder, rows):
    count, *_, repeated_ids = quality.ours(folder / "trades.parquet")[:8]
    assert (count, repeated_ids) == (rows, len(range(7, rows, 100_003)))


def make_records(folder, rows):
    from benchmarks import dictionary

    dictionary.repeated(dictionary.generate(folder / "seed", rows // 100, rows // 100_000), folder / "all", 100)


def check_dictionary(folder, rows):
    from gateway.checks.dictionary import check_data

    seed, report = (check_data(folder / "seed/dictionary.json", folder / name) for name in ("seed", "all"))
    assert report.records["trade"] == 100 * seed.records["trade"] >= rows
    assert report.counts.keys() == seed.counts.keys()


def make_graph(folder, count):
    """The same nodes and edges in each of 100 sessions, which is far quicker than inventing them."""
    with (folder / "graph.json").open("w") as file:
        file.write('{"name": "markets"')
        for section, elements in (("nodes", graph.nodes), ("edges", graph.edges)):
            block = json.dumps(list(elements(count // 100)))[1:-1]
            for session in range(100):
                file.write(", " if session else f', "{section}": [')
                file.write(block.replace('"s1:', f'"s{session}:'))
            file.write("]")
        file.write("}")


def check_graph(folder, count):
    from gateway.checks.graph import load_spec, validate_extracted_graph

    report = validate_extracted_graph(load_spec(graph.ONTOLOGY, graph.BINDING), folder / "graph.json")
    assert len(report.failures) == 2 * count // 1000


def make_events(folder, count):
    import msgspec

    with (folder / "events.jsonl").open("wb") as file:
        for event in extractors.make_events(count):
            event["content"]["sym"] = "ES"
            file.write(msgspec.json.encode(event) + b"\n")


def extract(folder, count):
    from tests.stress.work import example_registry

    outcomes = example_registry(folder / "bundles").run(folder / "events.jsonl")
    assert sum(outcome.decision == "compiled_unchanged" for _, outcome in outcomes) == count


def _written(folder, sql, name):
    try:
        command_line(["query", "--on", str(folder / "left"), sql, "-o", str(folder / name)])
    except SystemExit as stopped:
        assert not stopped.code
    return folder / name


CASES = {
    **dict.fromkeys((stream, write_parquet, write_csv, session_table, compare), (make_trades, ROWS)),
    download: (make_ticks, ROWS),
    check_quality: (make_spoiled_trades, ROWS),
    check_dictionary: (make_records, ROWS // 10),
    extract: (make_events, 2_000_000),
    check_graph: (make_graph, ROWS // 10),
}

if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
