"""The second order: the bias and the covariance of traces, forms and log dets, from their pencils.

Each statistic is the log det of a linear pencil, or its derivative in a source term. The Wick pairs between two pencils
form ladder diagrams with a small matrix M, and N is the same with one pencil transposed. The covariance is -log det(I -
M) - log det(I - N), and the bias comes from the symmetric and antisymmetric parts of N. The kurtosis adds products of
the diagonals of the pencils' inverses. A spike and an overlap are contour integrals of a bilinear form of the resolvent
around the spike.
"""
