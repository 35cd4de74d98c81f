"""Component-wise gradient boosting and its losses."""
