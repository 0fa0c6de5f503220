"""What a neural network costs on a device. Each function calls the `infermeter` command."""

from infermeter._command import BadInputError, InfermeterError
from infermeter._functions import compare, history, layers, results, run, selftest, sweep
from infermeter._session import Session
from infermeter.records import History, Record, Results

__all__ = [
    "BadInputError",
    "History",
    "InfermeterError",
    "Record",
    "Results",
    "Session",
    "compare",
    "history",
    "layers",
    "results",
    "run",
    "selftest",
    "sweep",
]
