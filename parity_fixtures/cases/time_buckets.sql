-- of-moment
SELECT
    id, time_bucket(INTERVAL '7 minutes', moment), time_bucket(INTERVAL '1 day', moment),
    time_bucket(INTERVAL '1 week', moment), time_bucket(INTERVAL '1 month', moment),
    time_bucket(INTERVAL '5 months', moment)
FROM moments;

-- of-clock
SELECT
    id, time_bucket(INTERVAL '7 minutes', clock), time_bucket(INTERVAL '1 day', clock),
    time_bucket(INTERVAL '1 week', clock), time_bucket(INTERVAL '1 month', clock),
    time_bucket(INTERVAL '5 months', clock)
FROM moments;

-- of-day
SELECT
    id, time_bucket(INTERVAL '7 minutes', day), time_bucket(INTERVAL '1 day', day),
    time_bucket(INTERVAL '1 week', day), time_bucket(INTERVAL '1 month', day), time_bucket(INTERVAL '5 months', day)
FROM moments;

-- origins
SELECT
    a.id, b.id, time_bucket(INTERVAL '7 hours', a.moment, b.moment),
    time_bucket(INTERVAL '3 days', a.moment, b.moment), time_bucket(INTERVAL '5 months', a.moment, b.moment),
    time_bucket(INTERVAL '7 hours', a.clock, b.clock), time_bucket(INTERVAL '3 days', a.clock, b.clock),
    time_bucket(INTERVAL '5 months', a.clock, b.clock), time_bucket(INTERVAL '7 hours', a.day, b.day),
    time_bucket(INTERVAL '3 days', a.day, b.day), time_bucket(INTERVAL '5 months', a.day, b.day)
FROM moments a, moments b;

-- offsets
SELECT
    a.id, b.id, time_bucket(INTERVAL '7 hours', a.moment, b.gap), time_bucket(INTERVAL '2 months', a.moment, b.gap),
    time_bucket(INTERVAL '7 hours', a.clock, b.gap), time_bucket(INTERVAL '2 months', a.clock, b.gap),
    time_bucket(INTERVAL '7 hours', a.day, b.gap), time_bucket(INTERVAL '2 months', a.day, b.gap)
FROM moments a, moments b;

-- zones
SELECT
    id, time_bucket(INTERVAL '7 hours', moment, 'America/New_York'),
    time_bucket(INTERVAL '1 day', moment, 'America/New_York'),
    time_bucket(INTERVAL '1 week', moment, 'America/New_York'),
    time_bucket(INTERVAL '2 months', moment, 'America/New_York'),
    time_bucket(INTERVAL '7 hours', moment, 'Asia/Kathmandu'),
    time_bucket(INTERVAL '1 day', moment, 'Asia/Kathmandu'),
    time_bucket(INTERVAL '1 week', moment, 'Asia/Kathmandu'),
    time_bucket(INTERVAL '2 months', moment, 'Asia/Kathmandu'), time_bucket(INTERVAL 1 HOUR, moment, zone)
FROM moments;

-- widths-in-a-column
SELECT
    id, time_bucket(width, moment), time_bucket(width, clock), time_bucket(width, day),
    time_bucket(to_hours(abs(n) + 1), clock)
FROM moments, unnest([INTERVAL 7 MINUTE, INTERVAL 3 DAY, INTERVAL 5 MONTH, NULL]) widths(width);

-- monthly-series
SELECT
    id, generate_series(clock, clock + to_months(n), INTERVAL 1 MONTH),
    range(day, day + to_months(n), INTERVAL '-3 months'), range(moment, moment + to_years(n), INTERVAL 1 YEAR)
FROM moments;

-- of-time
SELECT
    id, time_bucket(INTERVAL 7 MINUTE, time), time_bucket(INTERVAL 7 HOUR, time, TIME '09:30'),
    time_bucket(INTERVAL 1 HOUR, time, INTERVAL 30 MINUTE)
FROM moments;

-- series
SELECT
    id, generate_series(clock, clock + INTERVAL (n) DAY, INTERVAL 2 DAY),
    range(moment, moment + INTERVAL (n) HOUR, INTERVAL '-1 hour'), range(day, day + 2, INTERVAL 1 DAY)
FROM moments;
