-- Ticks that share timestamps. Only seq tells them apart, and they are not stored in its order.
SELECT
    i * 7 % 24 AS seq,
    TIMESTAMPTZ '2026-03-08 00:00:00+00' + to_hours(seq // 4 * 4) AS ts,
    ['ES', 'NQ'][seq % 2 + 1] AS symbol,
    100::DOUBLE + seq * 5 % 24 AS px,
    seq % 3 AS lots
FROM range(24) r(i)
