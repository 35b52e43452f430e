-- column-as-extracted-pattern
/* regexp_extract */ SELECT regexp_extract(s, part) FROM phrases;
-- empty-matches
/* regexp_extract_all */ SELECT regexp_extract_all(s, 'a*|b') FROM phrases;
-- column-as-glob
/* ~~~ */ SELECT s GLOB part FROM phrases;
-- group-that-a-match-may-skip
/* regexp_extract_all */ SELECT regexp_extract_all(s, '(x)?a', 1) FROM phrases;
-- column-as-template
/* printf */ SELECT printf(s, n) FROM phrases;
-- hexadecimal-float
/* printf */ SELECT printf('%a', x) FROM numbers;
-- column-as-json-key
/* json_extract */ SELECT doc -> value FROM documents;
-- recursive-json-wildcard
/* json_extract */ SELECT doc -> '$..a' FROM documents;
-- narrow-float-to-text
/* cast */ SELECT f::VARCHAR FROM numbers;
-- list-of-json-cast-to-json
/* cast */ SELECT [value::JSON]::JSON FROM documents;
