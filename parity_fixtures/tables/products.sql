FROM (VALUES
    ('ES', 'index', 0.25::DECIMAL(6, 3), DATE '1997-09-09', true),
    ('NQ', 'index', 0.25, DATE '1999-06-21', true),
    ('CL', 'energy', 0.01, DATE '1983-03-30', false),
    ('Zürich', NULL, 0.005, NULL, NULL),
    ('GC', 'metal', NULL, DATE '1974-12-31', true),
    (NULL, NULL, 1, DATE '2024-02-29', false)
) t(symbol, sector, tick, listed, active)
