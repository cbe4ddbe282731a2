"""The Dyson equation of a variance profile, solved for its vector unknowns."""
