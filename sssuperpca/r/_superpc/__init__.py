"""Port of superpc. A data list is a dict of `x`, `y` and `censoring_status`."""
