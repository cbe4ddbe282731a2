from ..spikes.quantities import Spikes as Spikes
from ..spikes.quantities import spikes as spikes
