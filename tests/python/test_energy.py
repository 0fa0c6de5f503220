"""Energy from simulated sensors, whose load is 8 mJ for each call of 1 ms, on top of 2 W."""

import csv
import json
import shutil
import statistics
import subprocess
from pathlib import Path

import pytest
from processes import is_gone, wait_for
from program import (
    COMMAND,
    METRONOME,
    QUICK,
    WITHOUT_PRIVILEGE,
    call,
    document,
    failure,
    record,
    records,
    refusal,
    warnings,
)

from bench import boards
from bench.boards import Board, put, updating

pytestmark = [pytest.mark.usefixtures("test_modules"), pytest.mark.real_time]
ON_BOARD = (*METRONOME, "--energy", "--sysfs", "sys")
PACKAGE = Path("sys/class/powercap/intel-rapl:1/energy_uj")


def assert_is_the_load(result, mj=8):
    """By the median window, since a shared machine may stall the simulation in any one."""
    windows = [
        (w["watts"] - boards.IDLE_WATTS) * w["seconds"] * 1e3 / w["calls"]
        for w in result["energy_windows"]
    ]
    assert statistics.median(windows) == pytest.approx(mj, rel=0.03)
    energy = result["energy"]
    total = mj + boards.IDLE_WATTS * energy["ms_per_inference"]
    assert energy["mj_per_inference"] == pytest.approx(total, rel=0.1)
    assert energy["above_idle_mj"] == pytest.approx(mj, rel=0.1)
    assert energy["ci_low"] < energy["ci_high"]


def sensors(*arguments):
    return {s["name"]: s for s in document("devices", "--sysfs", "sys", *arguments)["sensors"]}


@pytest.mark.parametrize(
    ("board", "source", "rails"),
    [
        ("tx2", "jetson", {"VDD_SYS_CPU": ("within", 0.4), "VDD_MUX": ("apart", 0.3)}),
        ("nano", "jetson", {"POM_5V_IN": ("counted", 1), "POM_5V_GPU": ("within", 0.1)}),
        ("agx_orin", "jetson", {"VDDQ_VDD2_1V8AO": ("within", 0.15)}),
        ("thor", "jetson", {"VIN": ("counted", 1), "VIN_SYS_5V0": ("within", 0.2)}),
        ("two_sockets", "rapl", {"package-1/dram": ("counted", 0.08)}),
        ("battery", "battery", {"BAT0": ("counted", 1)}),
    ],
)
def test_each_board_gives_the_known_load(board, source, rails):
    with updating(boards.BOARDS[board]()):
        result = record(*ON_BOARD)
    assert_is_the_load(result)
    energy = result["energy"]
    assert energy["source"] == source
    assert energy["idle_watts"] == pytest.approx(boards.IDLE_WATTS, rel=0.1)
    found = {rail["name"]: (rail["role"], rail["above_idle_mj"]) for rail in energy["rails"]}
    for name, (role, share) in rails.items():
        assert found[name] == (role, pytest.approx(share * energy["above_idle_mj"], rel=0.05))
    if board == "two_sockets":
        assert int(PACKAGE.read_text()) < 1e9, "it has wrapped"


def test_devices_shows_each_sensor_with_its_period_or_its_remedy():
    board = boards.two_sockets()
    board.files("class/powercap/intel-rapl:2", name="psys", max_energy_range_uj=2**38)
    board.counter("class/powercap/intel-rapl:2/energy_uj", 2e6)
    board.files("class/power_supply/BAT0", type="Battery", status="Charging", power_now=1)
    board.files("class/hwmon/hwmon0", name="ina226")
    board.counter("class/hwmon/hwmon0/energy1_input", 1e6)
    with updating(board.update()):
        found = sensors()
    assert list(found) == ["rapl", "rapl:packages", "battery", "hwmon:ina226/energy1"]
    assert "psys" in found["rapl"]["covers"]
    assert "unplug the charger" in found.pop("battery")["reason"]
    for sensor in found.values():
        assert sensor["update_period_ms"] == pytest.approx(100, rel=0.2)


