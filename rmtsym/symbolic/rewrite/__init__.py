"""Masks, random graphs and diagonal parts, rewritten as matrices with the same limits that the engines can take.

A function of the entries is rewritten by Gaussian equivalence:

1. The argument is multiplied out into Gaussian noise, a bias, and small terms of finite rank, such as the means of a
   mixture.
2. With entries of order 1, f(M) becomes alpha_0 11' + alpha_1 M + alpha_r G, where G is new noise. Functions of one
   argument, or of its multiples and its transpose, share their noises by Cholesky's factor. A new point brings noise
   that is averaged over with it.
3. The variance of a row differs from the mean one by a share eta of order p^(-1/2), which moves its mean by alpha_2
   eta/sqrt(2); and likewise for a column. These terms make spikes of their own.
4. If the rows differ in variance or in bias, each has its own coefficients. If they are correlated, the noise has the
   covariance that Mehler's formula gives. The same holds for the columns. Where a scalar holds only F'F, the mean is
   absorbed into that covariance.
5. With entries that tend to 0, the kernel is its Taylor series in the inner product and the two norms, except on the
   diagonal. The inner products make the bulk, and the norms make terms of finite rank. A product by entries of two Gram
   matrices is expanded in the same way.
6. alpha_0 11' is far larger than the bulk. Woodbury's identity takes it out of each trace and form exactly, and the
   forms that vanish by a change of sign are left out. One trial with random numbers gives the order of that error.
7. At the given values, each term that was left out is compared with what is kept.
"""
