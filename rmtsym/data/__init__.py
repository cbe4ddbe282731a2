"""Users' data: the file reader, clustering and diagnosis.

The clustering fits x_i = mu_a + sqrt(tau_i) C^(1/2) w_i:

1. The distances from the spatial median estimate the textures tau_i. The scatter matrix has weights 1/tau_i, so no
   matrix is inverted.
2. A point turns each eigenvector towards itself, by a factor that the spectrum gives. That factor is divided out.
3. EM fits a mixture on the leading eigenvectors, in which a point's variance is proportional to alpha + tau_i. The
   likelihood chooses alpha: near 0 for impulsive noise, and large for Gaussian and most real data.
4. If the spectrum shows that C is not a multiple of the identity, k-means on all the columns adds the axes that the
   bulk hid, and the mixture gets a free scatter. If the columns' scales differ widely, a fit with a unit for each
   column competes, and is used only if its evidence is clearly greater.
5. The test for classes is a likelihood ratio against one elliptical law with any scatter and any law of the radius. An
   eigenvalue past the edge would be no such test, since correlated noise gives those too.
6. The test of fit draws each label from its posterior, for up to 800 rows, and takes the directions of the residuals in
   all the columns. Two U-statistics, each at level 0.001, test that the clusters have one shape of scatter and are
   symmetric.
"""
