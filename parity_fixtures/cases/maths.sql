-- float-arithmetic
SELECT a.id, b.id, a.x + b.x, a.x - b.x, a.x * b.x, a.x / b.x, -a.x, +a.x, a.x / 2, a.x / 0.5 FROM numbers a, numbers b;

-- float-quotients
SELECT a.id, b.id, a.x // b.x, fdiv(a.x, b.x) FROM numbers a, numbers b WHERE b.x <> 0;

-- float-remainders
SELECT a.id, b.id, a.x % b.x, a.x % 0.1, a.x % -2, a.x % 1e-3, fmod(a.x, b.x) FROM numbers a, numbers b;

-- integer-arithmetic
SELECT a.id, b.id, a.big + b.n, a.big - b.big, a.big * b.tiny, a.big / b.big, -a.big, abs(a.n), @a.big FROM numbers a, numbers b;

-- integer-quotients
SELECT a.id, b.id, a.big // b.n, a.big % b.n, mod(a.n, b.n), a.big::HUGEINT // b.n, a.big::HUGEINT % b.n FROM numbers a, numbers b WHERE b.n <> 0;

-- wide-integers
SELECT id, big::HUGEINT * big, abs(big)::UBIGINT * 1000, big::HUGEINT + 170141183460469231731687303715884 FROM numbers;

-- decimal-arithmetic
SELECT a.id, b.id, a.d + b.d, a.d - b.n, a.d * b.d, a.d::DECIMAL(38, 9) * b.d * 0.001, a.d / b.d, -a.d, abs(a.d), a.big * 0.1 FROM numbers a, numbers b;

-- decimal-remainders
SELECT a.id, b.id, a.d % b.d, a.d % 0.00000000007 FROM numbers a, numbers b WHERE b.d <> 0;

-- precedence
SELECT id, (n + 1) * (big % 7 - 2), n - (id - 3), -(-n), -(n + 1), n - -1, 2 * (x / 3), x / (d * 2), NOT (n > 0) = flag, (n & 3) + 1, n & (3 + 1) FROM numbers;

-- rounding-floats
SELECT id, round(x), round(x, 2), round(x, -1), round(x, 400), round(x, n % 4), trunc(x), trunc(x, 2), trunc(x, -1), floor(x), ceil(x), even(x), floor(f), round(f) FROM numbers;

-- rounding-exact
SELECT id, round(d), round(d, 2), round(d, -1), round(d, 9), trunc(d), trunc(d, 1), floor(d), ceiling(d), round(big), round(big, -1), round(n, 2), trunc(big, -2), round(n, id % 3 - 2), round(big::HUGEINT, -1), floor(n) FROM numbers;

-- signs
SELECT id, sign(x), sign(big), sign(d), sign(f), abs(x), abs(f), -f, isnan(x), isinf(x), isfinite(x), isnan(f) FROM numbers;

-- logarithms
SELECT id, ln(x), log(x), log10(n), log2(x), floor(log2(big)), sqrt(x), cbrt(x), exp(x), exp(n), exp(-n) FROM numbers;

-- powers
SELECT a.id, b.id, pow(a.x, b.x), a.x ** 2, a.n ^ b.n, log(a.x, b.x), atan2(a.x, b.x) FROM numbers a, numbers b;

-- trigonometry
SELECT id, sin(x), cos(x), tan(x), cot(x), asin(x), acos(x), atan(x), sinh(x), cosh(x), tanh(x), asinh(x), acosh(x), atanh(x), degrees(x), radians(x) FROM numbers;

-- constants
SELECT pi(), factorial(5), gamma(5), lgamma(5), 1e400, -1e400, 'nan'::DOUBLE, 1 / 0, 1e308 * 10, -9223372036854775808, 0.1::FLOAT, 1.5::FLOAT * 3;

-- bits
SELECT a.id, b.id, a.big & b.big, a.n | b.n, xor(a.big, b.n), ~a.big, ~a.tiny, a.big >> b.n, a.n >> b.n, a.big >> 1, bit_count(a.n), bit_count(a.big) FROM numbers a, numbers b;