def test_without_a_sensor_the_error_says_where_it_looked():
    Path("sys").mkdir()
    error = failure(*ON_BOARD)
    assert all(place in error for place in ("class/powercap", "bus/i2c/drivers", "--meter"))
    assert sensors()["none"]["reason"] == error


def test_a_sensor_must_cover_the_device_or_be_named():
    boards.two_sockets()
    assert "no sensor is known to cover cuda:0" in failure(*ON_BOARD, "--device", "cuda:0")
    assert "did you mean 'rapl'" in failure(*ON_BOARD, "--sensor", "rapel")


def test_a_jetson_without_its_total_is_not_summed():
    boards.tx2()
    shutil.rmtree("sys/bus/i2c/drivers/ina3221x/0-0041")
    assert "needs the rail VDD_IN" in failure(*ON_BOARD)


def why_no_energy(*arguments):
    result = record(*arguments, status=1)
    assert (result["status"], result["energy"]) == ("ok", None)
    assert result["latency_ms"]["median"] > 0
    return result["failed_passes"]["energy"]


@pytest.mark.parametrize(("board", "file"), [("nano", "in_power1_input"), ("two_sockets", PACKAGE)])
def test_a_stuck_sensor_costs_only_the_energy(board, file):
    boards.BOARDS[board]()
    error = why_no_energy(*ON_BOARD)
    assert "is stuck" in error
    assert str(file) in error


def test_a_flickering_voltage_does_not_hide_a_stuck_current():
    board = boards.agx_orin()
    board.sensors = {
        file.with_name(file.name.replace("curr", "in")): lambda _, joules: 12000 + joules
        for file in board.sensors
    }
    with updating(board):
        assert "curr1_input" in why_no_energy(*ON_BOARD)


@pytest.mark.parametrize(
    ("mishap", "cause"),
    [(PACKAGE.unlink, "No such file"), (lambda: put(PACKAGE, 5), "went back")],
    ids=["vanishes", "is reset"],
)
def test_a_sensor_that_fails_in_mid_run_is_an_error(mishap, cause):
    board = boards.two_sockets()
    board.counter(PACKAGE.relative_to("sys"), 3e5, start=10**9)
    command = [COMMAND, "run", *ON_BOARD, *QUICK, "--json"]
    with (
        updating(board.update()) as updater,
        subprocess.Popen(command, stdout=subprocess.PIPE) as host,
    ):
        wait_for(lambda: boards.metronome_seconds() > 1.5)
        updater.kill()
        updater.join()
        mishap()
        [result] = json.load(host.stdout)["results"]
    assert (host.returncode, result["energy"]) == (1, None)
    assert cause in result["failed_passes"]["energy"]
    assert (result["status"], result["latency_ms"]["launches"]) == ("ok", 3)
    assert str(PACKAGE) in result["failed_passes"]["energy"]


def test_a_sensor_that_cannot_be_read_has_a_remedy():
    boards.two_sockets()
    PACKAGE.chmod(0)
    for arguments, status in [(("run", *ON_BOARD), 1), (("devices", "--sysfs", "sys"), 0)]:
        done = call(*arguments, through=WITHOUT_PRIVILEGE)
        assert done.returncode == status
        assert f"{PACKAGE}: Permission denied; run as root" in done.stdout + done.stderr


@pytest.mark.parametrize("file", ["energy_mj", "power_mw"])
def test_nvml_measures_a_cuda_device_by_its_counter_or_else_its_power(file, stand_in_gpu):
    add = stand_in_gpu.counter if file == "energy_mj" else stand_in_gpu.gauge
    add(file, 1e3)
    stand_in_gpu.files(".", throttle_reasons=0x4 | 0x1)
    boards.two_sockets()
    with updating(stand_in_gpu.update()):
        result = record(*ON_BOARD, "--device", "cuda:0")
    assert_is_the_load(result)
    assert result["energy"]["source"] == "nvml:0"
    assert "Stand-in GPU" in result["energy"]["covers"]
    assert result["conditions"]["after"]["temperatures_c"] == {"nvml:0": 51}
    assert "throttled" not in warnings(result), "a power cap is normal under load"


