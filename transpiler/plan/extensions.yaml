# DuckDB 2.0's functions and types. Written by `make generate` from the function table.
urn: extension:duckbq:duckdb
types:
- {name: named_struct}
- {name: named_type}
scalar_functions:
- name: not_equal
  impls:
  - &id001
    args:
    - {value: any}
    variadic: {min: 0, parameterConsistency: INCONSISTENT}
    return: any
- name: '!~~'
  impls:
  - *id001
- name: '!~~*'
  impls:
  - *id001
- name: modulus
  impls:
  - *id001
- name: '&'
  impls:
  - *id001
- name: multiply
  impls:
  - *id001
- name: '**'
  impls:
  - *id001
- name: add
  impls:
  - *id001
- name: subtract
  impls:
  - *id001
- name: divide
  impls:
  - *id001
- name: //
  impls:
  - *id001
- name: lt
  impls:
  - *id001
- name: '<<'
  impls:
  - *id001
- name: lte
  impls:
  - *id001
- name: <@
  impls:
  - *id001
- name: equal
  impls:
  - *id001
- name: gt
  impls:
  - *id001
- name: gte
  impls:
  - *id001
- name: '>>'
  impls:
  - *id001
- name: is_distinct_from
  impls:
  - *id001
- name: is_not_distinct_from
  impls:
  - *id001
- name: abs
  impls:
  - *id001
- name: acos
  impls:
  - *id001
- name: acosh
  impls:
  - *id001
- name: age
  impls:
  - *id001
- name: and
  impls:
  - *id001
- name: array_length
  impls:
  - *id001
- name: array_slice
  impls:
  - *id001
- name: ascii
  impls:
  - *id001
- name: asin
  impls:
  - *id001
- name: asinh
  impls:
  - *id001
- name: atan
  impls:
  - *id001
- name: atan2
  impls:
  - *id001
- name: atanh
  impls:
  - *id001
- name: bar
  impls:
  - *id001
- name: bin
  impls:
  - *id001
- name: bit_count
  impls:
  - *id001
- name: bit_length
  impls:
  - *id001
- name: case
  impls:
  - *id001
- name: cast
  impls:
  - *id001
- name: cbrt
  impls:
  - *id001
- name: ceil
  impls:
  - *id001
- name: century
  impls:
  - *id001
- name: chr
  impls:
  - *id001
- name: coalesce
  impls:
  - *id001
- name: concat
  impls:
  - *id001
- name: concat_ws
  impls:
  - *id001
- name: contains
  impls:
  - *id001
- name: cos
  impls:
  - *id001
- name: cosh
  impls:
  - *id001
- name: cot
  impls:
  - *id001
- name: date_diff
  impls:
  - *id001
- name: date_part
  impls:
  - *id001
- name: date_sub
  impls:
  - *id001
- name: date_trunc
  impls:
  - *id001
- name: day
  impls:
  - *id001
- name: dayname
  impls:
  - *id001
- name: dayofweek
  impls:
  - *id001
- name: dayofyear
  impls:
  - *id001
- name: decade
  impls:
  - *id001
- name: decode
  impls:
  - *id001
- name: degrees
  impls:
  - *id001
- name: encode
  impls:
  - *id001
- name: ends_with
  impls:
  - *id001
- name: epoch
  impls:
  - *id001
- name: epoch_ms
  impls:
  - *id001
- name: epoch_ns
  impls:
  - *id001
- name: epoch_us
  impls:
  - *id001
- name: era
  impls:
  - *id001
- name: error
  impls:
  - *id001
- name: even
  impls:
  - *id001
- name: exp
  impls:
  - *id001
- name: factorial
  impls:
  - *id001
- name: floor
  impls:
  - *id001
- name: fmod
  impls:
  - *id001
- name: format
  impls:
  - *id001
- name: from_base64
  impls:
  - *id001
- name: from_json
  impls:
  - *id001
- name: gcd
  impls:
  - *id001
- name: generate_series
  impls:
  - *id001
- name: greatest
  impls:
  - *id001
- name: hamming
  impls:
  - *id001
- name: hex
  impls:
  - *id001
- name: hour
  impls:
  - *id001
- name: ilike_escape
  impls:
  - *id001
- name: in
  impls:
  - *id001
- name: in_list
  impls:
  - *id001
- name: is_not_null
  impls:
  - *id001
- name: is_null
  impls:
  - *id001
- name: isfinite
  impls:
  - *id001
- name: isinf
  impls:
  - *id001
- name: isnan
  impls:
  - *id001
- name: isodow
  impls:
  - *id001
- name: isoyear
  impls:
  - *id001
- name: json_array
  impls:
  - *id001
- name: json_array_length
  impls:
  - *id001
- name: json_exists
  impls:
  - *id001
- name: json_extract
  impls:
  - *id001
- name: json_extract_string
  impls:
  - *id001
- name: json_keys
  impls:
  - *id001
- name: json_object
  impls:
  - *id001
- name: json_type
  impls:
  - *id001
- name: json_valid
  impls:
  - *id001
