-- views-over-views
CREATE VIEW buys (id, moment) AS FROM trades WHERE side = 'B';
CREATE TEMP VIEW large AS SELECT id, symbol, size FROM buys WHERE size > 5;
CREATE TABLE names AS SELECT 'ES' AS symbol;
CREATE VIEW chosen AS FROM large SEMI JOIN names USING (symbol);
SELECT count(*), max(large.id) FROM large;
WITH trades AS (SELECT 1 AS x), names AS (SELECT 2 AS y) SELECT count(*), min(x + y) FROM chosen, trades, names;
INSERT INTO names VALUES ('CL');
SELECT sum(a) FROM chosen AS c(a);
ALTER VIEW chosen RENAME TO picked;
SELECT count(*) FROM picked;
CREATE OR REPLACE VIEW buys AS SELECT 1 AS id, 'ES' AS symbol, 9 AS size;
SELECT count(*) FROM large;

-- a-view-outlives-its-table
CREATE TABLE t AS SELECT 1::BIGINT AS trade_id;
CREATE VIEW v AS SELECT count(*) AS n FROM t;
CREATE MACRO how_many() AS (SELECT count(*) FROM t);
FROM v;
INSERT INTO t SELECT trade_id FROM trades;
FROM v;
SELECT how_many();

-- macros
CREATE MACRO scaled(x, factor := 10) AS x * factor;
CREATE MACRO pick(a) AS a, (a, b) AS coalesce(a, b);
CREATE MACRO whole(x INTEGER) AS x + 1;
CREATE MACRO vwap(p, s) AS sum(p * s) / sum(scaled(s, factor := 1));
CREATE MACRO busiest(symbol_) AS (SELECT count(*) FROM bars WHERE symbol = symbol_);
CREATE MACRO shout(s) AS s.upper() || '!';
CREATE MACRO plus_all(l, size) AS list_transform(l, lambda x: x + size);
CREATE MACRO spread(b) AS b.ask - b.bid;
SELECT sum(scaled(size)), sum(size.scaled(factor := 2)), max(pick(note, symbol)), min(pick(side)), sum(whole(size::SMALLINT)) FROM trades;
SELECT symbol, vwap(price, abs(size)), busiest(symbol), shout(symbol) FROM trades GROUP BY symbol ORDER BY symbol;
SELECT sum(list_sum(plus_all([1, 2], x))) FROM (SELECT size AS x FROM trades);
SELECT avg(spread(book)) FROM bars;
SELECT * FROM (UNPIVOT (SELECT scaled(count(*)) FROM trades) ON COLUMNS(*));
CREATE OR REPLACE MACRO abs(x) AS 7;
SELECT sum(abs(size)) FROM trades;
DROP MACRO abs;
SELECT sum(abs(size)) FROM trades;

-- tables-by-computed-name
CREATE MACRO rows_in(name) AS TABLE SELECT count(*) AS n FROM query_table(name);
CREATE MACRO top(t, k := 2) AS TABLE FROM query_table(t) ORDER BY ALL LIMIT k;
SET VARIABLE which = 'tra' || 'des';
FROM rows_in('bars');
FROM rows_in(instruments);
SELECT count(*) FROM query_table(getvariable('which'));
SELECT count(*) FROM query_table(['bars', 'trades'], true);
FROM query('SELECT max(size) FROM ' || getvariable('which'));
WITH ids AS (SELECT trade_id FROM trades) FROM top('ids', k := 3);
SELECT count(*) FROM query_table('tra' || 'des');

-- variables
SET VARIABLE names = (SELECT list(DISTINCT symbol ORDER BY symbol) FROM trades WHERE symbol < 'E');
SET VARIABLE since TO TIMESTAMPTZ '2026-01-01 00:00:00+00';
SET VARIABLE width = INTERVAL 36 HOURS;
SET VARIABLE ratio = (SELECT avg(size) FROM trades) / 3;
SET VARIABLE wanted = ['size', 'price'];
SET VARIABLE many = (SELECT symbol FROM trades);
SELECT getvariable('names'), getvariable('ratio');
SELECT count(*), getvariable('missing') FROM trades WHERE symbol IN getvariable('names') AND ts BETWEEN getvariable('since') AND getvariable('since') + getvariable('width');
SELECT count(*) FROM trades WHERE size > getvariable('ratio');
SELECT max(COLUMNS(lambda c: c IN getvariable('wanted'))) FROM trades;
RESET VARIABLE ratio;
SELECT count(*) FROM trades WHERE size > getvariable('ratio');

