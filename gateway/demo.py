"""Made-up market data, the same on every run, for the demo, the examples and the docs."""

from __future__ import annotations

import pyarrow as pa

from gateway.io.database import open_duckdb

# One session's quotes for three futures, as a random walk in ticks. Whole seconds make some timestamps tie.
_SESSION = """
CREATE MACRO chance(n, salt) AS (md5_number_lower(n || salt) % 1000000) / 1000000;
CREATE TABLE instruments AS
FROM (VALUES (1, 'ES', 'E-mini S&P 500', 0.25::DOUBLE, 5000), (2, 'CL', 'Crude oil', 0.01, 70),
    (3, 'GC', 'Gold', 0.1, 2400)) AS listed(instrument_id, symbol, name, tick_size, open);
CREATE TABLE session AS
SELECT
    *,
    TIMESTAMPTZ '2026-01-05 14:30:00+00' + to_seconds(floor(n // 4 * 15.6 + n % 4 * chance(n // 4, 'time') * 4)) AS ts,
    sum(round(7 * chance(n, 'move') - 3.5)) OVER (PARTITION BY symbol ORDER BY n) * tick_size + open AS bid,
    bid + tick_size * ceil(2 * chance(n, 'spread') ^ 3) AS ask,
    lead(7 * chance(n, 'move') - 3.5) OVER (PARTITION BY symbol ORDER BY n) + 12 * chance(n, 'side') > 6 AS is_buy
FROM range(6000) AS counted(n) JOIN instruments ON instrument_id = 1 + floor(3 * chance(n, 'symbol'));
"""
_TABLES = {
    "MarketTick": """
        SELECT epoch_ns(ts) AS timestamp_ns, instrument_id::UINTEGER AS instrument_id,
            round(bid, 2) AS bid_price, round(ask, 2) AS ask_price,
            ceil(200 * chance(n, 'bid'))::UINTEGER AS bid_size, ceil(200 * chance(n, 'ask'))::UINTEGER AS ask_size,
            (1 + n % 3)::UTINYINT AS level
        FROM session ORDER BY ts, n""",
    "quotes": """
        SELECT n AS quote_id, ts, symbol, round(bid, 2) AS bid, round(ask, 2) AS ask FROM session ORDER BY ts, n""",
    "trades": """
        SELECT n AS trade_id, ts, symbol, round(if(is_buy, ask, bid), 2) AS price,
            ceil(50 * chance(n, 'size') ^ 3)::BIGINT AS size, if(is_buy, 'buy', 'sell') AS side
        FROM session WHERE chance(n, 'trade') < 0.5 ORDER BY ts, n""",
    "instruments": "SELECT instrument_id::BIGINT AS instrument_id, symbol, name, tick_size FROM instruments",
}


def market_tables() -> dict[str, pa.Table]:
    """`MarketTick`, `quotes`, `trades` and `instruments`, for one trading day."""
    with open_duckdb() as connection:
        connection.execute(f"SET TimeZone = 'UTC'; {_SESSION}")
        return {name: connection.sql(select).to_arrow_table() for name, select in _TABLES.items()}
