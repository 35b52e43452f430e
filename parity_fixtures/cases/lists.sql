-- subscripts
SELECT day, symbol, tags[1], tags[-1], tags[0], tags[9], tags[-9], tags[volume // 100 - 3], list_extract(tags, 2), len(tags), array_length(tags), array_length(tags, 1) FROM days;

-- slices
SELECT id, l[2:3], l[:2], l[2:], l[-2:], l[0:1], l[3:1], l[n:3], l[1:n], l[-9:9], list_slice(l, 1, -2), list_reverse(l), array_reverse(l), array_pop_back(l), array_pop_front(l) FROM (SELECT id, n, CASE WHEN id <> 2 THEN [id, n, 3, NULL] END AS l FROM numbers);

-- searching
SELECT id, list_contains(l, x), contains(l, 1), 2.5 IN l, list_position(l, x), list_position(l, NULL), list_has_any(l, [x, 7]), list_has_all(l, [x, NULL]), l @> [d], [x] <@ l, l && [NULL] FROM (SELECT *, CASE WHEN id <> 2 THEN [d, 'nan'::DOUBLE, NULL, 1] END AS l FROM numbers);

-- joining
SELECT id, l || [n], list_concat(l, [n], l), list_append(l, n), array_append(l, 1), list_prepend(n, l), array_prepend(1, l), array_push_back(l, 2), array_push_front(l, 2) FROM (SELECT *, CASE WHEN id <> 2 THEN [id, n] END AS l FROM numbers);

-- lambdas
SELECT id, list_transform(l, lambda v: v * n), list_transform(l, lambda v, i: v + i), list_filter(l, lambda v: v > 1), [v + 1 FOR v IN l IF v < id], list_transform(l, lambda v: len(list_filter(l, lambda w: w < v + n))) FROM (SELECT *, CASE WHEN id <> 2 THEN [id, n, 3] END AS l FROM numbers);

-- sorting
SELECT id, list_sort(l), list_sort(l, 'DESC'), list_sort(l, 'ASC', 'NULLS FIRST'), list_reverse_sort(l), list_unique(l) FROM (SELECT *, CASE WHEN id <> 2 THEN [x, 1, NULL, d] END AS l FROM numbers);

-- aggregating
SELECT id, list_sum(l), list_avg(l), list_min(l), list_max(l), list_count(l), list_first(l), list_last(l), list_any_value(l), list_product(l), list_median(l), list_stddev_samp(l), list_stddev_pop(l), list_var_samp(l), list_var_pop(l), list_sum([n, id]), list_bool_and([flag, n > 0]), list_bool_or([flag]), list_aggregate(l, 'max') FROM (SELECT *, CASE id WHEN 2 THEN NULL WHEN 3 THEN [] ELSE [x, 1, NULL, d] END AS l FROM numbers);

-- as-text
SELECT day, symbol, array_to_string(tags, '+'), array_to_string_comma_default(tags), list_string_agg(tags), list_aggr(tags, 'string_agg', '-') FROM days;

-- series
SELECT id, range(n % 5), range(1, n % 5), generate_series(n % 5, 0, -2), generate_series(n % 4), range(9, id, -3) FROM numbers;

-- casts
SELECT id, [n, id]::DOUBLE[], [n]::BIGINT[], TRY_CAST([big] AS TINYINT[]), {'a': n, 'b': d}::STRUCT(b DOUBLE, a BIGINT, c VARCHAR), (n, x)::STRUCT(p BIGINT, q DOUBLE) FROM numbers;

-- structs
SELECT day, symbol, book, book.bid, book['depth'], book IS NULL, {'o': open, 'odd name': tags, 'b': book}, (open, close), (open, volume)[2], struct_extract((open, volume), 1), struct_extract_at(book, 2), [book, NULL], unnest(book) FROM days;

-- nulls-survive-the-journey
SELECT NULL::INTEGER[], []::VARCHAR[], [1, NULL], {'l': NULL::INTEGER[], 'm': [NULL]}, [{'l': [1, NULL]}, NULL], NULL, [INTERVAL 1 DAY], INTERVAL '-1 month 2 days -3.5 seconds';

-- subscripts-as-rows
SELECT day, symbol, generate_subscripts(tags, 1), unnest(tags) FROM days;

-- struct-grown
SELECT day, symbol, struct_insert(book, mid := open, tags := tags) FROM days;

-- field-named-like-a-column
SELECT day, symbol, list_transform([{'open': close}], lambda bar: bar.open - open) FROM days;

-- null-is-not-in-an-empty-list
SELECT day, symbol, list_contains(tags, NULL), list_contains(tags, nullif(symbol, 'ES')), list_has_all(tags, [nullif(symbol, 'ES')]) FROM days;

-- gathered-in-any-order
SELECT symbol, list_sort(list(qty)), list_reverse_sort(list(DISTINCT side)), len(list(qty)), list_sum(list(qty)), 'B' IN list(side), list_sort(list_distinct(list(qty))) FROM fills GROUP BY symbol;

-- as-sets
SELECT id, list_sort(list_distinct(l)), len(list_distinct(l)), list_sort(list_intersect(l, [1, NULL, x])), len(list_intersect([x], l)), list_mode(l) FROM (SELECT id, x, CASE WHEN id <> 2 THEN [x, n, 1, x] END AS l FROM numbers);

-- zipped
SELECT day, symbol, list_zip(tags, [volume]), list_zip(tags), list_select(tags, [2, 1, 0, -1, 9]) FROM days;

-- vectors
SELECT id, list_dot_product(a, b), list_distance(a, b), list_cosine_similarity(a, b), a <=> b, a <-> b FROM (SELECT id, [coalesce(x, 0), coalesce(n, 0)][:id % 3] AS a, [coalesce(d, 0), 0.5][:id % 3] AS b FROM numbers);

-- statistics-of-a-list
SELECT id, list_mad(l), list_entropy(l), list_sem(l), list_skewness(l), list_kurtosis(l), list_kurtosis_pop(l), list_bit_and(l), list_bit_or(l), list_bit_xor(l) FROM (SELECT id, CASE WHEN id <> 2 THEN [n, id, 1, 9, 4][:id % 6] END AS l FROM numbers);

-- resizing-and-masking
SELECT id, list_resize(l, abs(n) % 5), list_resize(l, 3, n), list_resize(l, 0), list_where(l, [true, false, id > 5, true]), list_where(l, CASE WHEN id > 3 THEN [flag IS TRUE] END), list_negative_dot_product([d::DOUBLE, 2], [1.5::DOUBLE, id]) FROM (SELECT *, CASE WHEN id <> 2 THEN [id, n] END AS l FROM numbers) WHERE d IS NOT NULL OR id < 0;

-- resizing-to-null
SELECT id, list_resize([id], abs(n) % 3, 7), list_resize([id], abs(n) % 3, n) FROM numbers;

-- grading
SELECT id, list_grade_up(l), list_grade_up(l, 'DESC'), list_grade_up(l, 'ASC', 'NULLS FIRST'), list_grade_up(l[1:0]) FROM (SELECT *, CASE WHEN id <> 2 THEN [x, 1, NULL, d, 1] END AS l FROM numbers);

-- lookups-in-a-map-made-in-place
SELECT id, MAP {'ES': 50, 'NQ': 20}[symbol] * id, MAP {'ES': price, 'CL': NULL}[symbol], MAP {'nan'::DOUBLE: 1, 0: 2}[price::DOUBLE / 0], MAP([1, 2], ['one', 'two'])[id], map_extract_value(MAP {'é': 1}, 'é'), switch(symbol, MAP {'ES': 1, 'NQ': -1}, 0), switch(symbol, MAP {'ES': 1}) FROM fills;

-- lists-as-text
SELECT id, [s, part, NULL, 'null', s || ' ']::VARCHAR, [n]::VARCHAR, [n > 1]::VARCHAR, [bytes]::VARCHAR, string_split(s, ',')::VARCHAR, [s][2:]::VARCHAR, [{'s': s}, NULL]::VARCHAR FROM phrases;

-- structs-as-text
SELECT day, symbol, book::VARCHAR, {'it''s': tags, 'a\b': close, 'at': day::TIMESTAMP, 'book': book}::VARCHAR, (day, symbol)::VARCHAR, row(volume)::VARCHAR, struct_concat(book, {'last': close}) FROM days;
