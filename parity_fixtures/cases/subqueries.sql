-- scalar
SELECT id, (SELECT max(tick) FROM products), (SELECT sector FROM products WHERE symbol = 'CL'), (SELECT sector FROM products WHERE false) FROM fills WHERE qty > (SELECT avg(qty) FROM fills);

-- correlated-aggregates
SELECT symbol, (SELECT count(*) FROM fills f WHERE f.symbol = p.symbol), (SELECT max(price) FROM fills f WHERE f.price > p.tick * 400) FROM products p WHERE tick > 0;

-- correlated-lookup
SELECT id, (SELECT sector FROM products p WHERE p.symbol = f.symbol), (SELECT bid FROM quotes q WHERE q.symbol = f.symbol AND q.ts <= f.ts ORDER BY ts DESC LIMIT 1) FROM fills f;

-- correlated-on-a-list
SELECT day, symbol, (SELECT count(*) FROM unnest(tags) u(tag) WHERE tag < 'r'), EXISTS (FROM unnest(tags) u(tag) WHERE tag = 'halt') FROM days;

-- correlated-twice
SELECT symbol FROM products p WHERE EXISTS (FROM fills f WHERE f.symbol = p.symbol AND f.qty > (SELECT min(bid_size) FROM quotes q WHERE q.symbol = p.symbol AND q.ts > f.ts));

-- exists
SELECT id, EXISTS (FROM quotes q WHERE q.symbol = f.symbol AND q.ts > f.ts AND q.bid_size > 80), NOT EXISTS (FROM products p WHERE p.symbol = f.symbol), EXISTS (FROM products) FROM fills f WHERE side = 'B';

-- in-with-nulls
SELECT symbol, symbol IN (SELECT symbol FROM quotes), symbol NOT IN (SELECT symbol FROM quotes WHERE symbol IS NOT NULL), symbol IN (SELECT symbol FROM quotes WHERE false) FROM products;

-- in-as-a-filter
SELECT id FROM fills WHERE symbol IN (SELECT symbol FROM products WHERE active) AND qty NOT IN (SELECT n FROM numbers WHERE n > 0);

-- in-on-floats
SELECT id, x IN (SELECT f FROM numbers), x NOT IN (SELECT f FROM numbers WHERE f IS NOT NULL) FROM numbers;

-- in-correlated
SELECT id, qty IN (SELECT bid_size FROM quotes q WHERE q.symbol = f.symbol AND seq < 12), qty NOT IN (SELECT ask_size FROM quotes q WHERE q.ts < f.ts) FROM fills f;

-- in-on-rows
SELECT id, (symbol, qty) IN (SELECT symbol, bid_size FROM quotes WHERE seq < 6), (symbol, qty) NOT IN (SELECT symbol, ask_size FROM quotes WHERE seq < 2) FROM fills;

-- quantified
SELECT id, qty >= ALL (SELECT n FROM numbers WHERE n < 10), qty < ANY (SELECT n FROM numbers), qty <> ANY (SELECT bid_size FROM quotes q WHERE q.symbol = f.symbol AND seq < 3), qty > ALL (SELECT ask_size FROM quotes q WHERE q.ts < f.ts) FROM fills f;

-- in-having
SELECT symbol, sum(qty) FROM fills GROUP BY symbol HAVING sum(qty) > (SELECT min(n) FROM numbers WHERE n > 0) OR symbol IN (SELECT symbol FROM days);

-- array-subquery
SELECT symbol, ARRAY(SELECT id FROM fills f WHERE f.symbol = p.symbol ORDER BY id DESC) FROM products p;

-- limit-then-filter
SELECT * FROM (SELECT id, qty FROM fills ORDER BY qty DESC, id LIMIT 12) WHERE id % 2 = 0;

-- order-survives
SELECT id + 1 FROM (SELECT id, side FROM fills ORDER BY price DESC, id) WHERE side = 'B' LIMIT 7;

-- order-survives-a-cte
WITH sorted AS (SELECT id FROM fills ORDER BY price, id DESC) SELECT id, row_number() OVER (), lag(id) OVER () FROM sorted;

-- limit-of-a-limit
SELECT * FROM (SELECT id, qty FROM fills ORDER BY id DESC LIMIT 20) ORDER BY qty, id LIMIT 5;

-- aggregate-of-an-aggregate
SELECT avg(n), count(*) FROM (SELECT symbol, count(*) AS n FROM fills GROUP BY symbol) WHERE symbol <> 'CL';

-- unused-aggregate
SELECT 1 FROM (SELECT max(qty) FROM fills);

-- cte-read-twice
WITH totals AS (SELECT symbol, side, sum(qty) AS net FROM fills GROUP BY ALL) SELECT b.symbol, b.net - s.net FROM totals b JOIN totals s USING (symbol) WHERE b.side = 'B' AND s.side = 'S';

-- cte-named-like-its-table
WITH fills AS (SELECT * FROM fills WHERE id < 9) SELECT a.id, b.id FROM fills a JOIN fills b ON a.id = b.id + 1;

-- filter-guards-a-cast
SELECT * FROM (SELECT id, x::BIGINT AS whole FROM numbers WHERE isfinite(x)) WHERE whole > 1;

-- recursive
WITH RECURSIVE decay(n, w) AS (SELECT 0, 1::DOUBLE UNION ALL SELECT n + 1, w * 0.9 FROM decay WHERE n < 8) SELECT * FROM decay;

