"""rs.Derivation: a document, with the checks that write their own steps and claims, and the verdicts on them."""

from . import pictures
from .checks import convex, equivalents, fluctuations, largest, laws, moments, rates, robust, spectra
from .document import Document
from .results import Results
from .settings import Settings


class Derivation(Document):
    """One result, from its definition to its checks. `source` and `section` say which paper it treats, and where.

    The work of a simulator is counted from the random numbers that it draws. If those of this derivation take `cost`
    times as long as plain linear algebra on these numbers would, its claims spend that much less on resolution.
    """

    check_moments = moments.check_moments
    check_law = laws.check_law
    check_rates = rates.check_rates
    check_equivalent = equivalents.check_equivalent
    check_fluctuations = fluctuations.check_fluctuations
    check_spikes = equivalents.check_spikes
    check_spectrum = spectra.check_spectrum
    check_largest_eigenvalue = largest.check_largest_eigenvalue
    check_robust_kernel = robust.check_robust_kernel
    check_convex = convex.check_convex
    curve = pictures.curve
    histogram = pictures.histogram

    def verify(self, *, seed: int = 0, effort: str = "quick", jobs: int = 1) -> Results:
        """The verdict on each claim."""
        from .checker import Checker

        checker = Checker(Settings(seed, effort, jobs))
        return Results(map(checker.check, self.claims))
