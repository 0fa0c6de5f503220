"""Predicts the models of a search loop, one at a time."""

from pathlib import Path

from typing_extensions import Unpack

from infermeter._client import Client
from infermeter._command import BadInputError, InfermeterError
from infermeter._models import Model, arguments_for
from infermeter.options import File, SizeOptions
from infermeter.predictions import Prediction
from infermeter.records import Json


class Predictor(Client):
    """Keeps a predictor's file open in one process. It needs neither the device nor a runtime."""

    def __init__(self, file: File) -> None:
        super().__init__()
        self._file = Path(file).absolute()
        # A loop that skips the models which are refused must not skip them all for a wrong file.
        try:
            self._predictions_of([], {})
        except InfermeterError:
            self.close()
            raise

    def _predictions_of(self, models: list[Model], options: SizeOptions) -> list[Json]:
        with self._turn, arguments_for(models, {"with_": self._file, **options}) as arguments:
            reply = self._ask("predict", arguments)
        if "error" in reply:
            raise (BadInputError if reply.get("is_bad_usage") else InfermeterError)(reply["error"])
        predictions: list[Json] = reply["predictions"]
        return predictions

    def predict(self, model: Model, **options: Unpack[SizeOptions]) -> Prediction:
        """Raises BadInputError for a model that cannot be predicted, and then goes on."""
        predictions = self._predictions_of([model], options)
        if len(predictions) != 1:
            raise BadInputError("this predicts one model at one size: use infermeter.predict")
        return Prediction.from_json(predictions[0])
