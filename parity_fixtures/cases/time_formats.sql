-- strftime-moment
SELECT
    id, strftime(moment, '%a %A %b %B %h %p'), strftime(moment, '%c|%x|%X|%T'),
    strftime(moment, '%d %H %I %j %m %M %S %y %Y'), strftime(moment, '%-d %-H %-I %-j %-m %-M %-S %-y'),
    strftime(moment, '%f %g %n'), strftime(moment, '%u %w %U %V %W %G'), strftime(moment, '%z %Z'),
    strftime(moment, '100%% é'), strftime('plain text that has no specifier at all', moment)
FROM moments;

-- strftime-clock
SELECT
    id, strftime(clock, '%a %A %b %B %h %p'), strftime(clock, '%c|%x|%X|%T'),
    strftime(clock, '%d %H %I %j %m %M %S %y %Y'), strftime(clock, '%-d %-H %-I %-j %-m %-M %-S %-y'),
    strftime(clock, '%f %g %n'), strftime(clock, '%u %w %U %V %W %G'), strftime(clock, '%z %Z'),
    strftime(clock, '100%% é'), strftime('plain text that has no specifier at all', clock)
FROM moments;

-- strftime-day
SELECT
    id, strftime(day, '%a %A %b %B %h %p'), strftime(day, '%c|%x|%X|%T'),
    strftime(day, '%d %H %I %j %m %M %S %y %Y'), strftime(day, '%-d %-H %-I %-j %-m %-M %-S %-y'),
    strftime(day, '%f %g %n'), strftime(day, '%u %w %U %V %W %G'), strftime(day, '%z %Z'), strftime(day, '100%% é'),
    strftime('plain text that has no specifier at all', day)
FROM moments;

-- try-strptime
SELECT
    text, try_strptime(text, '%Y%m%d'), try_strptime(text, '%Y-%m-%d'), try_strptime(text, '%c.%f'),
    try_strptime(text, '%c%z'), try_strptime(text, '%d %b %y %I:%M %p'), try_strptime(text, '%A, %-d %B %Y'),
    try_strptime(text, '%Y.%j'), try_strptime(text, '%H:%M'), try_strptime(text, ['%Y/%m/%d', '%Y.%m.%d'])
FROM written_times;

-- strptime
SELECT
    id, strptime(strftime(clock, '%d/%m/%Y %H%M%S%g'), '%d/%m/%Y %H%M%S%g')
FROM moments;

-- format-before-the-instant
SELECT id, strftime('%d %H:%M %z %Z', moment) FROM moments;
