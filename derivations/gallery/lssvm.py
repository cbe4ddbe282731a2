"""The Gaussian law of the LS-SVM's decision function (section 4.4.3)."""

import numpy as np
import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-lssvm", "The least-squares support vector machine", source=BOOK, section="4.4.3", cost=4)

machine = rs.LeastSquaresSVM()
d.show(machine.reduction)
moments = machine.formulas.signal, machine.formulas.bias, machine.formulas.variances[0]
d.derive("Its leading moments are", *map(rs.equation, sp.symbols("s beta V"), moments))
setting = rs.Prose(
    r"Train on $n_a \asymp p$ points of each law $\mathcal{N}(\mu_a, C_a)$, with labels $\pm 1$, the kernel $f(\|x - "
    r"z\|^2/p)$ and the ridge $n/\gamma$. Let $\mu = \mu_1 - \mu_2$ be bounded, $\tau = \operatorname{tr}(C_1 + "
    r"C_2)/p$, and let $\Delta C = C_1 - C_2$ have a trace $O(\sqrt p)$. The score less $(n_1 - n_2)/n$, over $2 "
    r"\gamma n_1 n_2/n^2$, is Gaussian. On class 1 it has the mean $\beta + s/2$ and the variance $V$, and on class "
    r"2 the mean $\beta - s/2$:"
)
d.proposition(setting, "s", "beta", "V")


def classes(p: int, gap: float) -> rs.Mixture:
    return rs.Mixture.near_identity(p, (p // 4, 3 * p // 4), mean_gap2=gap, trace=p**0.5)


def errors(rng: np.random.Generator, p: int, gap: float) -> np.ndarray:
    training, new = classes(p, gap).training(rng), np.vstack([classes(p, gap).draw(a, p, rng) for a in (1, 2)])
    first, second = np.split(rs.lssvm_scores(training[0], training[1], new, lambda t: np.exp(-t / 2)), 2)
    return np.array([np.mean(first < -1 / 2), np.mean(second > -1 / 2)])


text = rs.Prose(r"Each class's error, for $f = e^{-t/2}$, $n_1 = p/4$, $n_2 = 3p/4$, and gap $= \|\mu\|^2$.")
found = d.limit(
    "errors", text, lambda p, gap: machine.limit(classes(p, gap), "exp(-t/2)").errors, errors, at={"gap": 2}
)
d.curve(found, "gap", np.linspace(0, 10, 21), "error", legend=["class 1", "class 2"], caption=text)
