"""Refusals. Each message names the cause; the command line prints it and exits with status 2."""


class RmtsymError(ValueError):
    """Base of every refusal."""


class InputError(RmtsymError):
    """The input is malformed, inconsistent or past a stated limit."""


class NotComputable(RmtsymError):
    """The input is valid, but the answer does not exist or no engine can reach it."""
