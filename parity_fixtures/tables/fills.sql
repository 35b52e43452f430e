-- Executions with unique times, some of them the time of a quote.
SELECT
    i + 1 AS id,
    TIMESTAMPTZ '2026-03-07 22:00:00+00' + to_seconds((i - 1) * 2809.5) AS ts,
    ['NQ', 'ES', 'CL', 'ES', NULL, 'Zürich', 'NQ'][i * 3 % 7 + 1] AS symbol,
    (100 + nullif(i * 17 % 13, 6) * 0.125 - 2)::DECIMAL(12, 4) AS price,
    nullif(i * 11 % 9, 7) * 5 - 10 AS qty,
    ['B', 'S', 'B', NULL, 'S'][i % 5 + 1] AS side
FROM range(40) r(i)
