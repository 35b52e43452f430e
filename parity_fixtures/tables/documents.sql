-- JSON that the engines spell or search differently: as text, and with each value under the key "a".
SELECT row_number() OVER () AS id, value, '{"a": ' || value || ', "a": {"c": 2}}' AS doc
FROM unnest([
    NULL, 'null', 'true', '0', '-17', '1.0', '1.50', '2.5', '-0.0', '1E2', '1e-5', '1e-7', '1e20', '1.5e21', '0.1234567890123456789',
    '18446744073709551615', '18446744073709551616', '""', '"12"', '"null"', '"é\u00e9\/\n\u001f\u2028\\u001f\"\ud83d\ude00"', '[]', '{}',
    '[1, null, "\ud83d\ude00", 2.50, [3], {"a": 1}]', '[{"a": 1}, {"b": 2}, {"a": null}, 3]',
    '{"z": 1, "a": {"a": 1.10, "b:": [{"a": null}]}, "z": "{:", "0": 5, "a b": 6, "é": 7}'
]) t(value)
