"""The extreme learning machine: ridge regression on a layer of random features.

- Kernel: Price's theorem: sigma is differentiated until its Gaussian integral is elementary, and integrated back. Or
  else Mehler's series in the Hermite coefficients, with a bound on its rest, and a double integral for nearly parallel
  points.
- Mean and variance of the output: `rs.equivalent`. The machine is kernel ridge regression with a larger ridge lambda,
  and noise.
- Its Gaussian law: Stein's equation and Poincaré's inequality, with the orders of two derivatives from `rs.expand`.
- Rates: in the kernel's features the output is Fisher's rule with a ridge. Two-sided bounds, at every lambda, tie
  signal over noise to n D^2, where D is the distance between the classes' mean features. Without an intercept, D all
  but ignores the direction of the overall mean feature. The rate engine finds the order of D, from Mehler's series.
- Error on a mixture: the kernel matrix is a Gram matrix, a multiple of I and terms of finite rank, with a remainder
  whose norm vanishes. `rs.equivalent` takes the ridge regression that is left.
- Its next term: the same equivalents, with each class's own law of the norm, a finite number of features of degree 2
  and 3, and no intercept unless there is one.
"""
