"""The extreme learning machine: ridge regression on a layer of random features."""
