-- clocks-against-instants
SELECT a.id, b.id, a.moment < b.clock, a.moment = b.clock, a.moment >= b.day, a.moment BETWEEN b.day AND b.clock,
  a.moment IS DISTINCT FROM b.clock, a.moment IN (b.clock, b.day), a.moment::DATE <= b.day, a.moment::TIMESTAMP > b.clock
FROM validity a, validity b;

-- for-ever-as-a-constant
SELECT id, moment < TIMESTAMP '9999-12-31 23:59:59', moment >= DATE '0001-01-01', clock < 'infinity', day > DATE '-infinity',
  day < DATE '12000-01-01', moment <> TIMESTAMPTZ '0001-01-01 00:00:00', clock > TIMESTAMPTZ '2026-11-01 06:00:00+00'
FROM validity;

-- for-ever-as-a-choice
SELECT a.id, b.id, a.moment < coalesce(b.moment, '9999-12-31 23:59:59'), a.moment < coalesce(b.clock, b.moment, 'infinity'),
  a.moment <= least(b.clock, b.moment), a.moment > CASE WHEN b.id < 5 THEN b.clock ELSE b.moment END
FROM validity a, validity b;

-- joined-on-a-clock
SELECT a.id, b.id FROM validity a JOIN validity b ON a.moment = b.clock;

-- filtered-by-day
SELECT id FROM validity WHERE moment::DATE > '2026-01-01' AND moment::DATE <> '2026-03-08';

-- filtered-by-days-on-which-clocks-change
SELECT moment::DATE, count(*) FROM (SELECT TIMESTAMPTZ '2026-03-07 00:00:00+00' + to_minutes(i * 15) + to_days(238 * (i // 300)::INTEGER - 3 * (i // 300)::INTEGER) AS moment FROM range(600) r(i) ORDER BY i LIMIT 600)
WHERE moment::DATE IN ('2026-03-08', '2026-11-01') OR moment::DATE < '2026-03-07' GROUP BY ALL;
