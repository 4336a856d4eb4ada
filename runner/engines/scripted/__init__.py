"""A stand-in for the `claude` executable that follows a script, for the demo, tests and benchmarks."""
