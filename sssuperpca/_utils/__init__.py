"""Argument validation, array utilities, parallelism, memory limits and atomic writes."""
