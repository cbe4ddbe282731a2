"""What users get back: leading terms as formulas, the limit law, and the text that shows them."""
