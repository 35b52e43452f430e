-- Around New York's changes of clock, the ends of months and ISO years, 1970, and Kathmandu's skipped midnight of 1986.
SELECT
    id::BIGINT AS id,
    written::TIMESTAMP AS clock,
    written::TIMESTAMPTZ AS moment,
    written::TIMESTAMP::DATE AS day,
    written::TIMESTAMP::TIME AS time,
    CASE WHEN year(clock) > 1700 THEN clock::TIMESTAMP_NS END AS nanos,
    gap::INTERVAL AS gap,
    n::BIGINT AS n,
    x::DOUBLE AS x,
    zone
FROM (VALUES
    (1, '2026-03-08 06:59:59.9995', '0 days', 0, 0, 'UTC'),
    (2, '2026-03-07 07:30:00', '1 day', 1, 0.5, 'America/New_York'),
    (3, '2026-03-09 06:30:00', '-1 day', -1, -2.25, 'Asia/Tokyo'),
    (4, '2026-03-08 02:30:00', '1 month', 2, 1.5, 'America/New_York'),
    (5, '2026-11-01 01:30:00', '-1 month -1 day -2 hours', 3, 7, 'America/New_York'),
    (6, '2026-11-01 05:30:10.5', '1 month 1 day 2 hours', -7, 0.3333333333, 'Australia/Lord_Howe'),
    (7, '2026-10-31 05:30:00', '1 month -2 hours', 12, 0.999999999, 'Europe/London'),
    (8, '2024-02-29 12:00:00.000001', '-14 months 45 days 100:00:01.5015', 25, 0.0000025, 'Europe/Zurich'),
    (9, '2026-01-31 23:59:59.999999', '1500 us', -30, 0.0000015, 'Asia/Kolkata'),
    (10, '2021-01-03 00:00:00', '36 hours', 6, 59.9999994, NULL),
    (11, '2024-12-30 18:20:00', '-90 minutes', NULL, 3, 'America/Chicago'),
    (12, '1969-12-31 23:59:59.9985', '-15 days -61.25 seconds', 5, NULL, 'Etc/GMT+5'),
    (13, '1985-12-31 18:40:00', '123 years 7 months', 4, 0.1, 'Asia/Kathmandu'),
    (14, '2000-01-01 00:00:00', NULL, 9, 12.345678, 'America/Sao_Paulo'),
    (15, '0987-02-28 10:11:12.13', '-1500 us', 8, 1, 'Europe/Paris'),
    (16, NULL, '2 hours', 1, 2, 'UTC')
) rows(id, written, gap, n, x, zone)
