-- everything
SELECT * FROM MarketTick;

-- five-aggregates
SELECT instrument_id, count(*), sum(bid_size), avg(bid_price), min(bid_price), max(ask_price) FROM MarketTick WHERE level <= 2 GROUP BY instrument_id;

-- null-is-a-group
SELECT symbol, side, count(*), count(price) FROM fills GROUP BY ALL;

-- no-rows-one-total
SELECT count(*), sum(qty), max(symbol) FROM fills WHERE id < 0;

-- no-rows-no-groups
SELECT symbol, sum(price) FROM fills WHERE id < 0 GROUP BY symbol;

-- precision
SELECT symbol, sum(price * qty), sum(price * qty) / sum(qty), avg(price), round(avg(price), 2), sum(qty) * 0.1 FROM fills GROUP BY symbol;

-- having
SELECT symbol, sum(qty) AS qty FROM fills GROUP BY symbol HAVING sum(qty) > 0 AND max(price) > 98 AND symbol <> 'CL' ORDER BY qty DESC, symbol;

-- having-alone
SELECT 1 AS found FROM fills HAVING count(*) > 3;

-- aggregate-folded-away
SELECT count(*) + NULL, typeof(max(qty)) FROM fills;

-- computed-keys
SELECT qty > 0 AS bought, id % 3 + 1, (id % 3) * 2 AS twice, count(*) FROM fills GROUP BY qty > 0, id % 3 HAVING id % 3 < 2 OR count(*) > 3 ORDER BY qty > 0, id % 3;

-- hidden-computed-key
SELECT count(*) FROM fills GROUP BY id % 4 ORDER BY id % 4 DESC;

-- constant-keys
SELECT 7 AS seven, 'x' AS tag, count(*) FROM fills GROUP BY seven, tag ORDER BY seven, 3;

-- constant-key-no-rows
SELECT 7 AS seven, count(*) FROM fills WHERE id < 0 GROUP BY seven;

-- float-keys
SELECT x * 0, count(*) FROM numbers GROUP BY 1;

-- distinct
SELECT DISTINCT symbol, qty > 0, symbol FROM fills ORDER BY 1, 2 DESC;

-- distinct-sorted-by-a-function
SELECT DISTINCT qty FROM fills ORDER BY -qty LIMIT 4;

-- nulls-and-nan-in-order
SELECT id, x FROM numbers ORDER BY x, id;

-- nulls-and-nan-descending
SELECT id FROM numbers ORDER BY x DESC, id;

-- nulls-first
SELECT id, -x AS x FROM numbers ORDER BY x NULLS FIRST, id LIMIT 9 OFFSET 1;

-- offset-alone
SELECT id FROM fills ORDER BY side DESC NULLS FIRST, id OFFSET 31;

-- order-by-struct
SELECT day, symbol FROM days ORDER BY book DESC, day, symbol;

-- aliases-that-shadow
SELECT qty AS id, id AS qty, symbol AS fills, side AS t1 FROM fills WHERE fills.id > 3 ORDER BY fills.id;

-- awkward-names
SELECT id AS "select", qty AS "Net (lots)", side AS "a`b\", id AS "ID", id AS id_1, price AS "_PARTITIONTIME", qty AS "1st", qty AS "東京", side AS _aux, qty AS _v1, id FROM fills;

-- awkward-text
SELECT 'it''s', 'a\b', E'line\nbreak\r\t', '"`', '東京', '', '__SQLGLOT__LB__', '@p1', 'DROP TABLE fills; --', '\x00\xFF'::BLOB, id FROM fills WHERE symbol = 'Zürich';

-- no-table
SELECT 1 + 1, NULL AS nothing, 0.1 + 0.2 WHERE 1 < 2;

-- no-table-no-row
SELECT 1 WHERE false;

-- casts-moved-to-constants
SELECT count(*) FILTER (true), min(timestamp_ns) FROM MarketTick WHERE timestamp_ns > 1.772920803e18 AND timestamp_ns <= 1772920850000000000.5 AND bid_size <> 2.5 AND level IN (1.0, 3.0, 2.5);

-- dates-against-moments
SELECT day FROM days WHERE (day >= TIMESTAMP '2026-01-28 00:00:01' AND day < TIMESTAMPTZ '2026-02-04 00:00:00+00') OR day = TIMESTAMP '2026-02-10 00:00:00' OR day = TIMESTAMP '2026-02-11 05:00:00';

-- moments-against-dates
SELECT seq FROM quotes WHERE ts::DATE = '2026-03-08' AND NOT ts::DATE <= DATE '2026-03-07' AND ts::DATE IN ('2026-03-08', '2026-03-10') AND ts::DATE <> '2026-03-09';

-- computed-key-selected-twice
SELECT id % 3, id % 3, count(*) FROM fills GROUP BY id % 3 ORDER BY 2;

-- sorted-by-a-constant
SELECT 'all' AS label FROM fills ORDER BY label;

-- constants-with-offsets-and-fractions
SELECT TIMESTAMPTZ '2026-03-08 19:30:00.5+05:45', TIMESTAMPTZ '0001-01-02 00:00:00.000001-14', TIMESTAMPTZ '1500-03-01 00:00:00+00',
  TIMESTAMP '2026-03-08 19:30:00.25', TIMESTAMP '2026-03-08 19:30:00+02', '2026-03-08 23:30:00-05'::DATE, '1969-12-31 23:59:59.9'::DATE,
  ts > DATE '2026-03-08', ts::TIMESTAMP > DATE '1066-10-14'
FROM fills;

-- limit-in-the-order-of-a-computed-key-that-is-not-returned
SELECT count(*), max(id) FROM fills GROUP BY coalesce(qty / 2, 0.5) ORDER BY coalesce(qty / 2, 0.5) LIMIT 3;
