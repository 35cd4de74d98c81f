"""The model file: its schema, validation and migrations, and conversion of fitted estimators."""
