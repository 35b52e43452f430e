-- distinct-intervals
/* list_unique */ SELECT list_unique([gap]) FROM moments;

-- largest-intervals
/* max */ SELECT max(gap, 2) FROM moments;

-- nanoseconds
/* make_timestamp_ns */ SELECT make_timestamp_ns(n) FROM moments;

-- text-to-nanoseconds
/* cast */ SELECT zone::TIMESTAMP_NS FROM moments;

-- time-with-zone
/* get_current_time */ SELECT current_time FROM moments;

-- abbreviated-zone
/* timezone */ SELECT moment AT TIME ZONE 'PST' FROM moments;

-- part-in-a-column
/* date_trunc */ SELECT date_trunc(zone, moment) FROM moments;

-- iso-years-between-instants
/* date_sub */ SELECT date_sub('isoyear', moment, moment) FROM moments;

-- zoned-width-in-a-column
/* time_bucket */ SELECT time_bucket(gap, moment, 'UTC') FROM moments;

-- days-across-the-date-line
/* time_bucket */ SELECT time_bucket(INTERVAL 1 DAY, moment, 'Pacific/Apia') FROM moments;

-- week-numbers
/* strptime */ SELECT strptime(zone, '%Y %W') FROM moments;

-- mixed-steps
/* generate_series */ SELECT generate_series(clock, clock, INTERVAL '1 month 1 day') FROM moments;
