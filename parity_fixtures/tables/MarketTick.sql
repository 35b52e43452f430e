SELECT
    1772920800000000000 + i * 1500000007 AS timestamp_ns,
    nullif(i % 4, 0)::UINTEGER AS instrument_id,
    CASE i % 13 WHEN 5 THEN NULL WHEN 9 THEN 'nan' ELSE 5000::DOUBLE + i * 7 % 9 / 4 END AS bid_price,
    CASE i % 11 WHEN 2 THEN NULL ELSE 5002::DOUBLE + i * 5 % 7 / 4 END AS ask_price,
    nullif(i * 3 % 8, 5)::UINTEGER AS bid_size,
    (4000000000 + i)::UINTEGER AS ask_size,
    (i % 3 + 1)::UTINYINT AS level
FROM range(40) r(i)
