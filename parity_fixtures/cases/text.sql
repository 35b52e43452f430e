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
-- bytes-and-digits
SELECT id, bytes[2:n], bytes::VARCHAR, TRY_CAST(s AS BLOB), bytes::VARCHAR::BLOB, hex(n), bin(n), to_base(abs(n) * 999, 36), to_base(abs(n), 2, 3), url_encode(s), url_decode(url_encode(s) || '+%zz') FROM phrases;
-- editing
SELECT id, overlay(s PLACING 'XY' FROM n), overlay(s, part, 2, n), strip_accents(s), levenshtein(s, part), hamming('.' || s, s || '.') FROM phrases;
-- graphemes
SELECT id, reverse(s || '🇨🇭🇺🇸🤦🏼‍♂️' || chr(13) || chr(10)) FROM phrases;
-- joining-lists
SELECT id, array_to_string(string_split(s, ','), '|'), array_to_string([s, part, NULL], ''), concat_ws('-', part, string_split(s, ','), [n, NULL]) FROM phrases;
-- printf
SELECT id, printf('%d|%5d|%-5d|%+05d|%,d|%x|%X|100%%', n, n, n, n, big, big, n), printf('%.2f|%9.1f|%-9f|%+09.2f|%,.2f|%e|%g', x, x, x, x, x, x, x), printf('%2$s %1$.1f', d, flag), printf('unused', n) FROM numbers;
-- format
SELECT id, format('{{{}}}|{:5}|{:*^7}|{:,}|{:x}', n, n, n, big, n), format('{0}|{0:9.2f}|{0:>9}|{0:,.1f}', x), format('{:6}|{:d}', flag, flag) FROM numbers;
-- formatted-text
SELECT id, printf('%s|%6s|%-6.2s', s, part, s), format('{:4}|{:>4.1}', part, s) FROM phrases;
-- constants-only
SELECT length_grapheme('é'), left_grapheme('éa', 1), right_grapheme('éa', 1), substring_grapheme('éa', 2), damerau_levenshtein('ab', 'ba'), jaccard('ab', 'bc'), jaro_similarity('ab', 'ac'),
    jaro_winkler_similarity('ab', 'ac'), bar(1, 0, 2, 4), format_bytes(1500), formatReadableSize(1500), formatReadableDecimalSize(1500),
    parse_dirname('a/b'), parse_dirpath('a/b/c'), parse_filename('a/b.c'), parse_path('a/b'), unbin('101'), from_binary('1');

-- formatting-a-sum
SELECT id, format('{:,}|{}|{:>9}|{:08d}', h, h, h, h), printf('%d|%5d|%-9d|%05d', h, h, h, h) FROM (SELECT id, big::HUGEINT * big * n AS h FROM numbers WHERE id <> 13);

-- bars
SELECT id, bar(x, -4, 3, 7.5), bar(n, 0, 20), bar(d, n, 100, 3), bar(id, 9, 2, 1) FROM numbers;
