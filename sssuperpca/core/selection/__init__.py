"""Feature selection: stability selection, its error bounds, grouping and filters."""
