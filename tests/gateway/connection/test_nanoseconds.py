import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import gateway

NANOS = pa.timestamp("ns")
REFUSALS = (gateway.TranspilationError, gateway.UnsupportedError)


@pytest.mark.parametrize("engine", ["embedded", "reference"])
@pytest.mark.parametrize("zone", [None, "UTC"])
def test_every_engine_reads_whole_microseconds_and_refuses_finer_times(tmp_path, engine, zone):
    moments = {"whole": [1000, None, 5000], "fine": [1000, None, 5001]}
    table = pa.table({name: pa.array(each, pa.timestamp("ns", zone)) for name, each in moments.items()})
    parquet.write_table(table, tmp_path / "t.parquet")
    with gateway.connect(tmp_path, engine=engine, policy="research") as gw:
        assert list(gw.query("SELECT max(epoch_ns(whole)) FROM t").rows()) == [(5000,)]
        with pytest.raises(REFUSALS, match="fine"):
            gw.query("SELECT max(fine) FROM t").to_arrow()


def test_nanoseconds_inside_a_list_or_a_struct_are_found():
    table = pa.table({"s": pa.array([{"at": [1000, 1]}], pa.struct({"at": pa.list_(NANOS)}))})
    with gateway.connect({"t": table}) as gw, pytest.raises(gateway.TranspilationError, match="nanoseconds"):
        gw.query("SELECT s FROM t")


def test_a_frame_is_looked_at_again():
    frame = pd.DataFrame({"ts": pd.to_datetime([1000], unit="ns")})
    with gateway.connect({"t": frame}) as gw:
        assert list(gw.query("SELECT count(ts) FROM t").rows()) == [(1,)]
        frame.loc[0, "ts"] = pd.Timestamp(1001)
        with pytest.raises(gateway.TranspilationError, match="nanoseconds"):
            gw.query("SELECT count(ts) FROM t")


def test_hybrid_reads_them_here():
    with gateway.connect({"t": pa.table({"ts": pa.array([1001], NANOS)})}, policy="hybrid") as gw:
        assert list(gw.query("SELECT epoch_ns(ts) FROM t").rows()) == [(1001,)]
