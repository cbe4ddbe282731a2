"""The results of the textbook, each in at most 40 lines: `rmtsym list gallery` names them."""
