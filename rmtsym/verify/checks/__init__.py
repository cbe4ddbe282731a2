"""The check_ methods of a derivation: each derives a result, shows it, and claims it against draws."""
