SELECT
    DATE '2026-01-26' + (i // 2 * 3 // 2)::INTEGER AS day,
    ['ES', 'NQ'][i % 2 + 1] AS symbol,
    CASE i WHEN 9 THEN NULL ELSE 50::DOUBLE + i * 7 % 11 / 2 END AS open,
    CASE i WHEN 4 THEN NULL WHEN 19 THEN 'nan' ELSE 51::DOUBLE + i * 5 % 13 / 4 END AS close,
    nullif(i * 19 % 7, 3) * 100 AS volume,
    ['roll', 'halt', 'auction'][1 : i % 4] AS tags,
    CASE WHEN i % 5 > 0 THEN {'bid': nullif(i % 3, 2) * 1.5::DOUBLE, 'depth': i % 2} END AS book
FROM range(26) r(i)
