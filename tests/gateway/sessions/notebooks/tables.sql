-- commit-and-rollback
CREATE TABLE buys AS FROM trades WHERE side = 'B';
BEGIN;
DELETE FROM buys WHERE size < 50;
CREATE TABLE sells AS FROM trades WHERE side = 'S';
SELECT (SELECT count(*) FROM buys), (SELECT count(*) FROM sells);
ROLLBACK;
SELECT count(*) FROM buys;
SELECT count(*) FROM sells;
BEGIN TRANSACTION;
DROP TABLE buys;
ABORT;
START TRANSACTION;
UPDATE buys SET size = 0 WHERE symbol = 'ES';
COMMIT;
SELECT sum(size) FROM buys;
COMMIT;

-- a-failure-ends-the-transaction
CREATE TABLE buys AS SELECT trade_id, note FROM trades WHERE side = 'B';
BEGIN;
DELETE FROM buys WHERE trade_id > 20;
UPDATE buys SET trade_id = (note || 'x')::BIGINT;
SELECT count(*) FROM buys;
COMMIT;
SELECT count(*), sum(trade_id) FROM buys;

-- fill-a-declared-table
CREATE TABLE fills (id INTEGER PRIMARY KEY, symbol VARCHAR NOT NULL, qty SMALLINT CHECK (qty <> 0), desk VARCHAR DEFAULT 'main', px DECIMAL(10, 2));
INSERT INTO fills (id, symbol, qty, px) SELECT trade_id, symbol, size, price FROM trades WHERE symbol IS NOT NULL AND size <> 0;
SELECT count(*), sum(qty), sum(px), min(desk) FROM fills;
DESCRIBE fills;
INSERT INTO fills (id, symbol, qty) SELECT trade_id + 1000, symbol, size FROM trades WHERE size = 0 AND symbol IS NOT NULL;
INSERT INTO fills (id, qty) VALUES (5000, 1);
INSERT INTO fills SELECT * FROM fills WHERE id < 10;
UPDATE fills SET id = 1;
INSERT INTO fills VALUES (5000, 'ZN', 2, DEFAULT, '1.255'), (5001, 'ZB', NULL, 'rates', NULL);
FROM fills WHERE id >= 5000 ORDER BY id;
SELECT count(*) FROM fills;

-- insert-by-name-and-returning
CREATE TABLE seen AS SELECT trade_id, symbol, size FROM trades WHERE side = 'B';
INSERT INTO seen BY NAME SELECT size, trade_id FROM trades WHERE side = 'S';
INSERT INTO seen BY NAME SELECT 'ZN' AS symbol, 900 AS trade_id RETURNING *;
INSERT INTO seen SELECT 1000 + count(*), symbol, sum(size) FROM trades WHERE symbol = 'ES' GROUP BY ALL RETURNING trade_id, size * 2 AS twice;
UPDATE seen SET size = 3 WHERE trade_id = 900 RETURNING symbol, seen.size + 1;
DELETE FROM seen WHERE trade_id >= 900 RETURNING *;
WITH extra AS (SELECT trade_id, symbol, 1 FROM trades WHERE side IS NULL) INSERT INTO seen FROM extra;
INSERT INTO seen DEFAULT VALUES;
SELECT count(*), count(symbol), sum(size) FROM seen;

-- upserts
CREATE TABLE net (symbol VARCHAR PRIMARY KEY, size BIGINT, visits INTEGER DEFAULT 1);
INSERT INTO net VALUES ('ES', 1, 1), ('ZN', 2, 1);
INSERT OR IGNORE INTO net (symbol, size) SELECT symbol, sum(size) FROM trades WHERE symbol IN ('ES', 'CL') GROUP BY ALL;
FROM net ORDER BY symbol;
INSERT OR REPLACE INTO net (symbol, size) SELECT symbol, count(*) FROM trades WHERE symbol IS NOT NULL GROUP BY ALL;
INSERT INTO net (symbol, size) SELECT symbol, max(size) FROM trades WHERE symbol IS NOT NULL GROUP BY ALL
  ON CONFLICT (symbol) DO UPDATE SET size = size + excluded.size, visits = net.visits + 1 WHERE excluded.size > 100;
