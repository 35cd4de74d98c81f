"""From raw tables to model inputs, and the checks that a table must pass."""
