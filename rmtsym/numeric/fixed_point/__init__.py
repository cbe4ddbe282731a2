"""Newton's method, paths and folds for a batch of equations x = F(x, z), in any number type. It knows no model."""
