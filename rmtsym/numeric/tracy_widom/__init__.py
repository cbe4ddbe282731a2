"""The Tracy-Widom laws, from the Hastings-McLeod solution of the second Painlevé equation."""
