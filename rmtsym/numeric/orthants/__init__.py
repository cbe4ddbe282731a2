"""The chance that each entry of a Gaussian vector is its largest: a row of a confusion matrix."""