-- shifts-left
SELECT id, n << 3, (tiny // 64) << 5, 1::BIGINT << (id + 30) FROM numbers WHERE n >= 0;

-- extremes
SELECT a.id, b.id, greatest(a.x, b.x), least(a.x, b.x), least(a.x, b.x, 1), greatest(a.n, b.big, 0), least(a.d, b.d), greatest(a.n), least(a.x, b.x, a.d, b.n, a.big), greatest(a.flag, b.flag), greatest(a.x, NULL) FROM numbers a, numbers b;

-- constants-that-the-binder-folds
SELECT id, 'nan'::DOUBLE + n, -'nan'::DOUBLE * n, '-inf'::DOUBLE + n, 7 * 0.1, 98.625 - length('ab') FROM numbers;

-- single-precision
SELECT a.id, b.id, a.f + b.f, a.f - b.f, a.f * b.f * 1e30::FLOAT, a.f / b.f, (a.f / b.f / 1e38::FLOAT)::DOUBLE * 1e45, a.n::FLOAT / b.n, (a.big * 513 + b.n)::FLOAT::DOUBLE = a.big * 513, a.x::FLOAT, TRY_CAST(a.x * 1e30 AS FLOAT) FROM numbers a, numbers b;

-- rounding-to-even
SELECT id, round_even(x, 0), round_even(x / 4, 2), round_even(x, 2), round_even(d, 0), round_even(d, 2), roundbankers(d, -1), d::BOOLEAN FROM numbers;

-- results-near-powers-of-two
SELECT id + 18446744073709551614, id + 79228162514264337593543950334 FROM numbers;

-- decimals-to-single-precision
SELECT a.id, b.id, (a.d * b.d)::FLOAT::DOUBLE::VARCHAR, (a.d + b.n)::DECIMAL(38, 9)::FLOAT::DOUBLE::VARCHAR, round(a.f / b.f, 2)::DOUBLE::VARCHAR FROM numbers a, numbers b WHERE isfinite(a.f / b.f);

-- wide-integers-to-float
SELECT id, big::HUGEINT::FLOAT, (big::HUGEINT * big)::FLOAT, (1180591691086155481088 + n)::FLOAT, abs(big)::UBIGINT::FLOAT FROM numbers;

-- float-to-decimal
SELECT id, TRY_CAST(f AS DECIMAL(18, 2)), TRY_CAST(f AS DECIMAL(38, 12)), TRY_CAST(f AS DECIMAL(3, 0)) FROM numbers;

-- common-divisors
SELECT a.id, b.id, gcd(a.big, b.big), gcd(a.n, b.tiny), gcd(a.big, 12), gcd(0, b.n), lcm(a.n, b.n), lcm(a.big % 1000, 4), divide(a.big, nullif(b.n, 0)) FROM numbers a, numbers b;

-- common-divisors-of-fibonacci-numbers
SELECT gcd(a, b), gcd(b, a), gcd(a, 4660046610375530309), gcd(c, d), gcd(d, c), gcd(1134903170, d), gcd(e, 89), gcd(89, e) FROM (VALUES (7540113804746346429, 4660046610375530309, 1134903170, 1836311903, 144), (1, 1, 1, 1, 55)) t(a, b, c, d, e);

-- factorials
SELECT id, factorial(abs(n) % 34), (id + 17)! FROM numbers;

-- float-quotients-and-remainders
SELECT a.id, b.id, a.f % b.f, a.f // nullif(b.f, 0) FROM numbers a, numbers b;

-- acosh-far-below-its-domain
SELECT id, acosh(n * 0.66399) FROM numbers;

-- integers-cast-to-decimals
SELECT n::DECIMAL(18, 2) - id::DECIMAL(18, 2), (n::DECIMAL(12, 1) + tiny::DECIMAL(14, 3))::VARCHAR,
  round(big::DECIMAL(25, 2) + id::DECIMAL(26, 3)), n::DECIMAL(12, 0)::DECIMAL(30, 12) * id::DECIMAL(4, 0), n::HUGEINT::DECIMAL(30, 1) % id::DECIMAL(9, 2),
  floor(big::DECIMAL(20, 0)::DECIMAL(22, 1) - flag::DECIMAL(4, 1)), (d::DECIMAL(38, 12) * d::DECIMAL(19, 4)::DECIMAL(20, 4))::VARCHAR
FROM numbers WHERE id <> 13 OR flag;

-- counts-cast-to-decimals
SELECT (count(*)::DECIMAL - count(n)::DECIMAL)::VARCHAR, (sum(n) * sum(n) * sum(n) * sum(n))::VARCHAR,
  round(sum(tiny)::DECIMAL(20, 1) + max(big)::DECIMAL(21, 2))
FROM numbers;