- name: json_value
  impls:
  - *id001
- name: julian
  impls:
  - *id001
- name: last_day
  impls:
  - *id001
- name: lcm
  impls:
  - *id001
- name: least
  impls:
  - *id001
- name: left
  impls:
  - *id001
- name: length
  impls:
  - *id001
- name: levenshtein
  impls:
  - *id001
- name: like_escape
  impls:
  - *id001
- name: list_aggregate
  impls:
  - *id001
- name: list_concat
  impls:
  - *id001
- name: list_contains
  impls:
  - *id001
- name: list_cosine_distance
  impls:
  - *id001
- name: list_cosine_similarity
  impls:
  - *id001
- name: list_distance
  impls:
  - *id001
- name: list_distinct
  impls:
  - *id001
- name: list_extract
  impls:
  - *id001
- name: list_filter
  impls:
  - *id001
- name: list_grade_up
  impls:
  - *id001
- name: list_has_all
  impls:
  - *id001
- name: list_has_any
  impls:
  - *id001
- name: list_inner_product
  impls:
  - *id001
- name: list_intersect
  impls:
  - *id001
- name: list_negative_inner_product
  impls:
  - *id001
- name: list_position
  impls:
  - *id001
- name: list_resize
  impls:
  - *id001
- name: list_reverse_sort
  impls:
  - *id001
- name: list_select
  impls:
  - *id001
- name: list_sort
  impls:
  - *id001
- name: list_transform
  impls:
  - *id001
- name: list_unique
  impls:
  - *id001
- name: list_value
  impls:
  - *id001
- name: list_where
  impls:
  - *id001
- name: list_zip
  impls:
  - *id001
- name: ln
  impls:
  - *id001
- name: log
  impls:
  - *id001
- name: log2
  impls:
  - *id001
- name: lower
  impls:
  - *id001
- name: lpad
  impls:
  - *id001
- name: ltrim
  impls:
  - *id001
- name: make_date
  impls:
  - *id001
- name: make_time
  impls:
  - *id001
- name: make_timestamp
  impls:
  - *id001
- name: make_timestamp_ms
  impls:
  - *id001
- name: make_timestamptz
  impls:
  - *id001
- name: md5
  impls:
  - *id001
- name: microsecond
  impls:
  - *id001
- name: millennium
  impls:
  - *id001
- name: millisecond
  impls:
  - *id001
- name: minute
  impls:
  - *id001
- name: month
  impls:
  - *id001
- name: monthname
  impls:
  - *id001
- name: nanosecond
  impls:
  - *id001
- name: nfc_normalize
  impls:
  - *id001
- name: normalized_interval
  impls:
  - *id001
- name: not
  impls:
  - *id001
- name: not_ilike_escape
  impls:
  - *id001
- name: not_like_escape
  impls:
  - *id001
- name: octet_length
  impls:
  - *id001
- name: or
  impls:
  - *id001
- name: overlay
  impls:
  - *id001
- name: pow
  impls:
  - *id001
- name: printf
  impls:
  - *id001
- name: quarter
  impls:
  - *id001
- name: radians
  impls:
  - *id001
- name: range
  impls:
  - *id001
- name: regexp_escape
  impls:
  - *id001
- name: regexp_extract
  impls:
  - *id001
- name: regexp_extract_all
  impls:
  - *id001
- name: regexp_full_match
  impls:
  - *id001
- name: regexp_matches
  impls:
  - *id001
- name: regexp_replace
  impls:
  - *id001
- name: repeat
  impls:
  - *id001
- name: replace
  impls:
  - *id001
- name: reverse
  impls:
  - *id001
- name: rezoned_microseconds
  impls:
  - *id001
- name: right
  impls:
  - *id001
- name: round
  impls:
  - *id001
- name: round_even
  impls:
  - *id001
- name: row
  impls:
  - *id001
- name: rpad
  impls:
  - *id001
- name: rtrim
  impls:
  - *id001
- name: second
  impls:
  - *id001
- name: sha1
  impls:
  - *id001
- name: sha256
  impls:
  - *id001
- name: sign
  impls:
  - *id001
- name: sin
  impls:
  - *id001
- name: sinh
  impls:
  - *id001
- name: sqrt
  impls:
  - *id001
- name: starts_with
  impls:
  - *id001
- name: strftime
  impls:
  - *id001
- name: string_split
  impls:
  - *id001
- name: string_split_regex
  impls:
  - *id001
- name: strip_accents
  impls:
  - *id001
- name: strlen
  impls:
  - *id001
- name: strpos
  impls:
  - *id001
- name: strptime
  impls:
  - *id001
- name: struct_concat
  impls:
  - *id001
- name: struct_extract
  impls:
  - *id001
- name: struct_extract_at
  impls:
  - *id001
- name: struct_insert
  impls:
  - *id001
- name: struct_pack
  impls:
  - *id001
- name: substring
  impls:
  - *id001
- name: tan
  impls:
  - *id001
- name: tanh
  impls:
  - *id001
- name: time_bucket
  impls:
  - *id001
