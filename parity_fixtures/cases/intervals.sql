-- makers
SELECT
    id, to_millennia(n), to_centuries(n), to_decades(n), to_years(n), to_quarters(n), to_months(n), to_weeks(n),
    to_days(n), to_hours(n), to_minutes(n), to_microseconds(n), to_seconds(x), to_milliseconds(x), INTERVAL (x) DAY
FROM moments WHERE abs(n) < 10 OR n IS NULL;

-- parts
SELECT
    id, millennium(gap), century(gap), decade(gap), year(gap), quarter(gap), month(gap), day(gap), hour(gap),
    minute(gap), second(gap), millisecond(gap), microsecond(gap), nanosecond(gap), epoch(gap), epoch_ms(gap),
    epoch_us(gap), epoch(to_months(n)), epoch_ms(to_hours(n)), normalized_interval(gap)
FROM moments;

-- truncate
SELECT
    id, date_trunc('millennium', gap), date_trunc('century', gap), date_trunc('decade', gap),
    date_trunc('year', gap), date_trunc('isoyear', gap), date_trunc('quarter', gap), date_trunc('month', gap),
    date_trunc('week', gap), date_trunc('yearweek', gap), date_trunc('day', gap), date_trunc('dow', gap),
    date_trunc('hour', gap), date_trunc('minute', gap), date_trunc('second', gap), date_trunc('epoch', gap),
    date_trunc('ms', gap), date_trunc('us', gap)
FROM moments;

-- arithmetic
SELECT
    a.id, b.id, a.gap + b.gap, a.gap - b.gap, -a.gap, a.gap * b.n, b.n * a.gap, a.gap * b.x, b.x * a.gap,
    a.gap / (b.x + 1)
FROM moments a, moments b;

-- comparisons
SELECT
    a.id, b.id, a.gap < b.gap, a.gap = b.gap, a.gap * 24 >= INTERVAL 1 MONTH, a.moment - b.moment > INTERVAL 1 DAY,
    a.gap * 2 IN (INTERVAL 3 DAY, b.gap), greatest(a.gap, b.gap), least(a.gap, b.gap)
FROM moments a, moments b;

-- sorted
SELECT gap FROM moments ORDER BY gap DESC;

-- grouped
SELECT to_hours(n % 3) AS span, epoch(span), count(*), min(gap), max(gap) FROM moments GROUP BY span;

-- distinct
SELECT epoch(span) FROM (SELECT DISTINCT to_days(n % 3) AS span FROM moments);

-- joined
SELECT a.id, b.id FROM moments a JOIN moments b ON a.gap = to_hours(b.n * 24);
