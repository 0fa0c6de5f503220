"""What a neural network costs on a device. Each function calls the `infermeter` command."""

from infermeter._command import BadInputError, InfermeterError
from infermeter._functions import choose, compare, history, layers, results, run, selftest, sweep
from infermeter._session import Session
from infermeter.records import Choice, History, Record, Results

__all__ = [
    "BadInputError",
    "Choice",
    "History",
    "InfermeterError",
    "Record",
    "Results",
    "Session",
    "choose",
    "compare",
    "history",
    "layers",
    "results",
    "run",
    "selftest",
    "sweep",
]
