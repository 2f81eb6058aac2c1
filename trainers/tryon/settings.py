"""Settings for training the try-on cascade. params.yaml says what each does."""

from viewbench.core.settings import Fraction
from viewbench.trainers.fit_settings import FitSettings


class TryOnTraining(FitSettings):
    condition_dropout: Fraction = 0.1
    mirror: bool = False
    swap_colours: bool = False
