-- Awkward text, each with a short part to look for and a small count.
SELECT row_number() OVER () AS id, s, part, n::BIGINT AS n, encode(s) AS bytes
FROM (VALUES
    (NULL, 'a', 1), ('', '', 0), ('', ',', 2), ('abcde', NULL, -2), ('abcde', '', NULL), ('a,b,,c,', ',', 3),
    ('  padded  ', ' ', -1), (e'\ttab\nline\r\n', e'\n', 4), (chr(160) || 'wide' || chr(12288), 'e', -9),
    ('Zürich Straße', 'ü', 9), ('ΟΔΟΣ İstanbul ﬁn ᾳ', 'Σ', 20), ('日本語のテキスト', 'の', -3), ('e' || chr(769) || 'a😀', 'a', 2),
    ('100%_done', '100%', 5), ('back\slash', '%\s%', 1), ('it''s "so"', '_t%', 0), ('px=12.50 qty=300', '=', 7),
    ('aaa', 'aa', 2), ('ODD_lot', 'odd!_%', -7), ('a.b*c', '.', 6)
) t(s, part, n)