-- recursive-join
WITH RECURSIVE walk(id, total) AS (SELECT id, qty::BIGINT FROM fills WHERE id <= 2 UNION ALL SELECT f.id, w.total + coalesce(f.qty, 0) FROM walk w JOIN (SELECT id, qty FROM fills ORDER BY id LIMIT 30) f ON f.id = w.id + 2) SELECT a.id, b.total FROM walk a JOIN walk b USING (id) WHERE a.total > 0;

-- union
SELECT symbol FROM fills UNION SELECT sector FROM products ORDER BY 1 DESC;

-- union-all-mixed
SELECT symbol, qty FROM fills WHERE id < 9 UNION ALL (SELECT symbol, close FROM days ORDER BY day, symbol LIMIT 3) UNION ALL BY NAME SELECT 1.5 AS qty;

-- union-keeps-its-branches-in-turn
SELECT 'last' AS name, max(id) FROM fills UNION ALL (SELECT symbol, seq FROM quotes ORDER BY seq DESC LIMIT 4) UNION ALL SELECT 'first', 0 LIMIT 3;

-- except-and-intersect
SELECT symbol FROM products EXCEPT SELECT symbol FROM fills INTERSECT SELECT symbol FROM quotes;

-- except-all
SELECT symbol, bid FROM quotes EXCEPT ALL SELECT symbol, bid FROM quotes WHERE seq % 3 = 0;

-- intersect-all
SELECT count(*) FROM (SELECT symbol FROM fills INTERSECT ALL SELECT symbol FROM quotes) WHERE symbol IS DISTINCT FROM 'NQ';

-- distinct-on
SELECT DISTINCT ON (symbol, bid_size > 50) symbol, seq FROM quotes ORDER BY symbol, bid DESC, seq;

-- rollup
SELECT symbol, side, sum(qty), count(symbol), grouping(symbol, side), grouping_id(side) FROM fills GROUP BY ROLLUP (symbol, side) HAVING symbol IS DISTINCT FROM 'CL';

-- cube-of-expressions
SELECT id % 2, qty > 0, max(id % 2), grouping(qty > 0) FROM fills GROUP BY CUBE (id % 2, qty > 0);

-- grouping-sets
SELECT symbol, side FROM fills GROUP BY GROUPING SETS ((symbol), (side), (), (symbol));

-- pivot
PIVOT fills ON side IN ('B', 'S') USING sum(qty), count(*) GROUP BY symbol;

-- unpivot
UNPIVOT (SELECT seq, bid, ask FROM quotes) ON bid, ask INTO NAME side VALUE px;

-- values
SELECT *, row_number() OVER () FROM (VALUES (3, 'c'), (1.5, NULL), (2, 'a')) LIMIT 2;

-- unnest-side-by-side
SELECT day, symbol, unnest(tags), unlist([open, close]) FROM days;

-- unnest-keeps-its-order
SELECT unnest([3, 1, NULL, 2]) LIMIT 3;

-- ranges
SELECT * FROM range(3) a, generate_series(10, 0, -5) b, range(1, 1) c(x) RIGHT JOIN range(2, 9, 4) d(y) ON x = y;

-- long-range
SELECT count(*), sum(i), max(i) FROM range(5, 40000, 2) r(i);

-- grand-total-of-no-rows
SELECT symbol, side, count(*), grouping(symbol, side) FROM fills WHERE id < 0 GROUP BY CUBE (symbol, side);

-- wide-pivot
PIVOT fills ON id IN (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24) USING count(*), sum(qty), min(side) GROUP BY symbol;

-- limit-of-one-row-read-twice
WITH top AS (SELECT max(qty) AS most FROM fills LIMIT 5), none AS (FROM top OFFSET 1) FROM top a, top b LEFT JOIN none c ON true LEFT JOIN none d ON true;

-- series-between-subqueries
SELECT * FROM generate_series((SELECT min(day) FROM days), (SELECT max(day) FROM days), INTERVAL 1 DAY);

-- join-below-a-table-function
SELECT * FROM unnest((SELECT list(p.sector || f.side ORDER BY f.id) FROM fills f JOIN products p USING (symbol) WHERE f.id IN (SELECT seq FROM quotes)));

-- every-operator-below-a-table-function
SELECT * FROM range(
    (SELECT min(place) FROM (SELECT DISTINCT qty, rank() OVER (ORDER BY qty) AS place, unnest([1, 2]) FROM fills QUALIFY place > 2 ORDER BY place LIMIT 9)),
    (WITH c AS (SELECT symbol, count(*) + grouping(symbol) AS n FROM fills GROUP BY ROLLUP (symbol) UNION ALL VALUES ('a', 3), ('b', 4)) SELECT max(n) FROM c ANTI JOIN products USING (symbol))
);

-- limit-as-a-share
SELECT id FROM fills ORDER BY price DESC, id LIMIT 12.5%;

-- limit-as-a-share-after-an-offset
SELECT sum(id) FROM (SELECT id FROM fills ORDER BY id LIMIT 30 PERCENT OFFSET 4) WHERE id > 6;

-- limit-from-a-subquery
SELECT id FROM fills ORDER BY id DESC LIMIT (SELECT count(*) // 10 FROM fills) OFFSET 1;

-- limit-that-is-null
SELECT id FROM fills ORDER BY id LIMIT (SELECT max(id) FROM fills WHERE id < 0);
