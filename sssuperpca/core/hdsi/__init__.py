"""High-dimensional selection with interactions."""