@pytest.mark.parametrize(("second_die_uj", "dies"), [(7_000_000, 1), (9_000_000_000, 2)])
def test_dies_that_mirror_one_counter_count_once(second_die_uj, dies):
    board = Board()
    for die, start in enumerate((7_000_000, second_die_uj)):
        board.files(f"class/powercap/intel-rapl:{die}", name=f"package-0-die-{die}")
        board.counter(f"class/powercap/intel-rapl:{die}/energy_uj", 1e6, start)
    with updating(board.update()):
        assert sensors()["rapl"]["rails"] == ["package-0-die-0", "package-0-die-1"][:dies]


def test_an_acpi_power_meter_is_found_in_its_device():
    board = Board()
    board.files("class/hwmon/hwmon0/device", name="power_meter")
    board.counter("class/hwmon/hwmon0/device/power1_average", 1e3, 90_000_000)
    with updating(board.update()):
        assert sensors()["hwmon:power_meter/power1"]["available"]


def test_a_gpus_sensor_is_not_taken_for_the_cpus(stand_in_gpu):
    stand_in_gpu.files(".", energy_mj=5)
    Path("sys").mkdir()
    assert "choose one of nvml:0" in failure(*ON_BOARD)


def test_an_external_meter_is_read_and_then_stopped():
    board = Board(Path())
    board.gauge("plug", 1e3)
    script = r"""echo $$ >pid; echo '# plug'
        while sleep 0.03; do read mw <plug; printf '%s mW\r\n' $mw; done"""
    with updating(board.update()):
        assert_is_the_load(record(*METRONOME, "--meter", script))
    wait_for(lambda: is_gone(int(Path("pid").read_text())))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("no-such-meter", "status 127"),
        ("echo 4,2", "printed '4,2'"),
        ("echo -1", "printed '-1'"),
        ("echo 3 W; echo 4 J", "both power and energy"),
        ("echo 3; sleep 0.2", "ended with status 0"),
    ],
)
def test_a_faulty_meter_is_an_error(command, cause):
    result = record(*METRONOME, "--meter", command, status=1)
    assert cause in (result["error"] or result["failed_passes"]["energy"])


def test_a_plan_cannot_start_a_command():
    Path("plan.toml").write_text('models = "model.onnx"\nmeter = "touch started"')
    assert "meter" in refusal("sweep", "plan.toml")


def test_compare_has_a_verdict_on_energy():
    with updating(boards.nano()):
        _, rival = records(*ON_BOARD, "--option", "beats=1,2", command="compare")
    assert_is_the_load(rival, 16)
    assert rival["energy"]["versus_baseline"]["verdict"] == "more"
    # A listing's first row need not be the baseline.
    listing = call("results").stdout
    assert "Energy of one call" in listing
    assert "baseline" not in listing


def test_a_sweep_stores_resumes_exports_and_gates_energy():
    def sweep(*more):
        return records(*METRONOME, "--sysfs", "sys", "--repetitions", 3, *more, command="sweep")[0]

    with updating(boards.two_sockets()):
        assert "energy" not in sweep()
        first = sweep("--energy")
    assert_is_the_load(first)
    assert sweep("--energy")["energy"] == first["energy"]
    document("export", "all.csv")
    _, row = csv.DictReader(Path("all.csv").read_text().splitlines())
    assert float(row["above_idle_mj"]) == first["energy"]["above_idle_mj"]
    assert row["energy_source"] == "rapl"
    assert call("results", "--last", 1, "--fail-if", "energy>1uJ").returncode == 3
    assert call("results", "--last", 1, "--fail-if", "energy>1000J").returncode == 0


def test_a_sweep_without_a_sensor_stops_and_blames_no_point():
    Path("sys").mkdir()
    done = call("sweep", *ON_BOARD)
    assert (done.returncode, document("results")["results"]) == (1, [])
    assert "no power sensor" in done.stderr
