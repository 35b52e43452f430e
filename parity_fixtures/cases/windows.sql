-- ranks
SELECT seq, row_number() OVER (ORDER BY bid, seq), rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w, ntile(7) OVER (ORDER BY ask DESC, seq), rank() OVER () FROM quotes WINDOW w AS (PARTITION BY symbol ORDER BY bid DESC);

-- neighbours
SELECT seq, lag(bid) OVER w, lead(bid, 2) OVER w, lag(bid, -1, 0) OVER w, lead(bid, 3, ask) OVER w, lag(bid, 0) OVER w FROM quotes WINDOW w AS (PARTITION BY symbol ORDER BY ts);

-- ignore-nulls
SELECT seq, lag(ask_size IGNORE NULLS) OVER w, lag(ask_size, 2, -1 IGNORE NULLS) OVER w, lead(ask_size IGNORE NULLS) OVER w, first_value(ask_size IGNORE NULLS) OVER w, last_value(ask_size IGNORE NULLS) OVER w, nth_value(ask_size, 2 IGNORE NULLS) OVER w FROM quotes WINDOW w AS (PARTITION BY symbol ORDER BY ts DESC);

-- ends-of-a-partition
SELECT seq, first_value(bid) OVER w, last_value(bid) OVER w, nth_value(bid, 3) OVER w, first_value(bid ORDER BY ask, seq) OVER w FROM quotes WINDOW w AS (PARTITION BY symbol ORDER BY ts ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING);

-- peers-with-nulls-and-nan
SELECT seq, sum(seq) OVER (ORDER BY bid), sum(seq) OVER (ORDER BY bid DESC), sum(seq) OVER (ORDER BY ask NULLS FIRST, symbol DESC NULLS FIRST RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) FROM quotes;

-- range-offsets
SELECT id, sum(id) OVER (ORDER BY qty RANGE BETWEEN 5 PRECEDING AND 10 FOLLOWING), sum(id) OVER (ORDER BY qty RANGE BETWEEN UNBOUNDED PRECEDING AND 5 FOLLOWING), sum(id) OVER (ORDER BY qty DESC NULLS FIRST RANGE BETWEEN 5 FOLLOWING AND UNBOUNDED FOLLOWING), sum(id) OVER (ORDER BY price RANGE BETWEEN UNBOUNDED PRECEDING AND 0.25 PRECEDING), count(*) OVER (ORDER BY price DESC RANGE 1 PRECEDING) FROM fills;

-- range-offsets-on-floats
SELECT seq, sum(seq) OVER (ORDER BY ask RANGE BETWEEN 0.5 PRECEDING AND 1 FOLLOWING), sum(seq) OVER (ORDER BY bid RANGE BETWEEN UNBOUNDED PRECEDING AND 1 FOLLOWING) FROM quotes;

-- range-intervals
SELECT seq, sum(bid_size) OVER (PARTITION BY symbol ORDER BY ts RANGE BETWEEN INTERVAL 3 HOUR PRECEDING AND CURRENT ROW), count(*) OVER (ORDER BY ts DESC RANGE BETWEEN UNBOUNDED PRECEDING AND INTERVAL '1 day' FOLLOWING) FROM quotes;

-- range-days
SELECT day, symbol, max(volume) OVER (PARTITION BY symbol ORDER BY day RANGE BETWEEN INTERVAL 4 DAY PRECEDING AND INTERVAL 1 DAY PRECEDING), count(*) OVER (ORDER BY day RANGE 2 PRECEDING) FROM days;

-- groups
SELECT id, sum(id) OVER (PARTITION BY side ORDER BY qty GROUPS BETWEEN 1 PRECEDING AND 2 FOLLOWING), count(*) OVER (ORDER BY price DESC GROUPS UNBOUNDED PRECEDING) FROM fills;

-- exclusions
SELECT id, sum(id) OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 2 FOLLOWING EXCLUDE CURRENT ROW), count(*) OVER (ORDER BY qty RANGE BETWEEN 5 PRECEDING AND CURRENT ROW EXCLUDE GROUP), max(id) OVER (PARTITION BY side ORDER BY qty GROUPS 1 PRECEDING EXCLUDE TIES), avg(price) OVER (PARTITION BY symbol ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW), first_value(qty) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND 3 FOLLOWING EXCLUDE CURRENT ROW) FROM fills;

