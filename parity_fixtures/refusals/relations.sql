-- first-without-order
/* first */ SELECT first(price) FROM fills;

-- list-without-order
/* list */ SELECT symbol, array_agg(id) FROM fills GROUP BY symbol;

-- string-agg-without-order
/* string_agg */ SELECT string_agg(DISTINCT side) FROM fills;

-- order-lost-in-a-join
/* last */ SELECT last(id) FROM (FROM fills ORDER BY id) JOIN products USING (symbol);

-- row-number-without-order
/* row_number */ SELECT row_number() OVER () FROM fills;

-- lag-in-an-unordered-partition
/* lag */ SELECT lag(id) OVER (PARTITION BY symbol) FROM (FROM fills ORDER BY id);

-- rows-frame-without-order
/* sum */ SELECT sum(qty) OVER (ROWS 2 PRECEDING) FROM fills;

-- distinct-on-without-order
/* DistinctOn */ SELECT DISTINCT ON (symbol) id FROM fills;

-- distinct-sorted-by-another-column
/* DistinctOn */ SELECT DISTINCT symbol FROM fills ORDER BY id;

-- row-id
/* rowid */ SELECT rowid FROM fills;

-- approximate
/* approx_count_distinct */ SELECT approx_count_distinct(id) FROM fills;

-- mode
/* mode */ SELECT mode(side) FROM fills;

-- hash
/* hash */ SELECT hash(1);

-- random
/* random */ SELECT id FROM fills ORDER BY random();

-- session-value-folded-by-the-binder
/* version */ SELECT version() || symbol FROM fills;

-- sample
/* Sample */ SELECT * FROM fills USING SAMPLE 10%;

-- table-sample
/* Sample */ SELECT * FROM fills TABLESAMPLE 3;

-- collation
/* Collation */ SELECT symbol FROM fills ORDER BY symbol COLLATE nocase;

-- try
/* TRY */ SELECT TRY(id // qty) FROM fills;

-- files
/* read_parquet */ SELECT * FROM read_parquet('ticks.parquet');

-- file-as-a-table
/* FileRead */ SELECT * FROM 'ticks.parquet';

-- catalog-function
/* duckdb_settings */ SELECT * FROM duckdb_settings();

-- describe
/* DESCRIBE */ SELECT * FROM (DESCRIBE fills);

-- pivot-without-values
/* Pivot */ PIVOT fills ON side USING sum(qty);

-- unordered-limit-as-a-share
/* Limit */ SELECT id FROM fills LIMIT 10%;

-- recursion-without-all
/* RecursiveCTE */ WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT n % 3 + 1 FROM r) FROM r;

-- recursion-through-an-aggregate
/* RecursiveCTE */ WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT max(n) + 1 FROM r HAVING max(n) < 3) FROM r;

-- asof-with-another-condition
/* AsOfJoin */ SELECT f.id FROM fills f ASOF JOIN quotes q ON f.ts >= q.ts AND f.qty <> q.bid_size;

-- frame-of-months
/* nth_value */ SELECT nth_value(qty, 2) OVER (ORDER BY ts RANGE INTERVAL 1 MONTH PRECEDING) FROM fills;

-- frame-that-varies
/* WindowFrame */ SELECT sum(qty) OVER (ORDER BY id ROWS id PRECEDING) FROM fills;

-- unsigned-negation
/* - */ SELECT -tiny FROM numbers;

-- list-of-lists
/* list_value */ SELECT [tags] FROM days;

-- sorting-by-a-list
/* ListOrder */ SELECT day FROM days ORDER BY tags;

-- list-with-nulls-outside-the-gateway
/* ListResult */ SELECT list(qty ORDER BY id) FROM fills;

-- year-past-bigquerys-calendar
/* Literal */ SELECT coalesce(day, DATE 'infinity') FROM days;

-- one-key-twice-in-grouping-sets
/* GroupingSets */ SELECT symbol FROM fills GROUP BY GROUPING SETS ((1), (symbol));

-- order-of-distinct-elements
/* list_distinct */ SELECT list_distinct(tags)[1] FROM days;

-- element-of-an-unordered-list
/* list */ SELECT len(list(id)), list(id)[1] FROM fills;

-- unordered-list-read-later
/* list */ SELECT l[1] FROM (SELECT list(DISTINCT id) AS l FROM fills);

-- mode-of-sorted-rows
/* mode */ SELECT mode(i % 4) FROM range(20) t(i);

-- endless-recursion
/* RecursiveCTE */ WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) FROM r LIMIT 3;

-- nanoseconds-without-a-cast
/* make_timestamp_ns */ SELECT make_timestamp_ns(id) FROM fills;

-- row-that-differs-from-any
/* Subquery */ SELECT (id, qty) != ANY (SELECT seq, bid_size FROM quotes) FROM fills;

-- no-fractions
/* quantile_disc */ SELECT quantile_disc(qty, []) FROM fills;

-- unordered-list-as-text
/* list */ SELECT contains(list(id)::JSON, '1,2') FROM fills;

-- asof-with-a-least-gap
/* AsOfJoin */ SELECT f.id FROM fills f ASOF JOIN quotes q ON f.ts >= q.ts AND f.ts - q.ts > INTERVAL 1 HOUR;

-- offset-from-a-subquery
/* Limit */ SELECT id FROM fills ORDER BY id OFFSET (SELECT 2);

-- map-with-a-column-for-a-key
/* map */ SELECT MAP {symbol: 1}['ES'] FROM fills;

-- map-as-a-result
/* map */ SELECT MAP {'ES': id} FROM fills;
