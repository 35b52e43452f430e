import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gateway.io import writers

TICKS = [0, 2**63 - 1, None, -(2**63) + 1, 5, 4, None, 1_700_000_000_000_001] * 40


@pytest.mark.parametrize("beside", [{}, {"at.x": ["a"] * len(TICKS)}, {"s": [{"x": 1}] * len(TICKS)}])
@pytest.mark.parametrize("type_", [pa.timestamp("us"), pa.timestamp("ns"), pa.timestamp("us", "UTC")])
def test_parquet_keeps_times_however_far_apart(tmp_path, type_, beside):
    table = pa.table({"at": pa.array(TICKS, type_), **beside})
    writers.save(writers.write_parquet, table.to_batches(100), table.schema, path := tmp_path / "t.parquet", "UTC")
    assert pq.read_table(path).equals(table)
    assert duckdb.read_parquet(str(path)).to_arrow_table()["at"].cast(pa.int64()).to_pylist() == TICKS
    assert polars.read_parquet(path)["at"].cast(polars.Int64).to_list() == TICKS
