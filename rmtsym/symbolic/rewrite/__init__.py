"""Rewritings before the pencil: each puts a matrix with the same limits in place of one that the engines cannot take."""
