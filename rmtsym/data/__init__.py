"""Users' data: the file reader, clustering and diagnosis."""
