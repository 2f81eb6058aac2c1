"""A field, with how its prior is trained and how it is fitted to a new item. params.yaml says what each does."""

from typing import Self

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from viewbench.models.fields.settings import FieldSettings

AT_TEST_TIME = ("test_steps", "test_rate", "test_penalty")


class Method(FieldSettings):
    steps: PositiveInt = 600
    batch: PositiveInt = 32
    points: PositiveInt = 128
    learning_rate: PositiveFloat = 0.003
    code_rate: PositiveFloat = 0.03
    code_penalty: NonNegativeFloat = 0.001
    inner_steps: PositiveInt = 3
    inner_rate: PositiveFloat = 0.02
    test_steps: NonNegativeInt = 40
    test_rate: PositiveFloat = 0.02
    test_penalty: NonNegativeFloat = 0.1

    def as_trained(self) -> Self:
        """Methods that are equal in this can share one training. A hybrid trains as an encoder does."""
        unused = {name: Method.model_fields[name].default for name in AT_TEST_TIME}
        return self.model_copy(update=unused | ({"finder": "encoder"} if self.finder == "hybrid" else {}))
