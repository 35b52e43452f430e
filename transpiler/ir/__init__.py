"""The plan as Python objects: what is written to Substrait and read back from it."""
