from .core.errors import InputError as InputError
from .core.errors import NotComputable as NotComputable
from .core.errors import RmtsymError as RmtsymError
from .core.latex import latex as latex
from .core.steps import Step as Step
from .core.text import Prose as Prose
from .verify.derivation import Derivation as Derivation
from .verify.targets import data_folder as data_folder
