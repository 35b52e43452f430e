-- counts-and-sums
SELECT g, count(*), count(x), count(DISTINCT x), count(DISTINCT (x, y)), count_if(x > 1), sum(x), sum(n), sum(n::INTEGER), sum(d), sum(x > 1), avg(x), avg(n), avg(n::INTEGER), mean(d) FROM samples GROUP BY g;

-- compensated-sums
SELECT g, fsum(x), favg(x), wavg(x, y), weighted_avg(n, y), geomean(x), geometric_mean(y) FROM samples WHERE g NOT LIKE '%inf' AND x <> 0 GROUP BY g;

-- distinct-sums
SELECT g, sum(DISTINCT x), sum(DISTINCT n), avg(DISTINCT d), stddev(DISTINCT x), median(DISTINCT x), product(DISTINCT x), bit_xor(DISTINCT n), corr(DISTINCT x, y) FILTER (place > 0) FROM samples GROUP BY g;

-- sums-past-64-bits
SELECT level, sum(bid_size > 2), sum(timestamp_ns), avg(timestamp_ns), sum(ask_size), sum(timestamp_ns) // count(*) FROM MarketTick GROUP BY level;

-- extremes
SELECT g, min(x), max(x), min(n), max(d), min(g), max(x > 1), min((n, x)), max({'a': n, 'b': y}), max(x, 2), min(n, 3) FROM samples GROUP BY g;

-- booleans-and-bits
SELECT g, bool_and(x > 0), bool_or(x > 5), bit_and(n), bit_or(n), bit_xor(n) FROM samples GROUP BY g;

-- dispersion
SELECT g, stddev(x), stddev_pop(x), variance(x), var_pop(x), sem(x), stddev_samp(n), var_samp(d), entropy(x), product(x), mad(x), mad(d), mad(d::DECIMAL(38, 2)) FROM samples GROUP BY g;

-- moments
SELECT g, skewness(x), kurtosis(x), kurtosis_pop(x), skewness(n) FROM samples WHERE isfinite(x) GROUP BY g;

-- regression
SELECT g, corr(y, x), covar_pop(y, x), covar_samp(y, x), regr_slope(y, x), regr_intercept(y, x), regr_r2(y, x), regr_count(y, x), regr_avgx(y, x), regr_avgy(y, x), regr_sxx(y, x), regr_syy(y, x), regr_sxy(y, x) FROM samples GROUP BY g;

-- continuous-quantiles
SELECT g, median(x), median(n), median(d), median(-d), median(d::DECIMAL(38, 2)), median(-d::DECIMAL(38, 2)), quantile_cont(x, 0.9), quantile_cont(d, 0.3), quantile_cont(d::DECIMAL(30, 2), 0.3), quantile_cont(n, [0, 0.25, 1]), percentile_cont(0.3) WITHIN GROUP (ORDER BY x DESC) FROM samples GROUP BY g;

-- discrete-quantiles
SELECT g, quantile_disc(x, 0.5), quantile(n, 0.2), quantile_disc(d, [0, 0.4, 0.6, 1]), quantile_disc(x, -0.25), quantile_disc(x, 0.6::DOUBLE), median(g), percentile_disc(0.8) WITHIN GROUP (ORDER BY x) FROM samples GROUP BY g;

-- quantiles-of-moments
SELECT symbol, median(ts), quantile_cont(ts, 0.3), quantile_disc(ts, 0.3) FROM quotes GROUP BY symbol;

-- first-and-last
SELECT g, first(x ORDER BY place), last(x ORDER BY place), first(x ORDER BY y DESC, place), last(y ORDER BY x NULLS FIRST, place), any_value(x ORDER BY place DESC), any_value(g), first(x ORDER BY place) FILTER (y > 2) FROM samples GROUP BY g;

-- by-key
SELECT g, arg_max(x, place), arg_min(y, place), max_by(place, (x, place)), arg_max_null(y, -abs(place - 1)), arg_min_null(x, place), arg_max(x, place, 2), arg_min(y, place, 2) FROM samples GROUP BY g;

