-- The first and last moments of BigQuery's calendar, which a change of zone can carry outside it.
SELECT id, written::TIMESTAMP AS clock, written::TIMESTAMPTZ AS moment, written::TIMESTAMP::DATE AS day
FROM (VALUES
    (1, '9999-12-31 23:59:59.999999'), (2, '9999-12-31 20:00:00'), (3, '9999-12-31 00:00:00'), (4, '0001-01-01 00:00:00'),
    (5, '0001-01-01 04:00:00'), (6, '2026-11-01 01:30:00'), (7, '2026-11-01 06:30:00'), (8, NULL)
) t(id, written)
