from .precision import as_ball as as_ball
from .precision import middle as middle
