-- float-comparisons
SELECT a.id, b.id, a.x = b.x, a.x <> b.x, a.x < b.x, a.x <= b.x, a.x > b.x, a.x >= b.x, a.x IS DISTINCT FROM b.x, a.x IS NOT DISTINCT FROM b.x, a.f < b.x, a.n >= b.x, a.x > b.d FROM numbers a, numbers b;

-- floats-against-constants
SELECT id, x > 1, x >= 1, x < 1, 1 < x, x = 1, x <> 1, x = 'nan', x < 'nan', x >= 'nan', 'nan' > x, x BETWEEN 0 AND 3, x NOT BETWEEN 0 AND 'inf', x > NULL FROM numbers;

-- exact-comparisons
SELECT a.id, b.id, a.big = b.d, a.big < b.n, a.d >= b.d, a.tiny > b.n, a.flag < b.flag, a.big::HUGEINT <> b.big FROM numbers a, numbers b;

-- membership
SELECT id, n IN (1, 2), n NOT IN (1, NULL), x IN (1, 'nan'), x IN (0, 2.5), x NOT IN (d, f), n IN [1, 2], n IN [1, NULL], x IN ['nan'::DOUBLE, 1], n IN []::INTEGER[], (n, flag) IN ((1, true), (2, false)) FROM numbers;

-- three-valued-logic
SELECT a.id, b.id, a.flag AND b.flag, a.flag OR b.flag, NOT a.flag, a.flag IS TRUE, a.flag IS NOT FALSE, a.flag IS NULL, a.flag IS NOT NULL, a.flag OR b.flag AND NULL FROM numbers a, numbers b;

-- conditionals
SELECT id, CASE WHEN x > 1 THEN d WHEN flag THEN 0.5 END, CASE n WHEN 1 THEN 'one' ELSE 'other' END, coalesce(x, d, 0), nullif(x, 'nan'), if(flag, n, big), ifnull(n, 0), typeof(d) FROM numbers;

-- branch-not-taken
SELECT id, CASE WHEN n <> 0 THEN big // n END, CASE WHEN id > 99 THEN error('no') ELSE id END FROM numbers;

-- rows-compared
SELECT a.id, b.id, (a.n, a.x) = (b.n, b.x), (a.flag, a.x) <> (b.flag, b.x), (a.flag, a.x) < (b.flag, b.x), (a.flag, a.n) >= (b.flag, b.n), (a.flag, a.n) > (b.flag, b.n), (a.flag, a.n) <= (b.flag, b.n) FROM numbers a, numbers b;

-- nested-compared
SELECT a.day, a.symbol, b.day, a.book = b.book, a.book < b.book, a.book IS DISTINCT FROM b.book, a.tags = b.tags, a.tags IS NOT DISTINCT FROM ['roll'] FROM days a JOIN days b ON b.symbol = 'ES' AND b.day < '2026-02-03';

-- casts-to-integers
SELECT id, x::BIGINT, x::HUGEINT, f::BIGINT, d::BIGINT, d::HUGEINT, flag::INTEGER, n::BIGINT, tiny::UBIGINT FROM numbers WHERE isfinite(x);

-- casts-to-decimals
SELECT id, x::DECIMAL(18, 2), x::DECIMAL(38, 12), d::DECIMAL(18, 2), d::DECIMAL(38, 20), big::DECIMAL(38, 0), n::DECIMAL, flag::DECIMAL(4, 1) FROM numbers WHERE isfinite(x);

-- casts-to-floats-and-booleans
SELECT id, big::DOUBLE, d::DOUBLE, f::DOUBLE, flag::DOUBLE, big::HUGEINT::DOUBLE, x::BOOLEAN, n::BOOLEAN FROM numbers;

-- try-casts
SELECT id, TRY_CAST(x AS INTEGER), TRY_CAST(x AS UTINYINT), TRY_CAST(x AS HUGEINT), TRY_CAST(big AS TINYINT), TRY_CAST(big AS UBIGINT), TRY_CAST(d AS TINYINT), TRY_CAST(d AS DECIMAL(7, 2)), TRY_CAST(x AS DECIMAL(6, 2)), TRY_CAST(big AS DECIMAL(5, 1)), TRY_CAST(flag AS DECIMAL(1, 1)) FROM numbers;

-- decided-by-a-constant
SELECT id, side::INTEGER > 0 AND false, side::INTEGER > 0 OR true FROM fills;

-- try-cast-rounds-before-it-checks-the-range
SELECT x, TRY_CAST(x AS TINYINT), TRY_CAST(x AS UTINYINT), TRY_CAST(x AS UBIGINT), TRY_CAST(TRY_CAST(x AS FLOAT) AS UINTEGER), TRY_CAST(x AS BIGINT), TRY_CAST(x AS HUGEINT) FROM unnest([-0.4, -0.5, -0.6, 127.4, 127.5, -128.4, -128.5, -128.6, 255.4, 255.5, 2 ** 63, -(2 ** 63), 2 ** 64, 2 ** 127, 1e300, 'nan']::DOUBLE[]) t(x);
