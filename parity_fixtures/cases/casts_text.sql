-- numbers-to-text
SELECT id, x::VARCHAR, (x / 7)::VARCHAR, (x * 10)::VARCHAR, (x * 12.345678901234567)::VARCHAR, big::VARCHAR, tiny::VARCHAR, (big::HUGEINT * big)::VARCHAR,
    d::VARCHAR, (d * d * 0.001)::VARCHAR, TRY_CAST(d AS DECIMAL(4, 4))::VARCHAR, d::DECIMAL(9, 0)::VARCHAR, flag::VARCHAR FROM numbers;
-- text-to-numbers
SELECT s, TRY_CAST(s AS TINYINT), TRY_CAST(s AS INTEGER), TRY_CAST(s AS BIGINT), TRY_CAST(s AS DOUBLE), TRY_CAST(s AS DECIMAL(6, 2)), TRY_CAST(s AS BOOLEAN) FROM spellings;
-- text-to-numbers-or-raise
SELECT id, big::VARCHAR::BIGINT, d::VARCHAR::INTEGER, x::VARCHAR::DOUBLE, d::VARCHAR::DECIMAL(10, 2), flag::VARCHAR::BOOLEAN FROM numbers;
-- powers-of-two-to-text
SELECT id, (n / 17592186044416)::VARCHAR, (n / 16777216)::VARCHAR FROM numbers;
-- text-to-unsigned-and-wide
SELECT s, TRY_CAST(s AS UTINYINT), TRY_CAST(s AS UBIGINT), TRY_CAST(s AS HUGEINT)::VARCHAR, TRY_CAST(s AS DECIMAL(38, 12)) FROM spellings;
