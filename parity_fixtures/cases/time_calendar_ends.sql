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
