"""Port of stabs: stability selection and its error bounds."""
