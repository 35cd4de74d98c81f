"""Bagged linear scores and their stacking weights."""
