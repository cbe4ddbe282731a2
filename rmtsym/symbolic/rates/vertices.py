"""The vectors at the ends of edges. A vertex is the integer with the digits kind, label and index."""

# Fixed vectors, the open ends of a matrix, and centred Gaussian vectors. The label of a Gaussian one is its class,
# plus UNLABELLED for the second sample of that class.
FIXED, OPEN, NEW, MEAN, FREE, BOUND = range(6)
# A scatter matrix sums over n - 1 independent points of its own, whose label is the sample's plus SCATTER.
SCATTER, UNLABELLED = 2, 4
# Added to the vertices of the second factor while a product is being formed.
SECOND = 1000
MOST_INDICES = 6
# The labels of the free points: those of the enclosing averages.
Scope = tuple[int, ...]


def vertex(kind: int, label: int = 0, index: int = 0) -> int:
    return 100 * kind + 10 * label + index


def kind(v: int) -> int:
    return v % SECOND // 100


def label(v: int) -> int:
    return v % 100 // 10


def class_of(group: int) -> int:
    return 2 - group % 2


def sample_of(group: int) -> int:
    return class_of(group) + UNLABELLED * (group > UNLABELLED)


# mu1 - mu2, the vector of ones, and a translation of both classes.
MU, ONES, SHIFT = (vertex(FIXED, 0, i) for i in range(3))
LEFT, RIGHT = (vertex(OPEN, 0, i) for i in range(2))
