-- column-as-extracted-pattern
/* regexp_extract */ SELECT regexp_extract(s, part) FROM phrases;
-- empty-matches
/* regexp_extract_all */ SELECT regexp_extract_all(s, 'a*|b') FROM phrases;
-- column-as-glob
/* ~~~ */ SELECT s GLOB part FROM phrases;
