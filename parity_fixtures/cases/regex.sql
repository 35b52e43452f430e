-- matching
SELECT id, regexp_matches(s, '\d+\.\d'), s ~ '^a', s !~ 'e$', s ~* 'odd', regexp_matches(s, 'b.l', 's'), regexp_matches(s, '.', 'l'), regexp_matches(s, 'ZÜR', 'ci'),
    s SIMILAR TO 'a|a.*e', regexp_full_match(s, '\Qa.b*c'), regexp_full_match(s, regexp_escape(part) || '.*', 'i'), regexp_matches(s, part, 'l'), regexp_escape(s) FROM phrases;
-- extracting
SELECT id, regexp_extract(s, '\d+'), regexp_extract(s, '(\w+)=(?P<value>[\d.(]+)', 2), regexp_extract(s, '(x)?a', 1), regexp_extract(s, 'a', 1), regexp_extract(s, '(O)d', 0, 'i'),
    regexp_extract(s, '\d+', 'k'), regexp_extract(s, '(\w+)=(\d+)', ['key', 'value']) FROM phrases;
-- extracting-all
SELECT id, regexp_extract_all(s, '\d+'), regexp_extract_all(s, '(\w+)=(\d+)', 2), regexp_extract_all(s, '^a|D', 0, 'i') FROM phrases;
-- replacing
SELECT id, regexp_replace(s, '[aeiou]', '#'), regexp_replace(s, '(\w)(\w)', '\2\1\\\0'), regexp_replace(s, '(\w)(\w)', '\2\1', 'g'), regexp_replace(s, '^a', '', 'g'),
    regexp_replace(s, 'x*', '-'), regexp_replace(s, 'D', '\0\0', 'gi'), regexp_replace(s, '$', '!') FROM phrases;
-- splitting
SELECT id, string_split_regex(s, '[,= ]+'), regexp_split_to_array(s, '(A)', 'i'), str_split_regex(s, ''), string_split_regex(s, NULL) FROM phrases;
-- splitting-to-rows
SELECT id, regexp_split_to_table(s, '\s+') FROM phrases;
-- replacing-with-columns
SELECT id, regexp_replace(s, '[ae]', replace(part, '\', '')), regexp_replace(s, part, '<\0>', 'l') FROM phrases;
-- missing-groups
SELECT id, regexp_extract(s, 'a', NULL::INTEGER), regexp_extract(s, '(a)', 2, 'k'), regexp_extract(s, '(a)', ['x'], 'k') FROM phrases;
