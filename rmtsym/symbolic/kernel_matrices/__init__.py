"""From the entries of a kernel matrix to a matrix of Gaussian blocks with the same spectrum and spikes."""
