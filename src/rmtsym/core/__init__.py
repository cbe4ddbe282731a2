"""Expression nodes, laws, weights, the text parser, steps and printing."""
