-- groups
SELECT g, median(x), median(n), median(d), median(t), median(t::DATE), quantile_cont(x, [0.25, 0.9]), quantile_disc(d, -0.25), mad(x), mad(d),
  mode(n ORDER BY k), entropy(x), skewness(d), kurtosis(n) FILTER (k > 2), stddev(DISTINCT d), median(DISTINCT n) FILTER (k > 3), bit_xor(DISTINCT n)
FROM readings GROUP BY g;

-- grouping-sets
SELECT g, o % 2, grouping(g, o % 2), count(*), median(x), quantile_disc(n, 0.8), entropy(n)
FROM readings GROUP BY GROUPING SETS ((g), (g, o % 2), (g), (o % 2));

-- whole-partitions
SELECT k, median(d) OVER w, quantile_cont(x, 0.9) OVER w, quantile_disc(t, [0.1, 0.5]) OVER w, mad(x) OVER w, mode(n ORDER BY k) OVER w,
  entropy(n) OVER w, kurtosis_pop(d) OVER w, count(DISTINCT x) OVER w, avg(DISTINCT n) FILTER (k > 3) OVER w, first(x ORDER BY d, k) OVER w,
  arg_min(t, k) OVER w, max((n, k)) OVER w, string_agg(DISTINCT n::VARCHAR, '+' ORDER BY n::VARCHAR) OVER w, cume_dist(ORDER BY x) OVER w
FROM readings WINDOW w AS (PARTITION BY g);

-- running
SELECT k, arg_max(t, k) OVER w, arg_min_null(x, k) OVER w, arg_max({'d': d, 'g': g::BLOB, 'gap': t - t, 'day': t::DATE}, k) OVER w,
  count(DISTINCT x) OVER w, sum(DISTINCT n) FILTER (k > 3) OVER w, mode(n ORDER BY k) OVER w, entropy(n) OVER w, skewness(d) OVER w
FROM readings WINDOW w AS (ORDER BY o);

-- running-backwards
SELECT k, first(x ORDER BY d, k) OVER w, count(DISTINCT n) OVER w, mode(n ORDER BY k) OVER w, entropy(x) OVER w, kurtosis(d) OVER w,
  string_agg(g, '') OVER w, bit_and(n::TINYINT) OVER w, bit_or(n::TINYINT) OVER w, bit_xor(abs(n)::UTINYINT) OVER w
FROM readings WINDOW w AS (PARTITION BY g ORDER BY k ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING);

-- sliding
SELECT k, arg_max(x, k) OVER w, count(DISTINCT n) OVER w, count(DISTINCT x) FILTER (k > 3) OVER (ORDER BY o DESC RANGE 2 PRECEDING),
  count(DISTINCT n) OVER (PARTITION BY g ORDER BY o GROUPS BETWEEN CURRENT ROW AND 2 FOLLOWING)
FROM readings WINDOW w AS (ORDER BY t RANGE BETWEEN INTERVAL 16 HOUR PRECEDING AND INTERVAL 470 MINUTE FOLLOWING);

-- days-and-months
SELECT k, avg(d) OVER w, arg_max(x, k) OVER w, first_value(o) OVER w,
  sum(n) OVER (ORDER BY DATE '2024-01-20' + (k * 3)::INTEGER DESC RANGE INTERVAL 1 MONTH PRECEDING)
FROM readings WINDOW w AS (ORDER BY t RANGE INTERVAL 1 DAY PRECEDING);

-- leave-one-out
SELECT k, count(*) OVER w, avg(d) OVER w, min(x) OVER w, stddev(d) OVER w, corr(d, n) OVER w, bool_and(n < 4) OVER w, arg_max(t, k) OVER w
FROM readings WINDOW w AS (PARTITION BY g ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW);

-- exclusions
SELECT k, sum(k) OVER (ORDER BY o RANGE BETWEEN 2 PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW),
  max(x) OVER (ORDER BY t RANGE INTERVAL 16 HOUR PRECEDING EXCLUDE GROUP), var_pop(n) OVER (ORDER BY o GROUPS 2 PRECEDING EXCLUDE TIES),
  sum(k) OVER (ORDER BY d DESC RANGE BETWEEN 0.5 PRECEDING AND 0.25 FOLLOWING EXCLUDE GROUP),
  sum(k) OVER (ORDER BY t::DATE RANGE 1 PRECEDING EXCLUDE TIES), sum(k) OVER (ORDER BY o ROWS UNBOUNDED PRECEDING EXCLUDE GROUP)
FROM readings;

-- quantiles-of-the-others
SELECT k, median(x) OVER w, median(d) OVER w, quantile_disc(n, [0, 0.3, 1]) OVER w, quantile_cont(n, -0.2) FILTER (k > 16) OVER w, median(t::DATE) OVER w,
  count(DISTINCT n) OVER w, count(DISTINCT x) FILTER (k > 5) OVER w
FROM readings WINDOW w AS (PARTITION BY g ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW);

-- frames-that-are-plainer-than-they-look
SELECT k, median(d) OVER (ORDER BY o RANGE CURRENT ROW), count(DISTINCT n) OVER (ORDER BY k ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW),
  entropy(n) OVER (ORDER BY o DESC RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING EXCLUDE GROUP),
  last_value(x IGNORE NULLS) OVER (PARTITION BY g ORDER BY k ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW)
FROM readings;
