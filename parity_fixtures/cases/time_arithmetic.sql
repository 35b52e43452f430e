-- any-interval
SELECT
    a.id, b.id, a.moment + b.gap, a.moment - b.gap, a.clock + b.gap, a.clock - b.gap, a.day + b.gap, a.day - b.gap,
    a.time + b.gap, a.time - b.gap, b.gap + a.moment
FROM moments a, moments b;

-- constant-interval
SELECT
    id, moment + INTERVAL 1 DAY, moment - INTERVAL 1 DAY, moment + INTERVAL 1 MONTH,
    moment - INTERVAL '1 month 1 day 2 hours', moment + INTERVAL 0 DAY, nanos + INTERVAL 90 SECOND,
    time + INTERVAL 1 DAY, date_add(day, INTERVAL 1 YEAR), time + to_days(n), moment + INTERVAL (n) MONTH,
    moment - n * INTERVAL '1 day 1 hour'
FROM moments;

-- days
SELECT
    id, day + n::INTEGER, n::INTEGER + day, day - n::INTEGER, day - DATE '2000-01-01', day + time, time + day
FROM moments;

-- differences
SELECT
    a.id, b.id, a.moment - b.moment, a.clock - b.clock, epoch(a.moment - b.moment), a.clock + (b.clock - a.clock),
    age(a.moment, b.moment), age(a.clock, b.clock), age(a.day, b.day)
FROM moments a, moments b;

-- date-diff-moment
SELECT
    a.id, b.id, date_diff('millennium', a.moment, b.moment), date_diff('century', a.moment, b.moment),
    date_diff('decade', a.moment, b.moment), date_diff('year', a.moment, b.moment),
    date_diff('quarter', a.moment, b.moment), date_diff('month', a.moment, b.moment),
    date_diff('week', a.moment, b.moment), date_diff('yearweek', a.moment, b.moment),
    date_diff('day', a.moment, b.moment), date_diff('dow', a.moment, b.moment),
    date_diff('hour', a.moment, b.moment), date_diff('minute', a.moment, b.moment),
    date_diff('second', a.moment, b.moment), date_diff('epoch', a.moment, b.moment),
    date_diff('ms', a.moment, b.moment), date_diff('us', a.moment, b.moment)
FROM moments a, moments b WHERE a.id <> 15 AND b.id <> 15;

-- date-diff-clock
SELECT
    a.id, b.id, date_diff('millennium', a.clock, b.clock), date_diff('century', a.clock, b.clock),
    date_diff('decade', a.clock, b.clock), date_diff('year', a.clock, b.clock),
    date_diff('isoyear', a.clock, b.clock), date_diff('quarter', a.clock, b.clock),
    date_diff('month', a.clock, b.clock), date_diff('week', a.clock, b.clock),
    date_diff('yearweek', a.clock, b.clock), date_diff('day', a.clock, b.clock), date_diff('dow', a.clock, b.clock),
    date_diff('hour', a.clock, b.clock), date_diff('minute', a.clock, b.clock),
    date_diff('second', a.clock, b.clock), date_diff('epoch', a.clock, b.clock), date_diff('ms', a.clock, b.clock),
    date_diff('us', a.clock, b.clock)
FROM moments a, moments b;

-- date-diff-day
SELECT
    a.id, b.id, date_diff('month', a.day, b.day), date_diff('week', a.day, b.day), date_diff('hour', a.day, b.day)
FROM moments a, moments b;

-- date-diff-time
SELECT
    a.id, b.id, date_diff('hour', a.time, b.time), date_diff('minute', a.time, b.time),
    date_diff('ms', a.time, b.time)
FROM moments a, moments b;

-- date-sub-moment
SELECT
    a.id, b.id, date_sub('millennium', a.moment, b.moment), date_sub('century', a.moment, b.moment),
    date_sub('decade', a.moment, b.moment), date_sub('year', a.moment, b.moment),
    date_sub('quarter', a.moment, b.moment), date_sub('month', a.moment, b.moment),
    date_sub('week', a.moment, b.moment), date_sub('yearweek', a.moment, b.moment),
    date_sub('day', a.moment, b.moment), date_sub('dow', a.moment, b.moment), date_sub('hour', a.moment, b.moment),
    date_sub('minute', a.moment, b.moment), date_sub('second', a.moment, b.moment),
    date_sub('epoch', a.moment, b.moment), date_sub('ms', a.moment, b.moment), date_sub('us', a.moment, b.moment)
FROM moments a, moments b WHERE a.id <> 15 AND b.id <> 15;

-- date-sub-clock
SELECT
    a.id, b.id, date_sub('millennium', a.clock, b.clock), date_sub('century', a.clock, b.clock),
    date_sub('decade', a.clock, b.clock), date_sub('year', a.clock, b.clock), date_sub('isoyear', a.clock, b.clock),
    date_sub('quarter', a.clock, b.clock), date_sub('month', a.clock, b.clock), date_sub('week', a.clock, b.clock),
    date_sub('yearweek', a.clock, b.clock), date_sub('day', a.clock, b.clock), date_sub('dow', a.clock, b.clock),
    date_sub('hour', a.clock, b.clock), date_sub('minute', a.clock, b.clock), date_sub('second', a.clock, b.clock),
    date_sub('epoch', a.clock, b.clock), date_sub('ms', a.clock, b.clock), date_sub('us', a.clock, b.clock)
FROM moments a, moments b;

-- date-sub-day
SELECT
    a.id, b.id, date_sub('month', a.day, b.day), date_sub('week', a.day, b.day), date_sub('hour', a.day, b.day)
FROM moments a, moments b;

-- date-sub-time
SELECT
    a.id, b.id, date_sub('hour', a.time, b.time), date_sub('minute', a.time, b.time), date_sub('ms', a.time, b.time)
FROM moments a, moments b;

-- clock
SELECT
    id, year(age(moment)) > 200, year(age(clock)) > 200, moment < ago(INTERVAL 500 YEAR)
FROM moments;
