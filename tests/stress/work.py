"""What users do, a small checked piece at a time. Each piece takes an engine and a number that is new every time."""

import random
import shutil

import duckdb
import pyarrow as pa
import pytest

import gateway
from benchmarks import extractors as events
from benchmarks import graph as graphs
from benchmarks.harness import ROOT
from gateway import extractors
from gateway.checks import graph
from gateway.checks.dictionary import check_data
from gateway.checks.diff import diff_tables
from gateway.checks.quality import check_quality
from tests.stress.targets import HELD, TICKS, assert_same

QUERIES = (
    "SELECT symbol, sum(size * {n}) AS v{n}, avg(price) FROM trades WHERE id % 7 <> {n} % 7 GROUP BY symbol",
    "SELECT id, price - lag(price, 1, {n}) OVER (PARTITION BY symbol ORDER BY id) AS c FROM trades WHERE id < 30",
    "SELECT t.symbol, count(*) + {n}, max(bid) FROM trades t JOIN quotes q ON q.id = t.size GROUP BY ALL",
    "SELECT id, concat(symbol, '-{n}'), strftime(ts, '%d %H') FROM trades WHERE ts::DATE = DATE '2026-01-05' + {n} % 4",
    "WITH c{n} AS (FROM trades WHERE size > {n} % 40) SELECT id, size FROM c{n} ORDER BY price, id LIMIT 5",
    "SELECT count(*) FROM trades WHERE size IN (SELECT id FROM quotes WHERE bid * {n} > 105 * {n})",
)
SEVERAL_JOBS = (
    "SELECT sum(price - bid) + {n} FROM trades t ASOF JOIN quotes USING (symbol, ts) WHERE t.ts::DATE = '2026-01-06'",
    "WITH s AS (SELECT symbol, sum(price / {n}) AS p FROM trades GROUP BY 1) FROM s WHERE p = (SELECT max(p) FROM s)",
)
HYBRID = "SELECT symbol, hash(symbol || '{n}') AS shard, sum(size) AS volume FROM trades GROUP BY symbol"
ENDLESS = f"SELECT count(*) FROM trades a, trades b, trades c, trades d, trades e, trades f WHERE a.symbol <> '{HELD}' \
AND a.id + b.id + c.id + d.id + e.id + f.id = {{n}}"


def query_of(number, queries=QUERIES):
    return random.Random(number).choice(queries).format(n=number)


def example_registry(bundles):
    recipe = extractors.Recipe(events.EXAMPLE / "recipe.toml")
    assert all(attempts[-1].ok for _, attempts in recipe.compile(bundles))
    references = extractors.load_references("references.py", events.EXAMPLE)
    return extractors.build_runtime_extractor_registry(
        bundles_root=bundles,
        expected_fingerprint=recipe.fingerprint,
        fallback_extractors=references.extractors,
        resolved_graph=references.resolved_graph,
    )


class Queries:
    """The pieces that need only a connection. Threads may share it."""

    def __init__(self, connections, plain, folder):
        self.connections, self.plain, self.folder = connections, plain, folder

    def wanted(self, sql, parameters=None, tables=None):
        with self.plain.cursor() as cursor:
            for name, table in (tables or {}).items():
                cursor.register(name, table)
            return cursor.sql(sql, params=parameters).to_arrow_table()

    def check(self, gw, sql, parameters=None, **options):
        result = gw.query(sql, parameters, **options)
        assert_same(self.wanted(sql, parameters, options.get("tables")), result.to_arrow(), sql)
        return result

    def new_query(self, engine, number):
        self.check(self.connections[engine], query_of(number))

    def repeated_query(self, engine, number):
        self.check(self.connections[engine], query_of(number % 5 + 1))

    def parameters(self, engine, number):
        sql = "SELECT id, size + $n FROM trades WHERE id IN $ids"
        self.check(self.connections[engine], sql, {"n": number, "ids": [number % 120, number % 7]})

    def hybrid(self, engine, number):
        self.check(self.connections[engine], HYBRID.format(n=number), policy="hybrid")

    def several_jobs(self, engine, number):
        self.check(self.connections[engine], query_of(number, SEVERAL_JOBS))

    def small_frame(self, engine, number):
        frame = pa.table({"symbol": ["S1", "S3"], f"w{number}": [number, 2]})
        sql = f"SELECT sum(size * w{number}) FROM trades JOIN weights{number} USING (symbol)"
        self.check(self.connections[engine], sql, tables={f"weights{number}": frame})

    def upload(self, engine, number):
        frame = pa.table({"id": range(20), "note": [f"{number:010}" * 3000] * 20})  # too large to go inside a query
        sql = "SELECT sum(size), max(left(note, 10)) FROM trades JOIN notes USING (id)"
        self.check(self.connections[engine], sql, tables={"notes": frame})

    def staged(self, engine, number):
        gw, frame = self.connections[engine], pa.table({"id": [1, 2], f"x{number}": [number, None]})
        sql = "SELECT mine.*, price FROM trades JOIN mine USING (id)"
        with gw.writer.stage(frame) as staged:
            got = gw.query(sql, tables={"mine": staged}).to_arrow()
        assert_same(self.wanted(sql, tables={"mine": frame}), got, sql)

    def streamed(self, engine, number):
        table, rows = ("trades", 120) if engine == "reference" else ("ticks", TICKS)
        batches = self.connections[engine].query(f"SELECT id + {number} AS id FROM {table}")
        assert sum(batch["id"].to_numpy().sum() for batch in batches) == rows * number + rows * (rows - 1) // 2

    def abandoned(self, engine, number):
        """Dropped unread, after a batch, or after a preview, and never closed."""
        table = "trades" if engine == "reference" else "ticks"
        result = self.connections[engine].query(f"SELECT id, {number} AS n FROM {table}")
        read = random.Random(number).choice([lambda: None, lambda: next(iter(result)), result.head])()
        assert read is None or read["n"][0].as_py() == number

    def refused(self, engine, number):
        for sql in (f"SELECT hash(id + {number}) FROM trades", f"SELECT no{number} FROM trades", f"FROM no{number}"):
            with pytest.raises(gateway.TranspilationError):
                self.connections[engine].query(sql)

    def failed(self, engine, number):
        with pytest.raises(gateway.QueryFailedError):
            self.connections[engine].query(f"SELECT (symbol || '{number}')::BIGINT FROM trades").to_arrow()

    def timed_out(self, engine, number):
        with pytest.raises(gateway.QueryTimeoutError):
            self.connections[engine].query(ENDLESS.format(n=number % 600), timeout=0.1).to_arrow()

    def written(self, engine, number):
        sql = f"SELECT id, symbol, size + {number} AS size FROM trades"
        suffix = random.Random(number).choice(["parquet", "csv", "jsonl"])
        path = self.folder / f"written{number}.{suffix}"
        getattr(self.connections[engine].query(sql), f"to_{suffix}")(path)
        assert_same(self.wanted(sql), self.wanted(f"FROM '{path}'"), sql)
        path.unlink()

    def explained(self, engine, number):
        assert "trades" in self.connections[engine].explain(query_of(number)).sql


