"""Tunes a Relax module's kernels with MetaSchedule for a length of time, for tvm_compile.py.

MetaSchedule's own loop counts trials, and starts a process for each few. This one watches the
clock, builds in its own process, and goes on from what its database has.
"""

import fcntl
import math
import sys
import tempfile
import time
import types
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import tvm
import xgboost  # noqa: F401  (The cost model would import it only after some trials.)
from tvm import relax
from tvm.s_tir import meta_schedule
from tvm.s_tir.meta_schedule.cost_model.xgb_model import XGBConfig

Export = Callable[[Any, str], None]
Progress = Callable[[float, str], None]

FIRST_TRIALS = 2
TRIALS_PER_ROUND = 8
# MetaSchedule's defaults spend more time on choosing trials than on making them.
SEARCH = {"population_size": 48, "init_min_unmeasured": 16, "genetic_num_iters": 2}
TRIALS_BEFORE_COST_MODEL = 32
FAILED_SECONDS = 1e9
MOST_FAILURES_AT_FIRST = 6


@dataclass(frozen=True)
class Settings:
    seconds: float
    threads: int
    cores: list[int]
    device: str
    server: dict[str, Any] | None
    folder: str


class Bench:
    """Builds a trial's kernel and times it, here or on a server."""

    def __init__(self, target: Any, settings: Settings, export: Export) -> None:
        self._target, self._settings, self._export = target, settings, export

    def connect(self) -> Any:
        if not (server := self._settings.server):
            return None
        lease_s = 300
        if not server["key"]:
            return tvm.rpc.connect(server["host"], server["port"], session_timeout=lease_s)
        tracker = tvm.rpc.connect_tracker(server["host"], server["port"])
        return tracker.request(server["key"], session_timeout=lease_s)

    def seconds_of(self, candidate: Any, session: Any) -> float:
        built = tvm.tirx.build(candidate.sch.mod, self._target)
        device = tvm.device(self._settings.device)
        if session:
            with tempfile.TemporaryDirectory() as folder:
                file = Path(folder, f"{Path(folder).name}.so")
                self._export(built, str(file))
                if not file.read_bytes().startswith(b"\x7fELF"):
                    file = file.rename(file.with_suffix(".tar"))
                session.upload(str(file))
            built = session.load_module(file.name)
            device = session.device(device.dlpack_device_type(), device.index)
        # Ones are valid as divisors, and zeros as indices.
        operands = [
            tvm.runtime.tensor(
                np.full(list(map(int, each.shape)), "float" in str(each.dtype), str(each.dtype)),
                device,
            )
            for each in candidate.args_info
        ]
        timer = built.time_evaluator(built.entry_name, device, number=1, repeat=3, min_repeat_ms=4)
        return float(timer(*operands).min)


class Kernel:
    """One fused function, with the search for its schedule."""

    def __init__(self, task: Any, database: Any, cost_model: Any) -> None:
        self._database, self._cost_model, self._uses = database, cost_model, int(task.weight)
        self._context = meta_schedule.TuneContext(
            task.dispatched[0],
            target=task.target,
            space_generator="post-order-apply",
            search_strategy=meta_schedule.search_strategy.EvolutionarySearch(**SEARCH),
            task_name=task.task_name,
            num_threads="logical",
        )
        self._workload = database.commit_workload(self._context.mod)
        earlier = database.get_top_k(self._workload, 1_000_000)
        self.trials = len(earlier)
        self.best_s = min((float(each.run_secs[0]) for each in earlier), default=math.inf)
        self.is_exhausted = False
        self.last_error = ""
        self._is_searching = False
        if earlier:
            results = [meta_schedule.runner.RunnerResult(each.run_secs, None) for each in earlier]
            candidates = [each.as_measure_candidate() for each in earlier]
            cost_model.update(self._context, candidates, results)

    def promise(self) -> tuple[bool, float]:
        """Each kernel first needs some schedule. Then the slowest gain most, until well tried."""
        if math.isinf(self.best_s):
            return self.trials < 8 * FIRST_TRIALS, -self.trials
        return False, self._uses * self.best_s / math.sqrt(self.trials + TRIALS_PER_ROUND)

    def try_more(self, bench: Bench, has_time: Callable[[], bool]) -> None:
        if not self._is_searching:
            self._context.pre_tuning(
                1_000_000, TRIALS_PER_ROUND, database=self._database, cost_model=self._cost_model
            )
            self._is_searching = True
        offered = list(self._context.generate_measure_candidates() or [])
        self.is_exhausted = not offered
        most = FIRST_TRIALS if math.isinf(self.best_s) else TRIALS_PER_ROUND
        session = bench.connect()
        tried, results = [], []
        for candidate in offered[:most]:
            tried.append(candidate)
            results.append(
                meta_schedule.runner.RunnerResult([self._try(candidate, bench, session)], None)
            )
            if not has_time():
                break
        self._context.notify_runner_results(tried, results)
        self._cost_model.update(self._context, tried, results)

    def _try(self, candidate: Any, bench: Bench, session: Any) -> float:
        self.trials += 1
        try:
            seconds = bench.seconds_of(candidate, session)
        except Exception as error:
            self.last_error = str(error)
            return FAILED_SECONDS
        self.best_s = min(self.best_s, seconds)
        self._database.commit_tuning_record(
            meta_schedule.database.TuningRecord(
                candidate.sch.trace,
                self._workload,
                [seconds],
                self._context.target,
                candidate.args_info,
            )
        )
        return seconds


