"""Timings against reference implementations, and accuracy studies. Run with benchmarks/run."""
