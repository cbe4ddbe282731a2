"""A convex loss as smooth pieces, and the leave-one-out system that follows from them."""
