-- Quotes with unique times, and the NULLs, zeros, NaNs and infinities that a failed feed leaves.
SELECT
    i AS seq,
    TIMESTAMPTZ '2026-03-07 22:00:00+00' + to_seconds(i * 1873) + to_microseconds(i % 3 * 250000) AS ts,
    ['ES', 'NQ', 'ES', 'Zürich', 'NQ', 'ES', NULL][i * 5 % 7 + 1] AS symbol,
    CASE i % 17 WHEN 3 THEN NULL WHEN 7 THEN 'nan' WHEN 11 THEN 0 ELSE 100::DOUBLE + i * 37 % 23 / 4 END AS bid,
    CASE i % 19 WHEN 5 THEN NULL WHEN 7 THEN 'nan' WHEN 13 THEN 'inf' ELSE 101::DOUBLE + i * 29 % 19 / 4 END AS ask,
    nullif(i * 13 % 11, 4) * 10 AS bid_size,
    nullif(i * 7 % 5, 2) * 25 AS ask_size
FROM range(60) r(i)
