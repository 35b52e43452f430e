-- Every awkward number, in each numeric type. Joined with itself it gives every pair.
SELECT * REPLACE (f::FLOAT AS f) FROM (VALUES
    (1, NULL::DOUBLE, NULL::BIGINT, NULL::INTEGER, NULL::DECIMAL(18, 4), NULL::UTINYINT, NULL::FLOAT, NULL::BOOLEAN),
    (2, 0, 0, 0, 0, 0, 0, false),
    (3, '-0.0', 1, 1, 1, 1, 1, true),
    (4, 1, -1, -1, -1, 2, -1, true),
    (5, -1, 2, 2, 0.5, 3, 0.1, false),
    (6, 'nan', -7, -7, -0.5, 7, 'nan', NULL),
    (7, 'inf', 15, 15, 2.5, 15, 'inf', true),
    (8, '-inf', -25, -25, -3.5, 64, 2.5, false),
    (9, 2.5, 64, 31, 2.675, 127, -3.5, true),
    (10, -3.5, 1000, 1000, 1.005, 128, 1e10, true),
    (11, 0.1, -12345, -12345, -0.0049, 200, 16777216, false),
    (12, 2.675, 2147483648, 32768, 12345.6789, 255, 3, true),
    (13, 1e15, 9007199254740993, 46340, 99999.9995, 9, 4, false),
    (14, -8, -3, 3, 100, 10, 5, true),
    (15, 1e-7, 3, -3, 0.0001, 11, 6, true),
    (16, 1024, 5, 5, -7.25, 12, 7, false)
) t(id, x, big, n, d, tiny, f, flag)
