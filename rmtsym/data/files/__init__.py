"""Users' files: one reader for tables of every format, and one writer."""
