-- extracting
SELECT id, json(value), doc -> 'a', doc -> '$.a.c', doc -> '$.a.a', value -> 0, value -> '0', value -> '/0', value -> '$."a b"', json_extract(value, '$.é') FROM documents;
-- extracting-text
SELECT id, doc ->> 'a', value ->> '$', value ->> 2, doc::JSON -> 'a' -> 'a' ->> 'a', json_extract_string(doc, '/a/z'), json_value(doc, 'a') FROM documents;
-- from-the-end
SELECT id, value -> -1, doc ->> '$.a[#-4]', value -> '$[-2].a', value ->> (id % 4 - 2) FROM documents;
-- many-values
SELECT id, value -> '$[*].a', doc ->> '$.a[*]', json_extract_path_text(value, ['a', '$[1]']) FROM documents;
-- describing
SELECT id, json_type(value), json_type(doc, '$.a[1]'), json_array_length(value), json_array_length(doc, 'b'), json_keys(value), json_keys(doc, '$.a.a'), json_exists(value, 'a'), json_exists(doc, 'a') FROM documents;
-- validity
SELECT s, json_valid(s), json_valid('[' || s || ',]'), json_valid('{"a":' || s || '}'), TRY_CAST(s AS JSON) FROM spellings;
-- guarded-by-validity
SELECT s, s ->> '$' FROM spellings WHERE s !~ '(?i)nan|inf|400' AND json_valid(s) AND json_type(s) = 'DOUBLE';
-- to-values
SELECT id, (doc -> 'a')::VARCHAR, TRY_CAST(doc -> 'a' AS INTEGER), TRY_CAST(doc -> 'a' AS DOUBLE), TRY_CAST(value::JSON AS DECIMAL(6, 2)) FROM documents;
-- to-values-or-raise
SELECT id, value::JSON::BOOLEAN, (doc -> 'a')::BIGINT, (doc ->> 'a')::VARCHAR FROM documents WHERE id < 10;
-- to-lists
SELECT id, TRY_CAST(doc -> 'a' AS VARCHAR[]), TRY_CAST(value::JSON AS JSON[]), TRY_CAST(value::JSON AS DOUBLE[]) FROM documents;
-- numbers-as-json
SELECT id, to_json(x), to_json(x * 1e5), d::JSON, to_json(TRY_CAST(d AS DECIMAL(9, 2))), json_array(big, flag, NULL), json_object('n', n, 'both', [n, NULL]), to_json({'a': tiny, 'b': row(n, flag)}) FROM numbers;
-- text-as-json
SELECT id, to_json(s), json_quote(s || chr(31) || chr(8232)), to_json(bytes) FROM phrases;
-- json-inside-json
SELECT id, json_array(value::JSON, value) FROM documents;
-- constants-only
SELECT json_contains('[1, 2]', '2'), json_structure('[1]'), json_pretty('[1]'), json_merge_patch('{"a": 1}', '{"b": 2}');

-- from-json
SELECT id, from_json(doc, '{"a": "VARCHAR", "missing": "BIGINT"}'), from_json(value, '["VARCHAR"]'), json_transform(doc, '{"a": {"b": "JSON"}}'), from_json(value, '[{"b": "VARCHAR"}]') FROM documents;

-- from-json-numbers
SELECT id, from_json(json_object('px', d, 'sizes', [n, 1], 'on', flag, 'venue', 'Zürich'), '{"px": "DOUBLE", "sizes": ["TINYINT"], "on": "BOOLEAN", "venue": "INTEGER"}') FROM numbers;

-- numbers-in-a-list-of-text
SELECT id, ('[' || value || ']')::JSON::VARCHAR[] FROM documents;
