"""Phase transitions: separability, exact recovery, and the Bayes error with its threshold."""
