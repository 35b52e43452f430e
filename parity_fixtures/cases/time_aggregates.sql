-- means
SELECT b.id, avg(a.moment), avg(a.clock), avg(a.time), avg(a.gap), avg(a.moment - b.moment)
FROM moments a JOIN moments b ON a.id BETWEEN b.id - 2 AND b.id GROUP BY b.id;

-- medians
SELECT b.id, median(a.day), median(a.time), median(a.gap), median(a.moment - b.moment)
FROM moments a JOIN moments b ON a.id BETWEEN b.id - 3 AND b.id AND a.id <> 1 GROUP BY b.id;

-- moving
SELECT id, avg(moment) OVER w, avg(gap) OVER w, median(gap) OVER w FROM moments WINDOW w AS (ORDER BY id ROWS 1 PRECEDING);

-- no-rows
SELECT avg(moment), avg(gap), median(gap) FROM moments WHERE id < 0;

-- quantiles-between-two-moments
SELECT i // 2, quantile_cont(t, [0.9, 0.3]), quantile_cont(t::TIMESTAMPTZ, -0.7), median(t - INTERVAL 100 YEAR) FROM (SELECT i, make_timestamp(1772920800000000 + i * i * i * 7919 + i // 3) AS t FROM range(80) r(i)) GROUP BY ALL;
