import json
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gateway
from gateway.checks.quality import check_quality, load_suite, profile_table

AWKWARD = pa.table(
    {
        "no": ["NO", "010", "null", "a\nb: 'c", "", None, "NO", "~"],
        'a "b"': [0.1, float("nan"), float("inf"), -1e-300, None, 2.5, 2.5, 0.1],
        "single": pa.array([0.1, 0.7, 1.1, 3.3, 0.1, 0.1, 0.1, 0.1], pa.float32()),
        "small": pa.array([-128, 127, 0, 0, 0, 0, 0, 0], pa.int8()),
        "exact": [Decimal("1.005"), Decimal("99999.999")] * 4,
        "id": [2**62 + n for n in range(8)],
        "at": [datetime(2026, 3, 2, tzinfo=UTC)] * 8,
        "tags": [["a"], None] * 4,
        "nothing": pa.array([None] * 8, pa.string()),
    }
)


def test_a_profile_takes_one_scan(any_gw, queries):
    profile = profile_table(any_gw, "trades")
    columns = {column.name: column for column in profile.columns}
    assert (profile.rows, len(queries)) == (10, 1)
    assert len(any_gw.transpile(queries[0], policy="research", encode=True).scans) == 1
    assert list(vars(columns["price"]).values()) == ["price", "DOUBLE", 1, 8, -1.0, 100.0, 1, None]
    assert (columns["venue"].values, columns["day"].max) == (["A", "B", "NO", "Z"], date(2026, 3, 3))
    assert (columns["id"].nulls, columns["id"].distinct) == (2, 7)
    assert profile_table(any_gw, "trades", filter="size < 0").rows == 2


@pytest.mark.parametrize("engine", ["embedded", "reference", "bigquery"])
def test_a_table_passes_its_draft_and_a_changed_one_does_not(engine, bigquery_server):
    def connect(table):
        if engine == "bigquery":
            return bigquery_server.connect(bigquery_server.create_dataset({"t": table.drop_columns('a "b"')}))
        return gateway.connect({"t": table}, engine=engine)

    with connect(AWKWARD) as gw:
        Path("suite.yaml").write_text(profile_table(gw, "t").to_suite())
        assert {check.status for check in check_quality(gw, "suite.yaml").checks} == {"pass"}
    with connect(pa.concat_tables([AWKWARD] * 2).set_column(0, "no", pa.array(["new"] * 16))) as gw:
        failed = [check.name for check in check_quality(gw, "suite.yaml").checks if not check]
    assert failed == ["no_accepted_values", "id_unique"]


def test_the_command_never_writes_over_a_suite(duckbq):
    maps = pa.array([[("a", 1)]] * 8, pa.map_(pa.string(), pa.int8()))
    pq.write_table(AWKWARD.append_column("map", maps), "t.parquet")
    done = duckbq("profile", "t", "--on", ".", "-o", "suite.yaml", "--json", "--filter", "small = 0")
    assert (done.code, json.loads(done.out)["rows"], load_suite("suite.yaml").filter) == (0, 6, "small = 0")
    assert duckbq("check", "quality", "suite.yaml", "--on", ".").code == 0
    for arguments, cause in [(["-o", "suite.yaml"], "exists"), (["--filter", "smal = 0"], '"small"')]:
        refused = duckbq("profile", "t", "--on", ".", *arguments)
        assert refused.code == 2 and cause in refused.err
    assert "Did you mean t?" in duckbq("profile", "tt", "--on", ".").err
