"""Model terms: pairs of variable indices, for main effects and pairwise interactions."""

NO_INTERACTION_INDEX = -1
"""The second index of a main effect."""
