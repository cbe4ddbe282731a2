"""Limiting spectral laws: their edges, atoms, density, distribution function and Stieltjes transform.

`rs.equivalent` derives the equations of the resolvent, and one of three solvers takes them. The first two need a matrix
that is Hermitian, or a positive matrix times a Hermitian one, at the given values.

1. If the equations can be solved for z, the support is the complement of the image of the real intervals on which that
   inverse map increases. Its slope is concave between the population's eigenvalues, so no edge is missed. Points are
   solved on the real axis itself, and a root is accepted only if it lies above the axis or has a positive slope. A
   continuous law is integrated on a contour below the axis. The distribution function has a closed form in the root.
2. A rational function f of one matrix has the image of that matrix's law. Its density is a sum over the branches of f,
   and is infinite at a critical value.
3. For any other system, each root must pass the stability test that only the true branch passes. The real axis is cut
   into panels until m is a polynomial on each, in a root of the distance next to a singular point. That exposes the
   edges, hard edges and atoms, and the masses must add up to 1. Multiprecision takes over where formulas cancel. Each
   gap is then checked for an interval of support too light to show in m. The distribution function is a weighted sum of
   the phases of the pencil's pivots, so some pivot changes sign across any such interval. Every change of sign is
   narrowed down until it yields an interval, or turns out to be a zero of one pivot at a pole of another. Otherwise the
   law is refused.
"""