-- filtered
SELECT id, sum(qty) FILTER (side = 'B') OVER w, count(*) FILTER (qty > 0) OVER w FROM fills WINDOW w AS (PARTITION BY symbol ORDER BY ts ROWS UNBOUNDED PRECEDING);

-- odd-partitions
SELECT day, symbol, count(*) OVER (PARTITION BY close * 0), count(*) OVER (PARTITION BY book), count(*) OVER (PARTITION BY tags), count(*) OVER (PARTITION BY 1 ORDER BY 'a') FROM days;

-- qualify
SELECT symbol, seq FROM quotes WHERE bid_size > 0 QUALIFY row_number() OVER (PARTITION BY symbol ORDER BY ts DESC) <= 2 AND symbol <> 'NQ' AND seq > 50;

-- over-groups
SELECT symbol, sum(qty) / sum(sum(qty)) OVER (), rank() OVER (ORDER BY count(*) DESC) AS place FROM fills GROUP BY symbol QUALIFY place < 4 ORDER BY place, symbol;

-- window-of-a-window
SELECT symbol, run, count(*) FROM (SELECT symbol, sum(turned::INTEGER) OVER (PARTITION BY symbol ORDER BY id) AS run FROM (SELECT *, side IS DISTINCT FROM lag(side) OVER (PARTITION BY symbol ORDER BY id) AS turned FROM fills)) GROUP BY ALL;

-- distinct-results
SELECT DISTINCT symbol, count(*) OVER (PARTITION BY symbol) FROM fills;

-- ties-row-number
SELECT seq, row_number() OVER (PARTITION BY symbol ORDER BY ts) FROM prints;

-- ties-first
SELECT symbol, first(px ORDER BY ts), arg_max(px, ts) FROM prints GROUP BY symbol;

-- constant-arguments
SELECT id, last_value(NULL::DATE) OVER w, lag(NULL::BIGINT) OVER w, nth_value(1.5, 2) OVER w, sum(NULL::BIGINT) OVER w FROM fills WINDOW w AS (ORDER BY id);

-- ranks-within-a-frame
SELECT seq, rank(ORDER BY bid DESC, ask NULLS FIRST) OVER w, percent_rank(ORDER BY bid) OVER w, cume_dist(ORDER BY ask_size DESC) OVER w, rank(ORDER BY bid) OVER (PARTITION BY symbol) FROM quotes WINDOW w AS (PARTITION BY symbol ORDER BY seq ROWS BETWEEN 5 PRECEDING AND 1 PRECEDING);

-- ends-of-a-frame-of-months
SELECT day, symbol, first_value(volume) OVER w, first_value(volume IGNORE NULLS) OVER w, last_value(volume IGNORE NULLS) OVER w FROM days WINDOW w AS (PARTITION BY symbol ORDER BY day RANGE INTERVAL 1 MONTH PRECEDING);

-- qualify-that-needs-no-window
SELECT id FROM fills QUALIFY (sum(qty) OVER (ORDER BY id) > NULL) IS NULL;

-- fill
SELECT id, fill(y) OVER (ORDER BY id), fill(y) OVER (PARTITION BY id % 5 ORDER BY big), fill(y) OVER (ORDER BY d DESC), fill(y) OVER (PARTITION BY id > 14 ORDER BY f), fill(y) OVER (ORDER BY 1772920800000000000 + id * 300) FROM (SELECT *, CASE WHEN id % 3 <> 1 AND id <> 13 THEN x END AS y FROM numbers);

-- fill-over-time
SELECT day, symbol, fill(y) OVER (PARTITION BY symbol ORDER BY day), fill(y) OVER (PARTITION BY symbol ORDER BY day::TIMESTAMPTZ DESC) FROM (SELECT *, CASE WHEN volume > 200 THEN close END AS y FROM days);

-- ties-fill
SELECT seq, fill(CASE WHEN seq % 3 > 0 THEN seq::DOUBLE * seq END) OVER (ORDER BY ts) FROM prints;
