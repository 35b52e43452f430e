"""0.0 and -0.0 are equal, but a division tells them apart."""

import pyarrow as pa
import pytest

import gateway


@pytest.mark.parametrize("zeros", [[0.0, -0.0], [-0.0, 0.0], [0.0, -0.0, -0.0]])
def test_a_mode_of_zero_has_duckdbs_sign(zeros):
    rows = pa.table({"id": range(len(zeros) + 1), "x": [5.0, *zeros]})
    sql = "SELECT 'inf'::DOUBLE / mode(x ORDER BY id) AS signed FROM t"
    with gateway.connect({"t": rows}, policy="research") as local:
        wanted = local.query(sql).to_pylist()
    with gateway.connect({"t": rows}, policy="research", engine="reference") as reference:
        assert reference.query(sql).to_pylist() == wanted
