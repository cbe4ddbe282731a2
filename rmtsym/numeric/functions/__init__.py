"""Limits of functions of random matrices: Dyson systems, integrated on contours."""