-- prepared-statements
PREPARE larger AS SELECT count(*), $2 FROM trades WHERE size > $1 AND symbol = $2;
PREPARE named AS SELECT count(*) FROM trades WHERE side = $side;
EXECUTE larger(5, 'ES');
EXECUTE larger(2.5 * 2, 'CL');
EXECUTE named(side := 'B');
CREATE TABLE t (id BIGINT);
PREPARE add AS INSERT INTO t SELECT trade_id FROM trades WHERE size > ?;
PREPARE total AS SELECT sum(id) FROM t;
EXECUTE total;
EXECUTE add(50);
EXECUTE total;
DEALLOCATE named;
EXECUTE named(side := 'B');

-- settings-that-change-answers
SET default_null_order = 'nulls_first';
SELECT symbol, count(*) FROM trades GROUP BY ALL ORDER BY symbol;
SET default_order = 'desc';
SET default_null_order = 'postgres';
SELECT side, first(trade_id ORDER BY size, trade_id) FROM trades GROUP BY ALL ORDER BY ALL;
SELECT sum(trade_id * n) FROM (SELECT trade_id, row_number() OVER (ORDER BY size, trade_id ASC) AS n FROM trades);
RESET default_order;
RESET default_null_order;
SET integer_division = true;
SELECT sum(size / 7), max(price / 7) FROM trades;
RESET integer_division;
SET threads = 1;
SET memory_limit = '1GB';
PRAGMA disable_progress_bar;
SELECT sum(size / 7), current_setting('threads') FROM trades;
SET TIME ZONE 'Asia/Kolkata';
SELECT min(ts), min(ts)::VARCHAR, max(ts)::TIMESTAMP FROM trades;

-- named-types
CREATE TYPE money AS DECIMAL(12, 2);
CREATE TYPE ticker AS ENUM (SELECT DISTINCT symbol FROM trades WHERE symbol IS NOT NULL ORDER BY 1);
CREATE TYPE rank_ AS ENUM ('low', 'mid', 'high');
SELECT sum(price::money) FROM trades;
SELECT enum_range(NULL::ticker);
CREATE TABLE ranks (symbol ticker, level rank_);
INSERT INTO ranks VALUES ('ES', 'high'), ('CL', 'low'), ('AAPL', 'mid');
SELECT r.symbol, count(*) FROM ranks r JOIN trades t ON r.symbol = t.symbol GROUP BY ALL ORDER BY 1;
PIVOT (SELECT symbol, size FROM trades) ON symbol IN ticker USING sum(size);

-- ranked-labels
CREATE TYPE side_ AS ENUM ('S', 'B');
CREATE TYPE rank_ AS ENUM ('low', 'mid', 'high');
SELECT side::side_ AS s, count(*) FROM trades GROUP BY ALL ORDER BY s;
CREATE TABLE typed AS SELECT trade_id, side::side_ AS side, (CASE WHEN size > 50 THEN 'high' ELSE 'low' END)::rank_ AS level FROM trades;
DESCRIBE typed;
SELECT level, max(side), count(*) FROM typed WHERE side = 'B' GROUP BY ALL ORDER BY level;
SELECT symbol::side_ FROM trades;

-- looking-around
SHOW TABLES;
CREATE TABLE buys AS FROM trades WHERE side = 'B';
SELECT name, column_names, temporary FROM (SHOW ALL TABLES) ORDER BY name;
PRAGMA table_info('buys');
PRAGMA show_tables;
CALL pragma_table_info('bars');
SHOW buys;
SELECT table_name, table_type FROM information_schema.tables ORDER BY ALL;
SELECT table_name, estimated_size, column_count FROM duckdb_tables() ORDER BY ALL;
SELECT count(*) FROM (DESCRIBE trades), trades;
SELECT count(*) FROM (SHOW TABLES), instruments;
ANALYZE buys;
CHECKPOINT;
VACUUM;

