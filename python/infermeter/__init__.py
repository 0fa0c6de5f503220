"""What a neural network costs on a device. Each function calls the `infermeter` command."""

from infermeter._command import BadInputError, InfermeterError
from infermeter._functions import (
    choose,
    compare,
    history,
    layers,
    learn,
    predict,
    results,
    run,
    selftest,
    sweep,
)
from infermeter._predictor import Predictor
from infermeter._session import Session
from infermeter.predictions import Learned, Prediction
from infermeter.records import Choice, History, Record, Results

__all__ = [
    "BadInputError",
    "Choice",
    "History",
    "InfermeterError",
    "Learned",
    "Prediction",
    "Predictor",
    "Record",
    "Results",
    "Session",
    "choose",
    "compare",
    "history",
    "layers",
    "learn",
    "predict",
    "results",
    "run",
    "selftest",
    "sweep",
]
