"""The second order of scalars and spikes that hold a variance profile, a graph or a mask."""
