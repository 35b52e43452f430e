-- of-moment
SELECT
    id, year(moment), quarter(moment), month(moment), day(moment), dayofyear(moment), dayofweek(moment),
    isodow(moment), week(moment), isoyear(moment), yearweek(moment), decade(moment), century(moment),
    millennium(moment), era(moment), julian(moment), dayname(moment), monthname(moment), last_day(moment),
    days_in_month(moment), isfinite(moment), isinf(moment), hour(moment), minute(moment), second(moment),
    millisecond(moment), microsecond(moment), nanosecond(moment), epoch(moment), epoch_ms(moment), epoch_us(moment),
    timezone(moment), timezone_hour(moment), timezone_minute(moment)
FROM moments;

-- of-clock
SELECT
    id, year(clock), quarter(clock), month(clock), day(clock), dayofyear(clock), dayofweek(clock), isodow(clock),
    week(clock), isoyear(clock), yearweek(clock), decade(clock), century(clock), millennium(clock), era(clock),
    julian(clock), dayname(clock), monthname(clock), last_day(clock), days_in_month(clock), isfinite(clock),
    isinf(clock), hour(clock), minute(clock), second(clock), millisecond(clock), microsecond(clock),
    nanosecond(clock), epoch(clock), epoch_ms(clock), epoch_us(clock), timezone(clock), timezone_hour(clock),
    timezone_minute(clock)
FROM moments;

-- of-day
SELECT
    id, year(day), quarter(day), month(day), day(day), dayofyear(day), dayofweek(day), isodow(day), week(day),
    isoyear(day), yearweek(day), decade(day), century(day), millennium(day), era(day), julian(day), dayname(day),
    monthname(day), last_day(day), days_in_month(day), isfinite(day), isinf(day), hour(day), minute(day),
    second(day), millisecond(day), microsecond(day), nanosecond(day), epoch(day), epoch_ms(day), epoch_us(day)
FROM moments;

-- of-time
SELECT
    id, hour(time), minute(time), second(time), millisecond(time), microsecond(time), nanosecond(time), epoch(time),
    epoch_ms(time), epoch_us(time), timezone(time), timezone_hour(time), timezone_minute(time)
FROM moments;

-- of-nanos
SELECT
    id, year(nanos), epoch_ns(nanos), hour(nanos), minute(nanos), second(nanos), millisecond(nanos),
    microsecond(nanos), nanosecond(nanos), epoch(nanos), epoch_us(nanos)
FROM moments;

-- epoch-ns
SELECT
    id, epoch_ns(moment), epoch_ns(clock), epoch_ns(day), epoch_ns(time), epoch_ns(gap)
FROM moments WHERE id <> 15;

-- by-name
SELECT
    id, extract(dow FROM moment), date_part('Hours', clock), datepart('doy', day), extract(epoch FROM time),
    date_part(['year', 'ms', 'epoch'], moment), date_part(['DOW', 'julian'], day)
FROM moments;

-- truncate-moment
SELECT
    id, date_trunc('millennium', moment), date_trunc('century', moment), date_trunc('decade', moment),
    date_trunc('year', moment), date_trunc('isoyear', moment), date_trunc('quarter', moment),
    date_trunc('month', moment), date_trunc('week', moment), date_trunc('yearweek', moment),
    date_trunc('day', moment), date_trunc('dow', moment), date_trunc('hour', moment), date_trunc('minute', moment),
    date_trunc('second', moment), date_trunc('epoch', moment), date_trunc('ms', moment), date_trunc('us', moment)
FROM moments WHERE id <> 15;

-- truncate-clock
SELECT
    id, date_trunc('millennium', clock), date_trunc('century', clock), date_trunc('decade', clock),
    date_trunc('year', clock), date_trunc('isoyear', clock), date_trunc('quarter', clock),
    date_trunc('month', clock), date_trunc('week', clock), date_trunc('yearweek', clock), date_trunc('day', clock),
    date_trunc('dow', clock), date_trunc('hour', clock), date_trunc('minute', clock), date_trunc('second', clock),
    date_trunc('epoch', clock), date_trunc('ms', clock), date_trunc('us', clock)
FROM moments WHERE id <> 15;

-- truncate-day
SELECT
    id, datetrunc('week', day), date_trunc('hour', day), date_trunc('century', day)
FROM moments;

-- parts-of-a-count-of-nanoseconds
SELECT id, hour(make_timestamp_ns(ns)), extract(minute FROM make_timestamp_ns(ns)), second(make_timestamp_ns(ns)), millisecond(make_timestamp_ns(ns)), microsecond(make_timestamp_ns(ns)), epoch(make_timestamp_ns(ns)), epoch_us(make_timestamp_ns(ns)) FROM (SELECT id, unnest([big, big * 500, 1772920799999999600 + big]) AS ns FROM numbers);
