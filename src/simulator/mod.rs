//! A vCenter for the demo, the tests and the benchmark.
