import json
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gateway
from tests.support.object_stores import local_gcs, local_s3

TRADES = pa.table({"size": [1, -2, 3], "venue": pa.array(["A", None, "B"], pa.string_view())})


@pytest.fixture(scope="module")
def s3():
    with local_s3() as server:
        yield server


@pytest.fixture
def bucket(s3):
    def fill(files):
        name, filesystem = f"b{uuid.uuid4().hex}", s3.filesystem
        filesystem.create_dir(name)
        for path, content in files.items():
            with filesystem.open_output_stream(f"{name}/{path}") as stream:
                stream.write(content) if isinstance(content, bytes) else pq.write_table(content, stream)
        return name

    return fill


def rows(target, sql, **options):
    with gateway.connect(target, policy="research", **options) as gw:
        return list(gw.query(sql).rows())


@pytest.mark.parametrize("path", ["", "/", "/trades.parquet"])
def test_a_bucket_or_a_file_is_a_target(s3, bucket, path):
    name = bucket({"trades.parquet": TRADES, "notes.txt": b"x"})
    assert rows(s3.url(name + path), "SELECT size FROM trades WHERE venue = 'B'") == [(3,)]


@pytest.mark.parametrize("path", ["/lake", "/lake/trades"])
def test_partitions_become_columns_and_later_files_may_add_some(s3, bucket, path):
    name = bucket(
        {
            "lake/trades/day=2026-03-02/hour=9/code=0700/part-0": TRADES.select(["size"]),
            "lake/trades/day=2026-03-03/hour=10/code=5/part-0.parquet": TRADES,
            "lake/trades/_SUCCESS": b"",
        }
    )
    sql = "SELECT hour, code, count(*), count(venue) FROM trades WHERE day < current_date GROUP BY ALL ORDER BY 1"
    assert rows(s3.url(name + path), sql) == [(9, "0700", 3, 0), (10, "5", 3, 2)]


def test_a_filter_gives_the_answer_that_a_local_file_gives(s3, bucket, tmp_path):
    table = pa.table({"price": [1.0, float("nan"), None, -0.0, 7.0]})
    pq.write_table(table, tmp_path / "t.parquet")
    url = s3.url(bucket({"t.parquet": table}))
    for condition, expected in {"price > 5": 2, "price > 8": 1, "price <> 1": 3, "price = 0": 1}.items():
        assert rows(url, f"SELECT count(*) FROM t WHERE {condition}") == [(expected,)], condition


def test_a_damaged_file_fails_only_its_own_table(s3, bucket):
    name = bucket({"trades.parquet": TRADES, "broken.parquet": b"not parquet"})
    with gateway.connect(f"s3://{name}", filesystem=s3.filesystem) as gw:
        assert gw.tables() == ["broken", "trades"]
        assert list(gw.query("SELECT sum(size) FROM trades").rows()) == [(2,)]
        with pytest.raises(gateway.BadInputError, match=r"broken\.parquet"):
            gw.schema("broken")


def test_two_sources_for_one_name_are_refused(s3, bucket):
    name = bucket({"trades.parquet": TRADES, "trades/0.parquet": TRADES, "other.parquet": TRADES})
    with gateway.connect(s3.url(name)) as gw:
        assert gw.schema("other").names == TRADES.column_names
        with pytest.raises(gateway.BadInputError, match="both"):
            gw.schema("trades")


@pytest.mark.parametrize("path", ["no-such-bucket", "{}/nothing"])
def test_nothing_there_is_an_error_that_shows_no_keys(s3, bucket, path):
    path = path.format(bucket({}))
    with pytest.raises(gateway.BadInputError, match=f"s3://{path}") as caught:
        gateway.connect(s3.url(path))
    assert s3.secret not in str(caught.value)


def test_cloud_storage_whose_folders_exist_only_in_the_names_of_files(tmp_path):
    (tmp_path / "trades/day=2026-03-02").mkdir(parents=True)
    pq.write_table(TRADES, tmp_path / "trades/day=2026-03-02/trades.parquet")
    with local_gcs(tmp_path) as url:
        for path in ("bucket", "bucket/trades", "bucket/trades/day=2026-03-02/trades.parquet"):
            assert rows(url(path), "SELECT count(venue) FROM trades") == [(2,)]


def test_a_suite_checks_a_bucket_from_the_command_line(s3, bucket, duckbq, tmp_path):
    (tmp_path / "suite.yaml").write_text("{table: trades, checks: [{not_null: venue}]}")
    url = s3.url(bucket({"trades.parquet": TRADES}))
    outcome = duckbq("check", "quality", tmp_path / "suite.yaml", "--on", url, "--json", "--samples", 5)
    (check,) = json.loads(outcome.out)["checks"]
    assert (outcome.code, check["value"], check["sample"]) == (1, 1, [{"size": -2, "venue": None}])
