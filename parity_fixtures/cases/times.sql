-- from-epochs
SELECT
    id, make_timestamp(n * 1000003), make_timestamptz(n), epoch_ms(n * 1001), make_timestamp_ms(n), to_timestamp(x),
    to_timestamp(1767225600 + x), make_date(n::INTEGER)
FROM moments;

-- from-fields
SELECT
    id, make_date(2000 + n, 2, 28), make_date({'year': 2000 + n, 'month': 1, 'day': 31}), make_time(23, abs(n), x),
    make_timestamp(2024, 2, 29, 23, abs(n), x), make_timestamp(2000 + n, 1, 1, 24, 0, 0),
    make_timestamptz(2026, n, n, n, n, x), make_timestamptz(2026, 11, 1, n, 30, x, zone)
FROM moments WHERE x >= 0 OR x IS NULL;

-- zones
SELECT
    id, moment AT TIME ZONE 'America/New_York', clock AT TIME ZONE 'america/new_york',
    day AT TIME ZONE 'Asia/Kathmandu', moment AT TIME ZONE zone, clock AT TIME ZONE zone,
    timezone('Etc/GMT+5', clock)
FROM moments;

-- last-day-of-the-calendar
SELECT (day + 2912376) AT TIME ZONE 'Europe/London' FROM moments WHERE id = 1;
