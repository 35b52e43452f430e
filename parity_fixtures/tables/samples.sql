-- Groups that aggregates find hard: empty, single, constant, tied, non-finite, and far from zero.
SELECT g, place, x::DOUBLE AS x, y::DOUBLE AS y, TRY_CAST(x::DOUBLE AS BIGINT) AS n, TRY_CAST(x::DOUBLE / 8 AS DECIMAL(18, 2)) AS d
FROM (
    SELECT g, unnest(xs) AS x, unnest(ys) AS y, unnest(range(len(xs))) AS place
    FROM (VALUES
        ('nulls', [NULL, NULL]::VARCHAR[], ['1', NULL]),
        ('single', ['3'], ['4']),
        ('single inf', ['inf'], ['1']),
        ('single nan', ['nan'], ['nan']),
        ('pair', ['1', '2'], ['5', '3']),
        ('constant', ['2', '2', '2', '2', '2'], ['1', '2', '3', '5', '8']),
        ('constant y', ['1', '2', '4', '8'], ['0.5', '0.5', '0.5', '0.5']),
        ('zeros', ['0', '3', '-1'], ['0', '0', '1']),
        ('mixed', ['-4', '7', NULL, '1.5', '7', '-9', '30'], ['2', NULL, '3', '-1', '6', '-2.5', '11']),
        ('large', ['5020.25', '5020.5', '5019.75', '5031', '5008.5'], ['1000001', '1000003', '1000002', '1000009', '1000005']),
        ('with nan', ['1', 'nan', '2', '4'], ['1', '2', '4', '3']),
        ('with inf', ['1', 'inf', '2', '4'], ['1', '2', '-inf', '3'])
    ) t(g, xs, ys)
)
