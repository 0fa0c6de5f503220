"""The JSON of `predict` as typed objects. docs/reference/predict.md defines the fields."""

from dataclasses import dataclass

from typing_extensions import Self

from infermeter.records import Json, Tensor, typed


@dataclass(frozen=True)
class PredictedModel:
    name: str
    architecture: str | None


@dataclass(frozen=True)
class PredictedLayer:
    op: str
    nodes: list[str]
    ms: float


@dataclass(frozen=True, repr=False)
class Prediction:
    """It is no Record, since nothing was measured."""

    model: PredictedModel
    inputs: list[Tensor]
    ms: float
    low_ms: float
    high_ms: float
    unknown_ops: list[str]
    unknown_sizes: list[str]
    layers: list[PredictedLayer]

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        # A search space has millions of layers, for which `typed` is slow.
        prediction: Self = typed(cls, fields | {"layers": None})
        prediction.layers.extend(PredictedLayer(**layer) for layer in fields["layers"])
        return prediction

    def __repr__(self) -> str:
        figures = f"{self.ms:.3g} ms ({self.low_ms:.3g} to {self.high_ms:.3g})"
        return f"<Prediction {self.model.name}: {figures}>"


@dataclass(frozen=True)
class HeldOut:
    networks: int
    mean_error: float
    median_error: float
    within_10_percent: float
    tau: float | None
    mean_error_of_macs: float
    tau_of_macs: float | None


@dataclass(frozen=True)
class Learned:
    """What a predictor is for, and how well it did on the networks that were held out."""

    settings: dict[str, str]
    learned_at: str
    held_out: HeldOut
    calm_share: float
