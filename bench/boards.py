"""Simulated /sys trees, and a process that updates their sensors with a known load."""

import contextlib
import multiprocessing
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

UPDATE_PERIOD_S = 0.1
# Every board's true total. Its rails have shares of these.
IDLE_WATTS = 2.0
LOAD_WATTS = 8.0


def put(path: Path, value: object) -> None:
    """As in /sys, a reader never sees half of a value."""
    path.parent.mkdir(parents=True, exist_ok=True)
    fresh = path.with_name(f".{path.name}")
    fresh.write_text(f"{value}\n")
    fresh.replace(path)


@dataclass
class Board:
    root: Path = Path("sys")
    # Each gives its file's value from the total's watts and joules.
    sensors: dict[Path, Callable[[float, float], float]] = field(default_factory=dict)

    def files(self, folder: str, **values: object) -> None:
        for name, value in values.items():
            put(self.root / folder / name, value)

    def gauge(self, file: str, per_watt: float) -> None:
        self.sensors[self.root / file] = lambda watts, _: watts * per_watt

    def counter(self, file: str, per_joule: float, start: int = 0, wraps_at: int = 2**63) -> None:
        self.sensors[self.root / file] = lambda _, joules: (start + joules * per_joule) % wraps_at

    def update(self, watts: float = IDLE_WATTS, joules: float = 0) -> "Board":
        for path, value_of in self.sensors.items():
            put(path, round(value_of(watts, joules)))
        return self


def jetpack_4(chips: dict[str, dict[str, float]]) -> Board:
    board = Board()
    for number, (address, rails) in enumerate(chips.items()):
        folder = f"bus/i2c/drivers/ina3221x/{address}/iio:device{number}"
        for channel, (name, share) in enumerate(rails.items()):
            board.files(folder, **{f"rail_name_{channel}": name})
            board.gauge(f"{folder}/in_power{channel}_input", 1e3 * share)
    return board.update()


def tx2() -> Board:
    return jetpack_4(
        {
            "0-0040": {"VDD_SYS_GPU": 0.1, "VDD_SYS_SOC": 0.15, "VDD_4V0_WIFI": 0},
            "0-0041": {"VDD_IN": 1, "VDD_SYS_CPU": 0.4, "VDD_SYS_DDR": 0.2},
            "0-0042": {"VDD_MUX": 0.3, "VDD_5V0_IO_SYS": 0.1, "VDD_3V3_SYS": 0.1},
        }
    )


def nano() -> Board:
    return jetpack_4({"6-0040": {"POM_5V_GPU": 0.1, "POM_5V_IN": 1, "POM_5V_CPU": 0.5}})


def jetpack_5(*chips: dict[str, tuple[int, float]]) -> Board:
    board = Board()
    for number, rails in enumerate(chips):
        folder = f"bus/i2c/drivers/ina3221/1-004{number}/hwmon/hwmon{number + 2}"
        board.files(folder, name="ina3221", in7_label="sum of shunt voltages", in7_input=3000)
        board.gauge(f"{folder}/curr4_input", 100)
        for channel, (name, (volts, share)) in enumerate(rails.items(), 1):
            board.files(folder, **{f"in{channel}_label": name, f"in{channel}_input": volts * 1000})
            board.gauge(f"{folder}/curr{channel}_input", 1e3 * share / volts)
        link = board.root / f"class/hwmon/hwmon{number + 2}"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(f"../../{folder}")
    return board.update()


def agx_orin() -> Board:
    return jetpack_5(
        {"VDD_GPU_SOC": (12, 0.3), "VDD_CPU_CV": (12, 0.45), "VIN_SYS_5V0": (5, 0.25)},
        {"NC": (5, 0.5), "VDDQ_VDD2_1V8AO": (5, 0.15)},
    )


def thor() -> Board:
    board = jetpack_5({"VDD_GPU": (12, 0.2), "VDD_CPU_SOC_MSS": (12, 0.4), "VIN_SYS_5V0": (5, 0.2)})
    board.files("class/hwmon/hwmon7", name="ina238")
    board.gauge("class/hwmon/hwmon7/power1_input", 1e6)
    return board.update()


def two_sockets() -> Board:
    """Each counter wraps in a window of its own, after so many of the total's joules."""
    board = Board()
    package, memory = 262143328850, 65712999613
    for zone, name, share, wraps_at, wraps_after in [
        ("intel-rapl:0", "package-0", 0.5, package, 20),
        ("intel-rapl:0:0", "core", 0.35, package, 25),
        ("intel-rapl:0:1", "dram", 0.12, memory, 30),
        ("intel-rapl:1", "package-1", 0.3, package, 35),
        ("intel-rapl:1:0", "dram", 0.08, memory, 40),
        ("intel-rapl-mmio:0", "package-0", 0.5, package, 20),
    ]:
        folder = f"class/powercap/{zone}"
        board.files(folder, name=name, max_energy_range_uj=wraps_at)
        start = wraps_at - round(1e6 * share * wraps_after)
        board.counter(f"{folder}/energy_uj", 1e6 * share, start, wraps_at)
    return board.update()


def battery() -> Board:
    board = Board()
    board.files("class/power_supply/AC", type="Mains", online=0)
    board.files("class/power_supply/mouse", type="Battery", scope="Device", status="Discharging")
    board.files(
        "class/power_supply/BAT0", type="Battery", status="Discharging", voltage_now=11400000
    )
    board.gauge("class/power_supply/BAT0/current_now", -1e6 / 11.4)
    return board.update()


BOARDS = {make.__name__: make for make in (tx2, nano, agx_orin, thor, two_sockets, battery)}


def arm_cpu(root: Path) -> None:
    """qemu shows these files in place of the host's, on some of which ONNX Runtime crashes."""
    core = "CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd08\n"
    cores = range(multiprocessing.cpu_count())
    put(root / "proc/cpuinfo", "".join(f"processor\t: {i}\n{core}\n" for i in cores))
    for i in cores:
        put(root / f"sys/devices/system/cpu/cpu{i}/cache/index2/level", "")


def metronome_seconds() -> float:
    """The test runtime's metronome adds a byte to this file for each call of 1 ms."""
    beats = Path("beats")
    return beats.stat().st_size / 1e3 if beats.exists() else 0


def keep_updating(board: Board, busy_seconds: Callable[[], float]) -> None:
    start = last = time.monotonic()
    joules = LOAD_WATTS * busy_seconds()
    while True:
        # A late update is not followed at once by the next.
        elapsed = time.monotonic() - start + UPDATE_PERIOD_S / 2
        time.sleep(1.5 * UPDATE_PERIOD_S - elapsed % UPDATE_PERIOD_S)
        now = time.monotonic()
        joules_now = IDLE_WATTS * (now - start) + LOAD_WATTS * busy_seconds()
        board.update((joules_now - joules) / (now - last), joules_now)
        last, joules = now, joules_now


@contextlib.contextmanager
def updating(
    board: Board, busy_seconds: Callable[[], float] = metronome_seconds
) -> Iterator[multiprocessing.context.ForkProcess]:
    updater = multiprocessing.get_context("fork").Process(
        target=keep_updating, args=(board, busy_seconds)
    )
    updater.start()
    try:
        yield updater
    finally:
        updater.kill()
        updater.join()