INSERT INTO net VALUES ('ES', 7, 7), ('ZB', 8, 8) ON CONFLICT DO NOTHING;
INSERT INTO net AS n VALUES ('ZN', 7, 7) ON CONFLICT DO UPDATE SET size = n.size * excluded.size RETURNING symbol, size;
INSERT OR REPLACE INTO net BY NAME SELECT 'CL' AS symbol, 5 AS size;
FROM net ORDER BY symbol;

-- upserts-of-repeated-keys
CREATE TABLE earliest (symbol VARCHAR PRIMARY KEY, trade_id BIGINT);
INSERT OR IGNORE INTO earliest SELECT symbol, trade_id FROM trades WHERE symbol IS NOT NULL;
FROM earliest ORDER BY symbol;

-- merge
CREATE TABLE book AS SELECT symbol, sum(size)::BIGINT AS net, 0 AS visits FROM trades WHERE side = 'B' AND symbol <> 'CL' GROUP BY ALL;
INSERT INTO book VALUES ('ZN', 1, 0), ('ZB', 2, 0);
MERGE INTO book AS b USING (SELECT symbol, sum(size) AS sold FROM trades WHERE side = 'S' AND symbol IS NOT NULL GROUP BY ALL) AS s ON b.symbol = s.symbol
  WHEN MATCHED AND CASE WHEN s.symbol = 'ES' THEN true END THEN DELETE
  WHEN MATCHED THEN UPDATE SET net = b.net - sold, visits = visits + 1
  WHEN NOT MATCHED THEN INSERT (symbol, net) VALUES (s.symbol, -s.sold)
  WHEN NOT MATCHED BY SOURCE AND b.net = 2 THEN UPDATE SET visits = -1;
FROM book ORDER BY symbol;
MERGE INTO book USING (VALUES ('ZN', 10, 10), ('GC', 20, 20)) AS v(symbol, net, visits) USING (symbol)
  WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT RETURNING merge_action, *;
MERGE INTO book USING (SELECT 5 AS visits, 'SI' AS symbol) USING (symbol) WHEN NOT MATCHED THEN INSERT BY NAME;
MERGE INTO book USING (SELECT 'SI' AS symbol) AS s USING (symbol) WHEN MATCHED THEN ERROR;
FROM book ORDER BY symbol;

-- merge-into-a-small-table
CREATE TABLE limits (symbol VARCHAR PRIMARY KEY, most BIGINT);
INSERT INTO limits VALUES ('ES', 1), ('ZN', 1);
WITH seen AS (SELECT symbol, max(size) AS most FROM trades WHERE symbol IS NOT NULL GROUP BY ALL)
MERGE INTO limits USING seen ON limits.symbol = seen.symbol WHEN MATCHED THEN UPDATE SET most = seen.most WHEN NOT MATCHED THEN INSERT *;
FROM limits ORDER BY symbol;

-- change-a-small-table-from-large-ones
CREATE TABLE book (symbol VARCHAR, trades BIGINT, top DOUBLE DEFAULT -1);
INSERT INTO book (symbol) VALUES ('ES'), ('CL'), ('ZN'), ('AAPL');
UPDATE book SET trades = (SELECT count(*) FROM trades t WHERE t.symbol = book.symbol);
UPDATE book b SET top = m.top FROM (SELECT symbol, max(price) AS top FROM trades GROUP BY ALL) m WHERE m.symbol = b.symbol AND b.symbol <> 'CL';
FROM book;
DELETE FROM book WHERE symbol NOT IN (SELECT symbol FROM trades WHERE symbol IS NOT NULL) RETURNING symbol;
DELETE FROM book USING trades t WHERE t.symbol = book.symbol AND t.symbol = 'CL';
FROM book;

-- change-a-large-table-from-others
CREATE TABLE mine AS SELECT trade_id, symbol, size, NULL::VARCHAR AS sector FROM trades;
UPDATE mine SET sector = i.sector, size = size + 1 FROM instruments i WHERE i.symbol = mine.symbol AND i.active;
SELECT sector, sum(size), first(trade_id), last(trade_id) FROM mine GROUP BY ALL;
UPDATE mine SET size = (SELECT max(volume) FROM bars b WHERE b.symbol = mine.symbol) WHERE size IS NULL;
DELETE FROM mine USING instruments i, bars b WHERE i.symbol = mine.symbol AND b.symbol = i.symbol AND NOT i.active;
DELETE FROM mine WHERE size > (SELECT avg(size) FROM mine);
FROM mine LIMIT 4;
UPDATE mine SET (symbol, sector) = (sector, symbol);
SELECT count(symbol), count(sector) FROM mine;
TRUNCATE mine;
SELECT count(*) FROM mine;