class Work(Queries):
    """Adds sessions, checks and extractors. What is opened here stays open until `closing` closes."""

    def __init__(self, targets, engines, folder, closing):
        connections = {engine: closing.enter_context(targets.connect(engine)) for engine in engines}
        super().__init__(connections, closing.enter_context(targets.plain()), folder)
        self.targets = targets
        self.sessions = {engine: closing.enter_context(targets.session(engine)) for engine in engines}
        self.spec = graph.load_spec(graphs.ONTOLOGY, graphs.BINDING)
        self.registry = example_registry(folder / "bundles")

    def new_connection(self, engine, number):
        with self.targets.connect(engine) as gw:
            self.check(gw, query_of(number))

    def forgotten_connection(self, engine, number):
        self.check(self.targets.connect(engine), query_of(number))

    def new_session(self, engine, number):
        with self.targets.session(engine) as con:
            self._script(con, number)

    def old_session(self, engine, number):
        self._script(self.sessions[engine], number)

    def session_query(self, engine, number):
        sql, con = query_of(number), self.sessions[engine]
        assert_same(self.wanted(sql), con.sql(sql).to_arrow_table(), sql)
        with con.cursor() as cursor, pytest.raises(duckdb.BinderException):
            cursor.execute(f"SELECT no{number} FROM trades")

    def _script(self, con, number):
        setup = f"""
            CREATE OR REPLACE TEMP MACRO scaled(x) AS x * {number};
            CREATE TEMP TABLE t{number} AS SELECT id, scaled(size) AS size FROM trades WHERE id < 20;
            UPDATE t{number} SET size = 0 WHERE id = {number % 20};
            CREATE OR REPLACE TEMP VIEW latest AS FROM t{number} WHERE id > 3"""
        with self.plain.cursor() as plain:
            wanted, got = (each.execute(setup).sql("FROM latest").to_arrow_table() for each in (plain, con))
        assert_same(wanted, got, setup)
        con.execute(f"DROP TABLE t{number}")

    def quality(self, engine, number):
        metric = f"sum(size) + {number}"
        suite = {"table": "trades", "checks": [{"name": "total", "metric": metric}, {"unique": "id"}]}
        report = check_quality(self.connections[engine], suite)
        assert report.ok and report.metrics["total"] == self.wanted(f"SELECT {metric} FROM trades")[0][0].as_py()

    def diff(self, engine, number):
        copy = self.wanted(f"SELECT * REPLACE (price + if(id = {number % 120}, {number}, 0) AS price) FROM trades")
        report = diff_tables({"trades": copy}, self.connections[engine], table="trades", key="id")
        assert report.tables["trades"].columns == {"price": 1}

    def parity(self, engine, number):
        assert self.connections[engine].parity(query_of(number)).ok

    def dictionary(self, _, number):
        example = ROOT / "examples/dictionary"
        data = shutil.copytree(example / "data", self.folder / f"data{number}")
        with (data / "instrument.tsv").open("a") as file:
            file.write(f"ragged\t{number}" + "\t" * 30 + "x\n")
        assert check_data(example / "dictionary.json", data).counts["MALFORMED_ROW"] == 1
        shutil.rmtree(data)

    def graph(self, _, number):
        count = 20 + number % 50 * 10
        document = {"name": f"g{number}", "nodes": list(graphs.nodes(count)), "edges": list(graphs.edges(count))}
        report = graph.validate_extracted_graph(self.spec, graph.ExtractedGraph.model_validate(document))
        assert [failure.path.split(".")[0] for failure in report.failures] == ["nodes[1]", "edges[2]"]

    def extract(self, _, number):
        """One event is mended by the fallback, and on one the fallback raises."""
        batch = [each | {"session_id": f"s{number}"} for each in events.make_events(50)]
        for event in batch[1:]:
            event["content"]["sym"] = "ES"
        batch[1]["content"]["qty"] = "7"
        del batch[0]["content"]
        outcomes = [outcome for _, outcome in self.registry.run(batch)]
        assert [bool(each.result.nodes) for each in outcomes] == [False] + [True] * 49
        assert outcomes[0].fallback_error