-- summaries
-- fetches: 100
CREATE TABLE small AS SELECT 1 AS x;
SUMMARIZE small;
SELECT column_name, min, max, avg::DOUBLE, std::DOUBLE, count FROM (SUMMARIZE SELECT size, price FROM trades WHERE side = 'B');
SELECT column_name, min, max, avg, null_percentage FROM (SUMMARIZE instruments);
SELECT count(*), count(q50), count(avg), count(approx_unique) FROM (SUMMARIZE trades);
SELECT column_name, column_type, min, max, avg[:8] FROM (SUMMARIZE bars);
WITH es AS (SELECT size FROM trades WHERE symbol = 'ES') SELECT max FROM (SUMMARIZE FROM es);

-- pivots
PIVOT trades ON side USING count(*) AS n, sum(size) AS net GROUP BY symbol ORDER BY symbol;
PIVOT (SELECT side, venue, size FROM trades) ON side, venue IN ('XNAS') USING max(size);
WITH t AS (SELECT symbol, year(ts) AS y, size FROM trades) PIVOT t ON y USING sum(size) ORDER BY symbol;
SELECT count(*) FROM (PIVOT trades t JOIN instruments i ON t.symbol = i.symbol ON sector || '!' USING sum(size) GROUP BY side);
PIVOT trades ON symbol IN (SELECT symbol FROM instruments WHERE active ORDER BY symbol DESC) USING count(*) GROUP BY side ORDER BY side;
FROM (SELECT side, symbol FROM trades) PIVOT (count(*) FOR side IN ('B', 'S')) ORDER BY symbol;
COPY (PIVOT (SELECT side, size FROM trades) ON side USING sum(size)) TO 'wide.csv';
FROM 'wide.csv';
PIVOT (UNPIVOT (SELECT symbol, open, close FROM bars) ON open, close) ON name USING max(value) ORDER BY symbol;
DESCRIBE PIVOT (SELECT side, size FROM trades) ON side USING sum(size);

-- ctes-and-local-data
CREATE TABLE weights AS FROM (VALUES ('ES', 2), ('CL', 3), ('ES', 4)) AS v(symbol, weight);
WITH w AS (SELECT symbol, max(weight) AS weight FROM weights GROUP BY ALL), big AS (FROM w WHERE weight > 2) SELECT sum(weight * size) FROM trades JOIN big USING (symbol);
SELECT symbol, (SELECT sum(weight) FROM weights w WHERE w.symbol = t.symbol) FROM trades t GROUP BY symbol;
SELECT count(*) FROM trades WHERE size > (SELECT bit_count(max(weight)) + gamma(3) FROM weights);
WITH RECURSIVE trades(n) AS (SELECT min(trade_id) FROM main.trades UNION ALL SELECT n + 1 FROM trades WHERE n < 4) FROM trades ORDER BY n;
SELECT count(*) FROM trades, range(3) r, unnest([1, 2]) u, generate_series(1, 2);
SELECT 'weights', count(*) FROM weights UNION ALL SELECT 'trades', count(*) FROM trades;
SELECT count(*) AS trades FROM weights;

-- typos
SELEC 1 FROM trades;
SELECT count(*) FROM trade;
SELECT sise FROM trades;
CREATE TABLE t AS SELECT nope(size) FROM trades;
CREATE TABLE t AS FROM trades;
CREATE TABLE t AS FROM trades;
INSERT INTO t SELECT 1 FROM trades;
UPDATE t SET nope = 1;
CREATE OR REPLACE TABLE t AS SELECT (note || 'x')::INTEGER FROM t;
ALTER TABLE t DROP COLUMN nope;
DROP VIEW t;
SELECT count(*) FROM t;