-- rows-keep-their-places
CREATE TABLE tagged AS SELECT trade_id, [symbol] AS tags FROM trades WHERE side = 'B' ORDER BY trade_id DESC;
INSERT INTO tagged VALUES (0, ['first']), (-1, []);
INSERT INTO tagged SELECT trade_id, [] FROM trades WHERE side = 'S' ORDER BY size, trade_id;
SELECT sum(n * trade_id) FROM (SELECT row_number() OVER () AS n, trade_id FROM tagged);
UPDATE tagged SET tags = ['even'] WHERE trade_id % 2 = 0;
SELECT sum(n * trade_id) FROM (SELECT row_number() OVER () AS n, trade_id FROM tagged);

-- alter-columns
CREATE TABLE t AS SELECT trade_id, symbol, price, size, note FROM trades;
ALTER TABLE t ADD COLUMN desk VARCHAR DEFAULT 'main';
ALTER TABLE t ADD COLUMN IF NOT EXISTS desk INTEGER;
ALTER TABLE t RENAME COLUMN size TO qty;
ALTER TABLE t DROP COLUMN note;
ALTER TABLE t ALTER price TYPE DOUBLE;
ALTER TABLE t ALTER COLUMN symbol SET DATA TYPE INTEGER USING length(symbol);
ALTER TABLE t ALTER qty TYPE BIGINT USING qty * 2;
ALTER TABLE t ALTER desk TYPE INTEGER;
ALTER TABLE t RENAME TO renamed;
DESCRIBE renamed;
FROM renamed LIMIT 3;
SELECT count(*) FROM t;
ALTER TABLE renamed RENAME qty TO other;
ALTER TABLE renamed RENAME trade_id TO qty;
ALTER TABLE renamed RENAME other TO trade_id;
SELECT sum(qty), sum(trade_id) FROM renamed;

-- alter-constraints
CREATE TABLE t AS SELECT trade_id, symbol, size FROM trades;
ALTER TABLE t ALTER size SET NOT NULL;
ALTER TABLE t ALTER trade_id SET NOT NULL;
ALTER TABLE t ADD PRIMARY KEY (symbol);
ALTER TABLE t ADD PRIMARY KEY (trade_id);
CREATE UNIQUE INDEX by_symbol ON t (symbol);
CREATE INDEX by_size ON t (size);
DROP INDEX by_size;
ALTER TABLE t ALTER size SET DEFAULT 42;
COMMENT ON TABLE t IS 'a copy';
INSERT INTO t (trade_id) VALUES (1);
INSERT INTO t (trade_id) VALUES (-1);
DESCRIBE t;
SELECT count(*), sum(size) FROM t;

-- sequences-and-generated-columns
CREATE SEQUENCE ids START 10;
CREATE TABLE report (id INTEGER DEFAULT nextval('ids'), symbol VARCHAR, n BIGINT, twice BIGINT GENERATED ALWAYS AS (n * 2));
INSERT INTO report (symbol, n) SELECT symbol, count(*) FROM trades GROUP BY ALL ORDER BY symbol;
FROM report ORDER BY id;
SELECT sum(twice * size) FROM report JOIN trades USING (symbol);

-- foreign-keys
CREATE TABLE parents (symbol VARCHAR PRIMARY KEY);
CREATE TABLE children (symbol VARCHAR REFERENCES parents (symbol), n BIGINT);
INSERT INTO parents SELECT DISTINCT symbol FROM trades WHERE symbol <> 'ES';
INSERT INTO children SELECT symbol, count(*) FROM trades GROUP BY ALL;
INSERT INTO children SELECT symbol, count(*) FROM trades WHERE symbol = 'CL' GROUP BY ALL;
FROM children;

-- ways-to-create
CREATE TABLE a (id, what) AS SELECT trade_id, symbol, size FROM trades;
CREATE TABLE IF NOT EXISTS a AS SELECT 1 FROM trades;
CREATE TABLE b AS FROM trades WITH NO DATA;
CREATE TABLE c AS (SELECT symbol, symbol, NULL AS nothing, size + 1 FROM trades) WITH DATA;
CREATE TABLE "odd name.é" AS WITH t AS (FROM trades WHERE false) SELECT count(*) FROM t;
CREATE TEMP TABLE a AS SELECT size FROM a WHERE id < 5;
DESCRIBE c;
FROM c LIMIT 2;
FROM a;
SELECT count(*), max(what) FROM memory.a;
FROM b;
FROM "odd name.é";
DROP TABLE a;
SELECT count(*) FROM a;
CREATE OR REPLACE TABLE a AS SELECT 42 AS local;
FROM a;
SHOW TABLES;

