"""R model formulas and the design matrices built from them."""