- name: timezone
  impls:
  - *id001
- name: timezone_hour
  impls:
  - *id001
- name: timezone_minute
  impls:
  - *id001
- name: to_base
  impls:
  - *id001
- name: to_base64
  impls:
  - *id001
- name: to_centuries
  impls:
  - *id001
- name: to_days
  impls:
  - *id001
- name: to_decades
  impls:
  - *id001
- name: to_hours
  impls:
  - *id001
- name: to_json
  impls:
  - *id001
- name: to_microseconds
  impls:
  - *id001
- name: to_millennia
  impls:
  - *id001
- name: to_milliseconds
  impls:
  - *id001
- name: to_minutes
  impls:
  - *id001
- name: to_months
  impls:
  - *id001
- name: to_quarters
  impls:
  - *id001
- name: to_seconds
  impls:
  - *id001
- name: to_timestamp
  impls:
  - *id001
- name: to_weeks
  impls:
  - *id001
- name: to_years
  impls:
  - *id001
- name: translate
  impls:
  - *id001
- name: trim
  impls:
  - *id001
- name: trunc
  impls:
  - *id001
- name: try_cast
  impls:
  - *id001
- name: try_strptime
  impls:
  - *id001
- name: unhex
  impls:
  - *id001
- name: unicode
  impls:
  - *id001
- name: unpivot_list
  impls:
  - *id001
- name: upper
  impls:
  - *id001
- name: url_decode
  impls:
  - *id001
- name: url_encode
  impls:
  - *id001
- name: week
  impls:
  - *id001
- name: xor
  impls:
  - *id001
- name: year
  impls:
  - *id001
- name: yearweek
  impls:
  - *id001
- name: '|'
  impls:
  - *id001
- name: '||'
  impls:
  - *id001
- name: '~'
  impls:
  - *id001
- name: ~~
  impls:
  - *id001
- name: ~~*
  impls:
  - *id001
- name: ~~~
  impls:
  - *id001
- name: negate
  impls:
  - *id001
aggregate_functions:
- name: any_value
  impls:
  - *id001
- name: arg_max
  impls:
  - *id001
- name: arg_max_null
  impls:
  - *id001
- name: arg_max_nulls_last
  impls:
  - *id001
- name: arg_min
  impls:
  - *id001
- name: arg_min_null
  impls:
  - *id001
- name: arg_min_nulls_last
  impls:
  - *id001
- name: avg
  impls:
  - *id001
- name: bit_and
  impls:
  - *id001
- name: bit_or
  impls:
  - *id001
- name: bit_xor
  impls:
  - *id001
- name: bool_and
  impls:
  - *id001
- name: bool_or
  impls:
  - *id001
- name: corr
  impls:
  - *id001
- name: count
  impls:
  - *id001
- name: covar_pop
  impls:
  - *id001
- name: covar_samp
  impls:
  - *id001
- name: entropy
  impls:
  - *id001
- name: favg
  impls:
  - *id001
- name: first
  impls:
  - *id001
- name: fsum
  impls:
  - *id001
- name: kurtosis
  impls:
  - *id001
- name: kurtosis_pop
  impls:
  - *id001
- name: last
  impls:
  - *id001
- name: list
  impls:
  - *id001
- name: mad
  impls:
  - *id001
- name: max
  impls:
  - *id001
- name: median
  impls:
  - *id001
- name: min
  impls:
  - *id001
- name: mode
  impls:
  - *id001
- name: product
  impls:
  - *id001
- name: quantile_cont
  impls:
  - *id001
- name: quantile_disc
  impls:
  - *id001
- name: regr_avgx
  impls:
  - *id001
- name: regr_avgy
  impls:
  - *id001
- name: regr_count
  impls:
  - *id001
- name: regr_intercept
  impls:
  - *id001
- name: regr_r2
  impls:
  - *id001
- name: regr_slope
  impls:
  - *id001
- name: regr_sxx
  impls:
  - *id001
- name: regr_sxy
  impls:
  - *id001
- name: regr_syy
  impls:
  - *id001
- name: sem
  impls:
  - *id001
- name: skewness
  impls:
  - *id001
- name: stddev_pop
  impls:
  - *id001
- name: stddev_samp
  impls:
  - *id001
- name: string_agg
  impls:
  - *id001
- name: sum
  impls:
  - *id001
- name: var_pop
  impls:
  - *id001
- name: var_samp
  impls:
  - *id001
- name: grouping
  impls:
  - *id001
window_functions:
- name: cume_dist
  impls:
  - *id001
- name: dense_rank
  impls:
  - *id001
- name: fill
  impls:
  - *id001
- name: first_value
  impls:
  - *id001
- name: lag
  impls:
  - *id001
- name: last_value
  impls:
  - *id001
- name: lead
  impls:
  - *id001
- name: nth_value
  impls:
  - *id001
- name: ntile
  impls:
  - *id001
- name: percent_rank
  impls:
  - *id001
- name: rank
  impls:
  - *id001
- name: row_number
  impls:
  - *id001
