-- count-of-no-match-is-zero
SELECT symbol, (SELECT count(*) FROM fills f WHERE f.symbol = p.symbol AND qty > 20), (SELECT count(qty) + 1 FROM fills f WHERE f.symbol = p.symbol HAVING count(*) > 3) FROM products p;

-- an-outer-value-in-the-aggregate
SELECT symbol, (SELECT sum(price * p.tick) FROM fills f WHERE f.symbol = p.symbol) FROM products p;

-- exists-above-a-float
SELECT seq, EXISTS (FROM days d WHERE d.symbol = q.symbol AND d.close > q.bid), NOT EXISTS (FROM days d WHERE d.open != q.ask) FROM quotes q;

-- running-total
SELECT id, (SELECT sum(qty) FROM fills e WHERE e.symbol = f.symbol AND e.ts <= f.ts), (SELECT count(*) FROM fills e WHERE e.qty > f.qty) FROM fills f;

-- latest-quote
SELECT id, (SELECT bid FROM quotes q WHERE q.symbol = f.symbol AND q.ts <= f.ts ORDER BY q.ts DESC, seq LIMIT 1), (SELECT min(ts) FROM quotes q WHERE q.symbol = f.symbol AND q.ts > f.ts) FROM fills f;

-- average-in-a-band
SELECT id, (SELECT avg(bid_size) FROM quotes q WHERE q.symbol = f.symbol AND q.ts BETWEEN f.ts - INTERVAL 3 HOUR AND f.ts) FROM (FROM fills UNION ALL FROM fills) f;

-- average-of-the-last-three
SELECT id, (SELECT avg(bid_size) FROM (FROM quotes q WHERE q.symbol = f.symbol AND q.ts <= f.ts ORDER BY q.ts DESC, seq LIMIT 3)) FROM fills f;

-- left-lateral-last-two
SELECT id, seq FROM fills f LEFT JOIN LATERAL (SELECT seq FROM quotes q WHERE q.symbol = f.symbol AND q.ts < f.ts ORDER BY seq DESC LIMIT 2) ON true;

-- lateral-values
SELECT seq, side, px FROM quotes q, LATERAL (VALUES ('bid', bid), ('ask', ask)) v(side, px);

-- correlated-not-in
SELECT id, qty NOT IN (SELECT bid_size FROM quotes q WHERE q.symbol = f.symbol AND seq % 4 = 0) FROM fills f;

-- pair-not-in
SELECT id, (symbol, qty) NOT IN (SELECT symbol, bid_size FROM quotes WHERE symbol IS NOT NULL AND seq % 4 = 0) FROM fills;

-- float-not-in
SELECT id, x NOT IN (SELECT -x FROM numbers WHERE x IS NOT NULL) FROM numbers;

-- a-cast-meets-only-matched-rows
SELECT symbol, (SELECT max(CASE WHEN f.symbol IS NULL THEN 'x' ELSE '1' END::INT) FROM fills f WHERE f.symbol = p.symbol) FROM products p WHERE symbol IS NOT NULL;

-- the-maximum-of-a-float-sum
WITH flow AS (SELECT symbol, sum(bid * bid_size) AS notional FROM quotes GROUP BY ALL)
SELECT symbol FROM flow WHERE notional = (SELECT max(notional) FROM flow);

-- the-best-of-each-symbol
WITH sides AS (SELECT symbol, side, sum(qty) AS qty FROM fills GROUP BY ALL)
SELECT symbol, side, (SELECT count(*) FROM sides o WHERE o.symbol = s.symbol AND side = 'B') FROM sides s WHERE qty = (SELECT max(qty) FROM sides o WHERE o.symbol = s.symbol);

-- null-safe-float-full-join
SELECT a.id, b.id FROM numbers a FULL JOIN numbers b ON a.x IS NOT DISTINCT FROM -b.x;

-- null-safe-keys-of-each-type
SELECT a.symbol, b.symbol FROM products a LEFT JOIN products b
ON a.sector IS NOT DISTINCT FROM b.sector AND a.tick IS NOT DISTINCT FROM b.tick AND a.listed IS NOT DISTINCT FROM b.listed AND a.active IS NOT DISTINCT FROM b.active;

-- a-key-that-its-own-side-guards
SELECT n.id, f.id FROM numbers n LEFT JOIN fills f ON n.x::VARCHAR = '1.0' AND TRY_CAST(n.x AS BIGINT) = f.id;
