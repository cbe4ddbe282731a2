"""The results of the textbook, each stated from its definition in at most 40 lines."""
