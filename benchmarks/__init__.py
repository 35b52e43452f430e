"""Each module times one feature beside its peer: `python -m benchmarks.NAME [--quick]`."""
