import pyarrow as pa
import pytest

import gateway
from gateway.core.errors import DatasetNotFoundError
from gateway.engines.bigquery import engine
from tests.support.bigquery_proxy import edit, error

LAYOUT = """
CREATE TABLE MarketTick AS SELECT 1 AS id;
CREATE VIEW recent AS SELECT id + 1 AS id FROM MarketTick;
CREATE TABLE events_20240101 AS SELECT 1 AS id;
CREATE TABLE events_20240102 AS SELECT 2 AS id;
CREATE TABLE by_day (day DATE, id INT64) PARTITION BY day;
CREATE TABLE by_range (id INT64) PARTITION BY RANGE_BUCKET(id, GENERATE_ARRAY(0, 100, 10));
CREATE TABLE by_arrival (id INT64) PARTITION BY _PARTITIONDATE;
INSERT INTO by_arrival (id) VALUES (7);
"""


@pytest.fixture(scope="module")
def layout(bigquery_server):
    dataset = bigquery_server.create_dataset()
    bigquery_server.run(LAYOUT, dataset)
    return dataset


def ids(gw, sql):
    return sorted(row["id"] for row in gw.query(sql).to_pylist())


class TestNames:
    @pytest.mark.parametrize("name", ["MarketTick", "markettick", "{0}.MARKETTICK", '"test-project".{0}.MarketTick'])
    def test_spellings_of_one_table(self, connect, layout, name):
        assert ids(connect(layout), f"SELECT id FROM {name.format(layout)}") == [1]

    def test_duckdbs_default_schema(self, connect, layout):
        assert connect(layout).describe("main.MarketTick").table.path == f"test-project.{layout}.MarketTick"

    def test_other_datasets_and_projects(self, gw, proxy, layout):
        proxy.client.create_dataset(f"other-project.{layout}")
        proxy.run(f"CREATE TABLE `other-project.{layout}.far` AS SELECT 1 AS id")
        joins = f'JOIN {layout}.MarketTick b ON a.id = b.id JOIN "other-project".{layout}.far c ON a.id = c.id'
        assert ids(gw, f"SELECT a.id FROM small a {joins}") == [1]

    def test_a_view(self, connect, layout):
        gw = connect(layout)
        assert ids(gw, "SELECT * FROM recent") == [2]
        assert gw.describe("recent").kind == "view"

    def test_tables_are_listed_over_pages(self, gw, proxy):
        proxy.inject("tables.list", edit(lambda page: page.update(tables=page["tables"][:1], nextPageToken="1")))
        assert gw.tables() == ["big", "medium", "small"]

    def test_a_typo_gets_a_suggestion(self, gw):
        with pytest.raises(gateway.TableNotFoundError, match=r"no table .*\.smal\. Did you mean small\?"):
            gw.query("SELECT * FROM smal")

    def test_a_missing_dataset_is_told_from_a_missing_table(self, gw):
        with pytest.raises(DatasetNotFoundError, match=r"no dataset test-project\.absent"):
            gw.schema("absent.small")

    def test_a_missing_table_where_listing_is_denied(self, gw, proxy):
        proxy.inject("tables.list", error(403, "accessDenied"), always=True)
        with pytest.raises(gateway.TableNotFoundError, match="Check the project"):
            gw.schema("absent")

    @pytest.mark.parametrize("name", ['"a`; DROP TABLE small; --"', '"../small"', '"small$2024"', '"a/b".small'])
    def test_a_name_that_is_no_table_reaches_neither_url_nor_sql(self, gw, proxy, name):
        with pytest.raises(gateway.TableNotFoundError):
            gw.schema(name)
        assert proxy.calls == []

    def test_a_target_without_a_dataset(self, connect, dataset):
        gw = connect("")
        assert ids(gw, f"SELECT id FROM {dataset}.small WHERE id = 1") == [1]
        with pytest.raises(gateway.TableNotFoundError, match=r"dataset\.small"):
            gw.query("SELECT id FROM small")


class TestPartitions:
    @pytest.mark.parametrize(
        ("table", "condition"),
        [
            ("by_day", "day >= DATE '2024-01-01'"),
            ("by_range", "id < 10"),
            ("by_arrival", "_PARTITIONDATE >= DATE '2024-01-01'"),
            ("by_arrival", "_PARTITIONTIME >= TIMESTAMPTZ '2024-01-01 00:00:00+00'"),
            ('"events_*"', "_TABLE_SUFFIX = '20240102'"),
        ],
    )
    def test_explain_names_a_table_that_is_read_whole(self, connect, layout, table, condition):
        gw = connect(layout)
        assert gw.explain(f"SELECT id FROM {table}").unfiltered == (f"test-project.{layout}.{table.strip(chr(34))}",)
        assert gw.explain(f"SELECT id FROM {table} WHERE {condition}").unfiltered == ()

    def test_ingestion_time_can_be_filtered(self, connect, layout):
        gw = connect(layout)
        assert gw.query("SELECT * FROM by_arrival -- no _PARTITIONDATE").to_pylist() == [{"id": 7}]
        assert ids(gw, 'SELECT id FROM by_arrival AS t WHERE t."_partitiondate" IS NOT NULL') == [7]
        assert ids(gw, "SELECT id FROM by_arrival WHERE _PARTITIONDATE > DATE '2000-01-01'") == [7]
        assert ids(gw, "SELECT id FROM by_arrival WHERE _PARTITIONTIME < TIMESTAMPTZ '2000-01-01 00:00:00+00'") == []

    def test_a_wildcard_table(self, connect, layout):
        gw = connect(layout)
        assert ids(gw, 'SELECT id FROM "events_*"') == [1, 2]
        assert ids(gw, "SELECT id FROM \"events_*\" WHERE _TABLE_SUFFIX > '20240101'") == [2]
        with pytest.raises(gateway.TableNotFoundError):
            gw.query('SELECT id FROM "nothing_*"')

    @pytest.mark.parametrize("table", ['"events_*"', "recent"])
    def test_a_required_partition_filter_does_not_hide_the_columns(self, connect, layout, proxy, table):
        proxy.inject("dryRun", error(400, "invalidQuery", "Cannot query over table without a filter"))
        assert connect(layout).schema(table).names == ["id"]

    def test_a_required_filter_and_a_primary_key_are_described(self, connect, proxy, layout):
        rows = pa.schema({"day": pa.date32(), "Id": pa.int64()})
        proxy.load(f"{layout}.strict", rows, partition="day", require_filter=True, primary_key=["id", "day"])
        info, plain = map(connect(layout).describe, ["strict", "by_day"])
        assert (info.requires_partition_filter, info.table.tiebreak) == (True, ("Id", "day"))
        assert (plain.requires_partition_filter, plain.table.tiebreak) == (False, ())


