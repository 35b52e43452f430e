"""Values on which BigQuery cannot give DuckDB's answer raise, and so does text that DuckDB's CAST rejects."""

import pyarrow as pa
import pytest

import gateway
from gateway.core.errors import QueryFailedError


@pytest.mark.parametrize(
    ("expression", "text", "message"),
    [
        ("TRY_CAST(s AS INTEGER)", "0b101", "cannot give DuckDB's answer"),
        ("TRY_CAST(s AS INTEGER)", "5e1.", "cannot give DuckDB's answer"),
        ("TRY_CAST(s AS DECIMAL(4, 1))", "1.0005e2", "cannot give DuckDB's answer"),
        ("TRY_CAST(s AS DECIMAL(4, 1))", "1090e-3", "cannot give DuckDB's answer"),
        ("s::DOUBLE::VARCHAR", "5e-324", "cannot give DuckDB's answer"),
        ("printf('%f', s::DOUBLE)", "1e100", "cannot give DuckDB's answer"),
        ("reverse(s)", "हिन्दी", "cannot give DuckDB's answer"),
        ("upper(s)", "aƛ", "cannot give DuckDB's answer"),
        ("lower(s)", "\U00010d50", "cannot give DuckDB's answer"),
        ("nfc_normalize(s)", "\U000105d2\u0307", "cannot give DuckDB's answer"),
        ("strip_accents(s)", "\U000105c9", "cannot give DuckDB's answer"),
        ("s::TIMESTAMPTZ - TIMESTAMPTZ '1969-12-30 00:00:00'", "1969-12-30 23:59:59.9995", "cannot give DuckDB's"),
        ("s::TIMESTAMPTZ - TIMESTAMPTZ '1960-01-01 00:00:00.0009'", "1970-01-01 00:00:00.0001", "cannot give DuckDB's"),
        ("INTERVAL 135000 DAY * s::DOUBLE", "0.8823529", "cannot give DuckDB's answer"),
        ("s::INTEGER * 1000000000", "13", "Overflow"),
        ("regexp_replace(s, '(.)', s)", r"\1", "cannot give DuckDB's answer"),
        ("s ->> 'a'", '{"a": 1, "b": NaN}', "PARSE_JSON|pars"),
        ("s::BIGINT", "1,000", 'Could not convert "1,000" to BIGINT'),
        ("s::DOUBLE", "1__0", 'Could not convert "1__0" to DOUBLE'),
        ("s::JSON", "{a}", "Could not convert"),
    ],
)
def test_raises(expression, text, message):
    with (
        gateway.connect({"t": pa.table({"s": [text]})}, engine="reference", policy="research") as connection,
        pytest.raises(QueryFailedError, match=message),
    ):
        connection.query(f"SELECT {expression} FROM t").to_arrow()


def test_a_null_in_a_stored_list_is_seen():
    with gateway.connect({"t": pa.table({"xs": [[3, None, 1]]})}, engine="reference", policy="research") as connection:
        sql = "SELECT list_transform(xs, lambda x: greatest(x, 2)), (SELECT count(x) FROM unnest(xs) u(x) WHERE x IS NULL OR x > 1) FROM t"
        assert list(connection.query(sql).rows()) == [([3, 2, 2], 1)]
