"""Random scalars, vectors and matrices as sums of Wick products, each drawn as a graph, and their moments."""
