"""What the limit of a kernel model leaves out at the given p, and whether that changes its answer."""
