-- among-types
SELECT
    id, moment::DATE, moment::TIMESTAMP, clock::DATE, clock::TIME, clock::TIMESTAMPTZ, clock::TIMESTAMP_S,
    clock::TIMESTAMP_MS, day::TIMESTAMP, day::TIMESTAMPTZ, nanos::DATE, nanos::TIME, nanos::TIMESTAMP,
    nanos::TIMESTAMP_MS, nanos::TIMESTAMPTZ, TRY_CAST(clock AS TIMESTAMP_NS)
FROM moments;

-- to-text
SELECT
    id, moment::VARCHAR, clock::VARCHAR, day::VARCHAR, time::VARCHAR, nanos::VARCHAR, gap::VARCHAR
FROM moments;

-- back-from-text
SELECT
    id, moment::VARCHAR::TIMESTAMPTZ, clock::VARCHAR::TIMESTAMP, day::VARCHAR::DATE, time::VARCHAR::TIME,
    gap::VARCHAR::INTERVAL
FROM moments;

-- lenient
SELECT
    text, TRY_CAST(text AS DATE), TRY_CAST(text AS TIME), TRY_CAST(text AS TIMESTAMP), TRY_CAST(text AS TIMESTAMP_S),
    TRY_CAST(text AS TIMESTAMP_MS), TRY_CAST(text AS TIMESTAMPTZ)
FROM written_times;

-- intervals-from-text
SELECT
    id, (n || ' Days')::INTERVAL, (n || 'w 3 h 5ms')::INTERVAL, TRY_CAST(left(zone, 3) AS INTERVAL)
FROM moments;

-- from-nanoseconds
SELECT id, make_timestamp_ns(n * 100)::TIMESTAMP, make_timestamp_ns(big)::TIMESTAMPTZ, make_timestamp_ns(n * 100)::DATE, make_timestamp_ns(n * 100)::TIME FROM numbers;

-- zoned-nanoseconds
SELECT id, z, z > '2026-03-08', z >= DATE '2026-03-08', z = ts, z::TIMESTAMPTZ, z::DATE, z::TIMESTAMP, z::VARCHAR, epoch_ns(z), hour(z), date_trunc('hour', z), time_bucket(INTERVAL 5 MINUTE, z), z + INTERVAL 1 HOUR, z AT TIME ZONE 'Asia/Tokyo', max(z) OVER (ORDER BY z RANGE INTERVAL 1 DAY PRECEDING) FROM (SELECT *, ts::TIMESTAMPTZ_NS AS z FROM fills) ORDER BY z;

-- words-are-no-intervals
SELECT id, TRY_CAST(s AS INTERVAL), TRY_CAST('x' || n || ' days' AS INTERVAL) FROM phrases WHERE s NOT LIKE '100%';