@pytest.mark.parametrize("name", ["everything", '"people_*"'])
def test_a_tagged_column_does_not_hide_the_others(connect, proxy, name):
    dataset = proxy.create_dataset({"people_1": {"id": [1], "secret": ["x"]}})
    proxy.run("CREATE VIEW everything AS SELECT * FROM people_1", dataset)
    proxy.inject("dryRun", error(403, "accessDenied"), always=True)
    tag = {"name": "secret", "type": "STRING", "policyTags": {"names": ["private"]}}
    schema = {"fields": [{"name": "id", "type": "INTEGER"}, tag]}
    proxy.service.patch_table({"schema": schema}, proxy.project, dataset, "people_1")
    gw = connect(dataset)
    assert ids(gw, f"SELECT id FROM {name}") == [1]
    with pytest.raises(gateway.PermissionDeniedError, match="FineGrainedReader"):
        gw.query(f"SELECT secret FROM {name}")


class TestSchemaChange:
    @pytest.fixture
    def table(self, bigquery_server, connect):
        """A connection, and a function that replaces its table `t`."""
        dataset = bigquery_server.create_dataset({"t": {"id": [1]}})
        return connect(dataset), lambda **columns: bigquery_server.load(f"{dataset}.t", columns)

    @pytest.mark.parametrize(
        ("sql", "reply"), [("SELECT id FROM small", {"totalBytesProcessed": "0"}), ("FROM small", {"cacheHit": True})]
    )
    def test_a_repeated_query_is_one_request(self, gw, proxy, sql, reply):
        gw.query(sql)
        proxy.calls.clear()
        proxy.inject("jobs.query", edit(lambda body: body.update(reply)))
        assert gw.query(sql).to_arrow().num_rows == 5
        assert proxy.methods == ["jobs.query"]

    def test_a_new_type_in_a_repeated_query(self, table):
        gw, replace = table
        gw.query("SELECT id FROM t")
        replace(id=[2.0])
        assert gw.query("SELECT id FROM t").to_arrow() == pa.table({"id": [2.0]})

    def test_a_new_column_under_a_star(self, table):
        gw, replace = table
        gw.query("SELECT * FROM t")
        replace(id=[1], extra=["x"])
        assert gw.query("SELECT * FROM t").to_pylist() == [{"id": 1, "extra": "x"}]

    def test_a_new_column_by_name(self, table):
        gw, replace = table
        gw.query("SELECT id FROM t")
        replace(id=[1], extra=["x"])
        assert gw.query("SELECT extra FROM t").to_pylist() == [{"extra": "x"}]

    def test_a_dropped_column(self, table):
        gw, replace = table
        gw.query("SELECT id FROM t")
        replace(other=[1])
        with pytest.raises(gateway.TranspilationError, match="other"):
            gw.query("SELECT id FROM t")

    def test_a_dropped_table(self, table, proxy):
        gw, _ = table
        gw.query("SELECT id FROM t")
        proxy.client.delete_table(gw.describe("t").table.path)
        with pytest.raises(gateway.TableNotFoundError):
            gw.query("SELECT id FROM t")

    def test_a_new_query_is_not_billed_for_an_old_schema(self, table, proxy):
        gw, replace = table
        gw.schema("t")
        replace(id=[2.5])
        assert gw.query("SELECT id FROM t").to_pylist() == [{"id": 2.5}]
        assert proxy.methods.count("jobs.query") == 1

    @pytest.mark.parametrize("doubt", ["bytes were read", "time has passed"])
    def test_a_change_that_the_result_does_not_show(self, table, proxy, monkeypatch, doubt):
        gw, _ = table
        sql = "SELECT count(*) FROM t WHERE id > 0"
        proxy.scan_bytes = 0
        gw.query(sql)
        if doubt == "bytes were read":
            proxy.scan_bytes = 8
        else:
            monkeypatch.setattr(engine, "TRUST_SECONDS", 0)
        proxy.inject("tables.get", edit(lambda t: t["schema"]["fields"][0].update(type="BIGNUMERIC")), always=True)
        with pytest.raises(gateway.TranspilationError):
            gw.query(sql)
        assert gw.bytes_billed == (proxy.scan_bytes or 0)

    def test_a_views_columns_are_those_of_today(self, connect, layout, proxy):
        proxy.inject("tables.get", edit(lambda view: view["schema"]["fields"][0].update(type="STRING")))
        assert connect(layout).schema("recent") == pa.schema({"id": pa.int64()})
