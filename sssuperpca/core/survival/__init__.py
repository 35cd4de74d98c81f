"""Survival targets, risk sets, Kaplan-Meier curves and censoring-weighted metrics."""
