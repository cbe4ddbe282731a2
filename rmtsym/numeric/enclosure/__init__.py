"""Proved intervals, in Arb's ball arithmetic. An estimate only says where to look; it is never trusted."""
