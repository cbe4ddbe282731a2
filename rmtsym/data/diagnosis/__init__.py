"""How far apart two labelled classes are, and what error each method should make on them."""
