"""Argument handling and printing."""
