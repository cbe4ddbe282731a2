"""The orders in p of signal, noise and bias at any point of the region, and the minimal rates."""
