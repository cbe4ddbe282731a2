"""Rates: how far apart two Gaussian classes must be for a statistic to tell them apart.

walkthrough.md, in this folder, follows one score through the packages. Each imports only those above it:

- `scalars`: polynomials in traces, bilinear forms and sizes, with their orders in p;
- `wick`: sums of Wick products with such coefficients, their products and their moments;
- `lowering`: from a SymPy expression to such a sum. `problems` then says what its signal and noise are;
- `orders`: the orders of signal, noise and bias, and the minimal rates;
- `results`: formulas, limit laws and text. `interface` holds the public functions.

Throughout, mu = mu1 - mu2, dC = C1 - C2 and C = (C1 + C2)/2, and these words are used:

- A *point* of the *region* gives the exponents of p in |mu|, |tr dC| and tr dC^2.
- The *grid* cuts the region, at a few exponents of |mu|, into *pieces* on which every order is linear.
- The *sizes* are p and the sample sizes.
- A *word* is a product of matrices, its *letters*.
- An *atom* is a scalar taken as an indeterminate, such as n1 or tr(C1 C2).
- An *order* is a product of powers of p and of those distances. It is *tight* if it is a lower bound too.
- The *limit* of a scalar has C for C1 and C2, and no terms of lower order.
- A *graph* is a Wick product of bilinear forms in centred Gaussian vectors, and a *chaos* a sum of graphs.
  Without its matrices a graph is a *shape*. A vector that is averaged over a sample is an *index*.
- An *outcome* is a random variable whose variance is noise: for a classifier, the score in one class.
- A random matrix *stands in* as fixed where its moments are not known. Only the order of its fluctuation is then used.
"""
