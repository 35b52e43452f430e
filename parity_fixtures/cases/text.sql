-- joining
SELECT id, s || part, s || n, bytes || bytes, concat(s, '-', part, n, NULL), concat_ws('/', s, part, n), concat_ws(part, s, NULL, 'x'),
    concat([n], [id]), repeat(s, n), repeat(part, 2), repeat(bytes, n) FROM phrases;
-- lengths
SELECT id, length(s), len(s), char_length(s), strlen(s), bit_length(s), octet_length(bytes), ascii(s), unicode(s), chr((id * 37 - 37)::INTEGER) FROM phrases;
-- substrings
SELECT id, substr(s, n), substr(s, 2, 3), substr(s, 0, 3), substr(s, -7, 4), substr(s, 4, -2), substring(s, n, 2), substring(s, 3, n), substring(s FROM n FOR id - 8),
    left(s, 2), left(s, -2), left(s, n), right(s, 2), right(s, -2), right(s, n) FROM phrases;
-- subscripts
SELECT id, s[1], s[0], s[-1], s[n], s[2:4], s[:n], s[n:], s[-3:-2], s[n:id], s[:] FROM phrases;
-- trim-and-pad
SELECT id, trim(s), ltrim(s), rtrim(s), trim(s, part), ltrim(s, ' a'), trim(TRAILING ',' FROM s),
    lpad(s, 8, 'é*'), rpad(s, n::INTEGER, '-'), lpad(s, n::INTEGER, part), rpad(s, 0, part) FROM phrases;
-- case-mapping
SELECT id, upper(s), lower(s), ucase(part), lcase(part), reverse(s), nfc_normalize(s) FROM phrases;
-- grouped-by-case
SELECT upper(part), count(*) FROM phrases GROUP BY upper(part);
-- searching
SELECT id, contains(s, part), part IN s, strpos(s, part), instr(s, 'a'), position('c' IN s), starts_with(s, part), s ^@ 'a', prefix(s, ''), ends_with(s, part), suffix(s, 'e') FROM phrases;
-- replacing
SELECT id, replace(s, part, '<>'), replace(s, 'a', part), translate(s, 'aabü,', 'xyzu'), translate(s, part, 'é') FROM phrases;
-- splitting
SELECT id, string_split(s, ','), string_split(s, part), str_split(s, ''), string_to_array(s, NULL), split_part(s, ',', 2), split_part(s, part, -1), split_part(s, part, n) FROM phrases;
-- encodings
SELECT id, md5(s), sha1(s), sha256(s), md5(bytes), encode(s), decode(bytes), base64(bytes), from_base64(to_base64(bytes)), hex(s), to_hex(bytes), unhex(hex(s)), from_hex(id::VARCHAR) FROM phrases;
