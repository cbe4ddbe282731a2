"""``python -m rmtsym``."""

from .cli.main import main

main()
