"""LS-SVM and graph-based semi-supervised learning: from the algorithm to a score whose rates can be derived."""
