"""The eigenvalues that a perturbation of finite rank pulls out of the bulk, as formulas and as numbers.

If the matrix is not Hermitian, an eigenspace is built from the poles of bilinear forms in the resolvent and its
adjoint. Unless the structure shows the eigenvalues to be real, the outliers are counted by the argument principle.
"""
