-- frames-of-months
SELECT n, sum(n) OVER (ORDER BY ts RANGE INTERVAL 1 MONTH PRECEDING), count(*) OVER (ORDER BY ts DESC RANGE BETWEEN INTERVAL '2 months 1 day' PRECEDING AND INTERVAL 1 MONTH PRECEDING), sum(n) OVER (ORDER BY ts::DATE RANGE BETWEEN INTERVAL 1 MONTH FOLLOWING AND UNBOUNDED FOLLOWING EXCLUDE TIES)
FROM (SELECT n, TIMESTAMPTZ '2026-01-25 06:30:00+00' + to_hours(nullif(n, 7) * 24) AS ts FROM range(70) r(n));

-- frames-of-days-across-a-clock-change
SELECT seq, sum(seq) OVER (ORDER BY ts RANGE BETWEEN INTERVAL 1 DAY PRECEDING AND CURRENT ROW) FROM quotes;

-- series-for-each-row
SELECT symbol, moment FROM (SELECT symbol, min(day) AS first, max(day) AS last FROM days GROUP BY 1), generate_series(first, last, INTERVAL 7 DAY) g(moment);

-- days-that-a-default-zone-would-stretch
SELECT id, count(*) OVER (ORDER BY DATE '2026-04-01' + id::INTEGER RANGE INTERVAL 1 DAY PRECEDING), strftime('%H', moment) FROM moments;
