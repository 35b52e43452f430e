"""Functions that cannot give the same answer on two engines, each with the reason."""

from transpiler.registry import refuse

refuse(
    "approx_count_distinct approx_quantile approx_top_k reservoir_quantile",
    "The engines approximate differently.",
    "use the exact form: count(DISTINCT x), quantile_cont or quantile_disc",
)
refuse("hash", "DuckDB's hash is its own.", "use md5 or sha256")
refuse(
    "random setseed uuid uuidv4 uuidv7 gen_random_uuid",
    "The engines draw different random numbers.",
    "for a repeatable draw, sort or filter by md5 of a key",
)
refuse(
    "version current_setting getvariable current_database current_schema current_query nextval currval",
    "It describes a DuckDB session, which BigQuery does not have.",
    "pass the value as a parameter",
)
