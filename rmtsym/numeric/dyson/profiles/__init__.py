"""The Dyson equation of a variance profile, solved for its vector unknowns.

Each pair of noises in the pencil becomes a diagonal matrix, and equal rows of the profile share one unknown. Newton's
method runs with GMRES, so the Jacobian is never written out. The stability test of a root is that one linear system has
a positive solution. Edges, atoms and spikes come from the general searches of `spectra` and `spikes`.
"""