def take_turn(lock: IO[str], progress: Progress) -> None:
    while True:
        try:
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress(0, "waiting for another command that tunes this model")
            time.sleep(1)


def drop_unfinished_lines(folder: Path) -> None:
    """A tuner that was killed may have written half of a record."""
    for file in folder.glob("database_*.json"):
        with file.open("rb+") as records:
            records.truncate(records.read().rfind(b"\n") + 1)


def search(kernels: list[Kernel], bench: Bench, settings: Settings, progress: Progress) -> None:
    """The folder keeps the time spent as a file's size, which no kill can leave unreadable."""
    spent = Path(settings.folder, "milliseconds")
    with spent.open("ab") as counter:
        start = time.monotonic() - spent.stat().st_size / 1e3

        def has_time() -> bool:
            elapsed = time.monotonic() - start
            trials = sum(kernel.trials for kernel in kernels)
            # Time in which nothing can run, as without a linker, must not use up the budget.
            if any(math.isfinite(kernel.best_s) for kernel in kernels):
                counter.truncate(int(elapsed * 1e3))
            elif trials >= MOST_FAILURES_AT_FIRST:
                return False
            left = max(settings.seconds - elapsed, 0)
            progress(elapsed / settings.seconds, f"tuning, trial {trials}, {left:.0f} s left")
            return left > 0

        while has_time() and (open_ones := [each for each in kernels if not each.is_exhausted]):
            max(open_ones, key=Kernel.promise).try_more(bench, has_time)


def leave_out_intrinsics_of_accelerators() -> None:
    """A search imports every device's intrinsics. Parsing these takes 15 s, and no CPU uses one."""
    for device in ("cuda", "rocm", "hexagon"):
        name = f"tvm.s_tir.tensor_intrin.{device}"
        sys.modules.setdefault(name, types.ModuleType(name))


def tune(
    module: Any, target: Any, settings: Settings, export: Export, progress: Progress
) -> tuple[Any, bool, str]:
    """The scheduled module, whether all of its kernels are, and what was done in words."""
    if target.kind.name == "llvm":
        leave_out_intrinsics_of_accelerators()
        target = tvm.target.Target(dict(target.export()) | {"num-cores": settings.threads})
    with target:
        steps = relax.backend.cpu_generic.pipeline
        passes = steps.library_dispatch_passes(target) + steps.legalize_passes(target)
        module = tvm.transform.Sequential(passes)(module)
    folder = Path(settings.folder)
    with (folder / "lock").open("w") as lock:
        take_turn(lock, progress)
        drop_unfinished_lines(folder)
        database = meta_schedule.database.JSONDatabase(work_dir=settings.folder)
        cost_model = meta_schedule.cost_model.XGBModel(
            config=XGBConfig(nthread=1), num_warmup_samples=TRIALS_BEFORE_COST_MODEL
        )
        tasks = meta_schedule.relax_integration.extract_tasks(module, target)
        kernels = [Kernel(task, database, cost_model) for task in tasks]
        search(kernels, Bench(target, settings, export), settings, progress)
        with target:
            module = relax.transform.MetaScheduleApplyDatabase(settings.folder)(module)
    tuned = sum(math.isfinite(kernel.best_s) for kernel in kernels)
    if not tuned and (errors := [kernel.last_error for kernel in kernels if kernel.last_error]):
        raise RuntimeError(f"no trial ran: {errors[0]}")
    trials = sum(kernel.trials for kernel in kernels)
    words = f"{tuned} of {len(kernels)} kernels tuned in {trials} trials"
    return module, tuned == len(kernels), words
