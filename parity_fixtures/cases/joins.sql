-- inner
SELECT f.id, p.sector, f.price / p.tick FROM products p JOIN fills f ON f.symbol = p.symbol AND f.price > p.tick * 399;

-- comma
SELECT p.sector, sum(f.qty) FROM fills f, products p WHERE (f.symbol = p.symbol AND p.active) OR (f.symbol = p.symbol AND f.qty > 5) GROUP BY ALL;

-- left-filter-in-on
SELECT p.symbol, f.id FROM products p LEFT JOIN fills f ON f.symbol = p.symbol AND f.side = 'B' AND p.active;

-- left-filter-in-where
SELECT p.symbol, f.id FROM products p LEFT JOIN fills f USING (symbol) WHERE (f.qty > 10 OR f.id IS NULL) AND p.sector <> 'energy';

-- left-made-inner
SELECT p.symbol, f.id FROM products p LEFT JOIN fills f USING (symbol) WHERE f.qty > 10;

-- padded-constants
SELECT p.symbol, x.one, x.size, x.known FROM products p LEFT JOIN (SELECT symbol, 1 AS one, coalesce(qty, 0) AS size, qty IS NULL AS known FROM fills WHERE id < 9) x USING (symbol);

-- right
SELECT f.id, p.symbol, f.flag FROM (SELECT *, true AS flag FROM fills WHERE id < 5) f RIGHT JOIN products p ON f.symbol = p.symbol WHERE p.tick IS NOT NULL;

-- full
SELECT symbol, n, sector FROM (SELECT symbol, count(*) AS n FROM quotes GROUP BY 1) FULL JOIN (FROM products WHERE symbol <> 'ES') USING (symbol);

-- full-without-equality
SELECT a.id, b.id FROM numbers a FULL JOIN numbers b ON a.n > b.big + 100 OR a.x = b.d;

-- on-floats
SELECT a.id, b.id FROM numbers a JOIN numbers b ON a.x = b.x;

-- null-safe
SELECT a.symbol, b.symbol FROM products a LEFT JOIN products b ON a.sector IS NOT DISTINCT FROM b.sector WHERE a.sector IS DISTINCT FROM 'metal';

-- three-tables
SELECT f.id, p.sector, d.day FROM fills f LEFT JOIN (products p JOIN days d ON d.symbol = p.symbol AND d.volume = 600) ON f.symbol = p.symbol WHERE f.id < 9;

-- semi-and-anti
SELECT symbol FROM products SEMI JOIN fills USING (symbol) UNION ALL SELECT symbol FROM products ANTI JOIN quotes USING (symbol);

-- semi-on-inequality
SELECT id FROM fills f SEMI JOIN quotes q ON q.symbol = f.symbol AND q.bid_size > f.qty * 5;

-- anti-on-inequality
SELECT id FROM fills f ANTI JOIN quotes q ON q.symbol = f.symbol AND q.bid_size > f.qty * 5 AND f.side = 'B';

-- asof-backward
SELECT f.id, q.seq, q.bid FROM fills f ASOF JOIN quotes q ON f.symbol = q.symbol AND f.ts >= q.ts;

-- asof-strictly-backward
SELECT f.id, q.ts, q.bid FROM fills f ASOF LEFT JOIN quotes q ON f.ts > q.ts;

-- asof-forward
SELECT * FROM fills f ASOF LEFT JOIN quotes q ON f.symbol IS NOT DISTINCT FROM q.symbol AND f.ts <= q.ts;

-- asof-strictly-forward
SELECT f.id, q.seq FROM fills f ASOF JOIN quotes q ON q.ts > f.ts;

-- asof-filtered
SELECT f.id, q.seq FROM fills f ASOF JOIN quotes q USING (symbol, ts) WHERE f.symbol = 'ES' AND f.ts BETWEEN '2026-03-08 04:00:00' AND '2026-03-08 20:00:00' AND q.bid_size > 20;

-- asof-on-nullable-floats
SELECT a.id, b.id FROM numbers a ASOF LEFT JOIN (FROM numbers WHERE id <> 3) b ON a.x > b.x;

-- asof-existence
SELECT id FROM fills f ASOF SEMI JOIN quotes q USING (symbol, ts) UNION ALL SELECT -id FROM fills f ASOF ANTI JOIN quotes q USING (symbol, ts);

-- asof-twice
SELECT f.id, before.bid, after.ask FROM fills f ASOF LEFT JOIN quotes before ON f.symbol = before.symbol AND f.ts >= before.ts ASOF LEFT JOIN quotes after ON f.symbol = after.symbol AND f.ts < after.ts;

-- ties-asof
SELECT f.id, p.px FROM fills f ASOF JOIN prints p USING (symbol, ts);

-- asof-one-match-despite-ties
SELECT f.id, count(*), min(p.ts) FROM fills f ASOF JOIN prints p USING (symbol, ts) GROUP BY ALL;

-- lateral-top
SELECT p.symbol, x.id FROM products p LEFT JOIN LATERAL (SELECT id FROM fills f WHERE f.symbol = p.symbol ORDER BY qty DESC, id LIMIT 2) x ON true;

-- lateral-expressions
SELECT id, twice FROM fills, LATERAL (SELECT qty * 2 AS twice) WHERE twice > 10;

-- lateral-unnest
SELECT day, symbol, tag, n FROM days, unnest(tags) WITH ORDINALITY u(tag, n) WHERE tag <> 'halt' AND volume > 0;

-- lateral-unnest-left
SELECT day, symbol, tag, n FROM days LEFT JOIN unnest(tags) WITH ORDINALITY u(tag, n) ON true;

-- lateral-range
SELECT id, step FROM numbers, range(n % 4) r(step);

-- lateral-values
SELECT id, v.* FROM numbers, LATERAL (VALUES ('n', n), ('big', big)) v(name, value);

-- filters-guard-what-a-join-evaluates
SELECT a.id, b.id, step FROM (SELECT id, x, x::BIGINT AS whole FROM numbers WHERE isfinite(x)) a JOIN (FROM numbers WHERE n <> 0) b ON a.whole = 100 // b.n, unnest([a.x::BIGINT]) u(step);

-- filter-guards-an-unnest
SELECT unnest([x::BIGINT, 100 // n]) FROM numbers WHERE isfinite(x) AND n <> 0;

-- asof-right
SELECT f.id, f.symbol, q.seq, q.symbol FROM fills f ASOF RIGHT JOIN quotes q ON f.symbol = q.symbol AND f.ts >= q.ts WHERE q.bid_size > 20;

-- asof-full
SELECT a.id, b.id, b.x FROM numbers a ASOF FULL JOIN (FROM numbers WHERE id <> 3) b ON a.flag = b.flag AND a.x < b.x;

-- asof-with-conditions-on-one-side
SELECT f.id, q.seq FROM fills f ASOF LEFT JOIN quotes q ON f.symbol = q.symbol AND f.ts >= q.ts AND f.side = 'B' AND q.bid_size > 20;

-- asof-with-a-tolerance
SELECT f.id, q.seq, q.bid FROM fills f ASOF JOIN quotes q ON f.symbol = q.symbol AND f.ts >= q.ts AND f.ts - q.ts <= INTERVAL 1 HOUR;

-- asof-left-with-a-tolerance
SELECT f.id, q.seq, q.ts, q.bid FROM fills f ASOF LEFT JOIN quotes q ON f.symbol = q.symbol AND f.ts < q.ts AND epoch(q.ts - f.ts) < 3600 AND date_diff('hour', f.ts, q.ts) < 1;