-- a-temporary-table-hides-the-targets
CREATE TEMP TABLE trades AS FROM trades WHERE side = 'B';
UPDATE trades SET size = 1;
SELECT (SELECT sum(size) FROM trades), (SELECT sum(size) FROM memory.main.trades);
DROP TABLE trades;
SELECT count(*) FROM trades;

-- schemas-and-databases
CREATE SCHEMA research;
CREATE TABLE research.trades AS FROM main.trades WHERE side = 'B';
CREATE VIEW research.total AS SELECT count(*) AS n FROM trades;
FROM research.total;
USE research;
SELECT count(*), max(research.trades.size) FROM trades;
SELECT count(*) FROM bars;
ATTACH ':memory:' AS other;
CREATE TABLE other.sells AS FROM memory.main.trades WHERE side = 'S';
USE other;
SELECT count(*) FROM sells;
SELECT count(*) FROM bars;
SET search_path = 'memory.research,other.main';
SELECT count(*) FROM trades FULL JOIN sells USING (trade_id);
USE memory;
DETACH other;
DROP SCHEMA research CASCADE;
CREATE SCHEMA research;
CREATE TABLE research.trades (x INTEGER);
SELECT count(*) FROM research.trades;

-- a-database-file
ATTACH 'kept.duckdb' AS kept;
CREATE TABLE kept.net AS SELECT symbol, sum(size) AS net FROM trades GROUP BY ALL;
DETACH kept;
ATTACH 'kept.duckdb' AS again (READ_ONLY);
FROM again.net ORDER BY symbol;
SELECT sum(net) FROM again.net JOIN trades USING (symbol);

-- files
COPY (SELECT symbol, max(ts) AS latest FROM trades GROUP BY ALL) TO 'latest.csv' (DELIMITER '|');
COPY instruments (symbol, listed) TO 'listed.json';
CREATE TABLE latest AS SELECT symbol, ts FROM trades WHERE side = 'B';
COPY latest FROM 'latest.csv' (DELIMITER '|', HEADER);
SELECT count(*), max(ts) FROM latest;
CREATE VIEW listed AS FROM read_json('listed.json');
SELECT min(listed) FROM listed JOIN trades USING (symbol);
SELECT count(*) FROM 'latest.csv' JOIN trades t ON t.ts = latest.latest;
COPY (SELECT side, symbol, count(*) AS n FROM trades WHERE side = 'B' GROUP BY ALL) TO 'parts' (FORMAT parquet, PARTITION_BY (side));
SELECT sum(n) FROM read_parquet('parts/*/*.parquet') p WHERE p.symbol IN (SELECT symbol FROM bars);

-- types-of-small-tables
CREATE TABLE odd (symbol VARCHAR, big HUGEINT, gap INTERVAL, tiny UTINYINT, doc JSON, pair STRUCT(a INTEGER, b VARCHAR[]), at_ TIMESTAMP_MS);
INSERT INTO odd VALUES ('ES', 12345678901234567890123, INTERVAL 1 MONTH, 7, '{"a": 1}', {a: 1, b: ['x']}, '2026-01-01 10:00:00.123');
SELECT big // 2 + count(*), min(ts + gap), tiny, doc ->> 'a', pair.a, at_ FROM odd JOIN trades USING (symbol) GROUP BY big, tiny, doc, pair, at_;

-- duplicates-by-rowid
CREATE TABLE t AS SELECT symbol, side, size FROM trades;
DELETE FROM t WHERE rowid NOT IN (SELECT min(rowid) FROM t GROUP BY symbol, side);
FROM t ORDER BY ALL;

-- a-log-of-results
CREATE TABLE results (name VARCHAR, value DOUBLE);
INSERT INTO results SELECT 'size', avg(size) FROM trades;
INSERT INTO results SELECT 'price', avg(price) FROM trades;
INSERT INTO results VALUES ('half', 0.5);
SELECT string_agg(name), first(value) FROM results;
