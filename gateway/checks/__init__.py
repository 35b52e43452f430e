"""Validators whose rules are DuckDB SQL, sent through the gateway."""
