"""Real parts on loopback, for the tests and the benchmarks."""