-- gathered
SELECT g, list(x ORDER BY place), array_agg(n ORDER BY y DESC, place) FILTER (n IS NOT NULL), list(x ORDER BY place) FILTER (y > 2), list(DISTINCT n ORDER BY n), string_agg(g, '|' ORDER BY x, place), string_agg(DISTINCT g ORDER BY g) FROM samples GROUP BY g;

-- filters
SELECT symbol, count(*) FILTER (side = 'B'), sum(qty) FILTER (qty > 0), avg(price) FILTER (side IS NULL), median(qty) FILTER (side = 'S'), sum(100 // qty) FILTER (qty <> 0 AND false) FROM fills WHERE qty <> 0 GROUP BY symbol;

-- no-rows
SELECT count(*), sum(x), avg(n), min(x), median(x), list(x ORDER BY place), first(x ORDER BY place), corr(x, y), skewness(x), product(x), entropy(x), countif(x > 0), bool_or(x > 0), sem(x) FROM samples WHERE place < 0;

-- order-from-a-subquery
SELECT g, first(x), list(y), string_agg(g, '') FROM (FROM samples ORDER BY g, place DESC) GROUP BY g;

-- aggregates-over-frames
SELECT g, place, count(*) OVER w, count(x) OVER w, count(DISTINCT x) OVER w, sum(x) OVER w, sum(n) OVER w, avg(d) OVER w, min(x) OVER w, max(x) OVER w, bool_or(x > 2) OVER w, bit_or(n) OVER w, count_if(x > 1) OVER w, product(x) OVER w, entropy(n) OVER w FROM samples WINDOW w AS (PARTITION BY g ORDER BY place ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING);

-- statistics-over-frames
SELECT g, place, stddev(x) OVER w, var_pop(x) OVER w, corr(y, x) OVER w, covar_samp(y, x) OVER w, covar_pop(x, y) OVER w, regr_sxy(y, x) OVER w, regr_slope(y, x) OVER w, regr_intercept(y, x) OVER w, regr_r2(y, x) OVER w, median(x) OVER w, quantile_disc(n, 0.75) OVER w, mad(x) OVER w, skewness(n % 100) OVER w, kurtosis(n % 100) OVER w FROM samples WINDOW w AS (PARTITION BY g ORDER BY place ROWS 3 PRECEDING);

-- ordered-over-frames
SELECT g, place, list(x) OVER w, string_agg(g, '+') OVER w, first(x) OVER w, last(x) OVER w, any_value(y) OVER w, arg_max(x, place) OVER w, first(x ORDER BY y, place) OVER w, any_value(x) FILTER (y > 1) OVER w, list(DISTINCT n ORDER BY n DESC) OVER w FROM samples WINDOW w AS (PARTITION BY g ORDER BY place ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING);

-- over-whole-partitions
SELECT g, place, median(x) OVER w, median(n) OVER w, quantile_cont(n, 0.3) OVER w, quantile_cont(x, 0.3) OVER w, median(d) OVER w, sum(DISTINCT n) OVER w, count(DISTINCT x) OVER w FROM samples WINDOW w AS (PARTITION BY g);

-- mode
SELECT g, mode(x ORDER BY place), mode(n ORDER BY place DESC), mode(d::VARCHAR ORDER BY place) FILTER (place > 0) FROM samples GROUP BY g;

-- moving-mode
SELECT id, mode(side) OVER (ORDER BY id ROWS 3 PRECEDING) FROM fills;

-- extremes-with-null-keys-last
SELECT id % 4, arg_max_nulls_last(x, big), arg_min_nulls_last(big, f), arg_min_nulls_last(id, n) FILTER (id = 1), arg_max_nulls_last(n, id) FILTER (id = 1) FROM numbers GROUP BY ALL;

-- products-are-exact
SELECT id, product(id) OVER (ORDER BY id)::VARCHAR, floor(100 * product(1 + id % 3 / 4) OVER (ORDER BY id)),
  product(x) OVER (ORDER BY id ROWS 1 PRECEDING), product(x * 1e150) OVER (ORDER BY id ROWS 1 PRECEDING),
  product(x * 1e-200) OVER (ORDER BY id ROWS 2 PRECEDING)
FROM numbers;
