"""The eigenvalues that a perturbation of finite rank pulls out of the bulk, as formulas and as numbers."""
