-- For long frames: k is unique, o and t have ties and NULLs, and t crosses New York's change of clock.
SELECT
    i * 7 % 24 AS k,
    ['a', 'b', NULL][i % 3 + 1] AS g,
    nullif(i // 2, 5) AS o,
    TIMESTAMPTZ '2026-03-06 06:30:00+00' + to_minutes(nullif(i // 2, 3) * 470) AS t,
    CASE i WHEN 4 THEN 'nan' WHEN 11 THEN '-inf' ELSE nullif(i * i % 11, 9) / 10::DOUBLE END AS x,
    nullif(i * 5 % 7 - 2, 3) AS n,
    (5000 + nullif(i * 11 % 13, 2) / 4)::DECIMAL(18, 2) AS d
FROM range(24) r(i)
