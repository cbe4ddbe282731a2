"""Each model's definition, stated once. Its formulas come from the engines."""
