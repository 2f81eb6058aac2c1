"""Settings for training the try-on cascade. params.yaml says what each does."""

from pydantic import NonNegativeFloat

from viewbench.core.settings import Fraction
from viewbench.trainers.fit_settings import FitSettings


class TryOnTraining(FitSettings):
    condition_dropout: Fraction = 0.1
    blur: NonNegativeFloat = 0
    mirror: bool = False
    swap_colours: bool = False
