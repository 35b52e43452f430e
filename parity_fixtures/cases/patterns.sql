-- like
SELECT id, s LIKE 'a%', s LIKE '%\s%', s LIKE '_tab_line%', s NOT LIKE '%_%', s LIKE part, s NOT LIKE part, s LIKE '', s LIKE 'Z_rich%' FROM phrases;
-- ilike
SELECT id, s ILIKE 'odd%', s ILIKE '%οδοσ i%', s ILIKE '%STRAẞE', s NOT ILIKE 'A%', s ILIKE part FROM phrases;
-- like-escape
SELECT id, s LIKE '100!%!_%' ESCAPE '!', s LIKE '%\\%' ESCAPE '\', s NOT LIKE '%\%' ESCAPE '!', s LIKE '100%%_done' ESCAPE '%', s LIKE 'a%' ESCAPE '',
    s ILIKE 'odd$_%' ESCAPE '$', s NOT ILIKE part ESCAPE '!', s LIKE part ESCAPE '\', not_like_escape(s, '%!%%', '!'), not_ilike_escape(s, part, '!') FROM phrases;
-- glob
SELECT id, s GLOB 'a*', s GLOB 'Z?rich*', s GLOB '[a-c]*[!e]', s GLOB 'a.b\*c', s GLOB '*line*', s GLOB '*[]%]*' FROM phrases;