-- labels-in-alphabetical-order
CREATE TYPE side_ AS ENUM ('B', 'S');
CREATE TABLE typed (id INTEGER, side side_);
INSERT INTO typed SELECT trade_id, side FROM trades;
INSERT INTO typed SELECT trade_id, venue FROM trades;
SELECT side, count(*) FROM typed GROUP BY ALL ORDER BY ALL;
SELECT max(side::side_), count(TRY_CAST(venue AS side_)) FROM trades;

-- ranked-labels-stay-remote
CREATE TYPE place AS ENUM ('arcx', 'XNAS', 'XCME');
CREATE TABLE placed AS SELECT trade_id, venue::place AS venue, side::ENUM('S', 'B') AS side, size FROM trades;
SELECT venue, median(size) FROM placed GROUP BY ALL ORDER BY venue DESC NULLS FIRST;
WITH sized AS (FROM placed WHERE size > 0) SELECT side, venue, stddev(size) FROM sized GROUP BY ALL ORDER BY ALL LIMIT 4 OFFSET 1;
SELECT DISTINCT side, side FROM placed ORDER BY 2;
SELECT venue FROM placed WHERE size = 5 UNION SELECT venue FROM placed WHERE size = 1 ORDER BY 1 LIMIT 2;
SELECT venue, arg_max(side, trade_id), first(side), count(DISTINCT side) FROM placed WHERE venue IN ('arcx', 'XNAS') GROUP BY ALL;
UPDATE placed SET side = 'S' WHERE venue = 'arcx';
UPDATE placed SET side = venue;
CREATE TABLE sorted AS FROM placed ORDER BY venue, side DESC, trade_id;
FROM sorted LIMIT 3;
SELECT min(venue), max(side) FROM placed;

-- the-order-of-labels-is-kept
-- fetches: 900
CREATE TYPE place AS ENUM ('arcx', 'XNAS', 'XCME');
CREATE TABLE placed AS SELECT trade_id, venue::place AS venue, side FROM trades;
SELECT count(*) FROM placed WHERE venue < 'XCME'::place;
SELECT trade_id FROM placed ORDER BY venue, trade_id LIMIT 3;
SELECT DISTINCT ON (side) side, venue FROM placed ORDER BY side, venue;
SELECT sum(place * trade_id) FROM (SELECT trade_id, rank() OVER (ORDER BY venue) AS place FROM placed);
SELECT first(venue ORDER BY venue), arg_min(venue, venue) FROM placed;
SELECT list_sort(list(DISTINCT venue)) FROM placed;
SELECT count(*) FROM placed a JOIN placed b ON a.trade_id = b.trade_id + 1 AND a.venue > b.venue;
FROM (SELECT venue FROM placed ORDER BY venue) LIMIT 2;

-- a-summary-of-lists
SELECT column_name, min, max, count, null_percentage FROM (SUMMARIZE bars);
SELECT min, max FROM (SUMMARIZE SELECT [note, venue][:trade_id % 3] FROM trades);
SELECT min, max FROM (SUMMARIZE SELECT CASE WHEN size > 0 THEN [note, venue] END FROM trades WHERE note IS NOT NULL);

-- assertions
SELECT max(CASE WHEN size < 0 THEN error('negative') END::INTEGER) FROM trades;
SELECT max(CASE WHEN size < -99 THEN error('negative') END::VARCHAR) FROM trades;
CREATE TABLE checked AS SELECT CASE WHEN size < 0 THEN error('negative ' || trade_id) ELSE size END AS size FROM trades;
CREATE TABLE checked AS SELECT CASE WHEN size < 0 THEN error('negative') END AS fine FROM trades;
SELECT sum(CASE WHEN size < -99 THEN error('negative') ELSE size END) FROM trades;
SELECT sum(CASE WHEN size < 0 THEN error('negative') ELSE price END) FROM trades;
SELECT max(coalesce(venue, error('no venue'))) FROM trades;
SELECT max(if(size > 0, ts, error('no size'))) FROM trades;
SELECT count(CASE WHEN size < 0 THEN error('negative') END) FROM trades;
