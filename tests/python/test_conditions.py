"""Clocks, cores and heat on a simulated /sys, and pace on the real clock."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from processes import is_gone, wait_for, workers_of
from program import (
    COMMAND,
    METRONOME,
    WITHOUT_PRIVILEGE,
    call,
    failure,
    record,
    records,
    refusal,
    warnings,
)

from bench.boards import Board, put

pytestmark = pytest.mark.usefixtures("test_modules")
CORES = sorted(os.sched_getaffinity(0))
POLICY = Path(f"sys/devices/system/cpu/cpu{CORES[0]}/cpufreq")
GPU = Path("sys/class/devfreq/17000000.gpu")
ON_BOARD = (*METRONOME, "--sysfs", "sys")
PINNED = (*ON_BOARD, "--pin-clocks")


def snapshot():
    return {file: file.read_text() for file in Path("sys").rglob("*") if file.is_file()}


@pytest.fixture
def board():
    board = Board()
    for core in CORES:
        board.files(
            f"devices/system/cpu/cpu{core}/cpufreq",
            scaling_governor="schedutil",
            scaling_available_governors="schedutil performance",
            scaling_min_freq=345600,
            scaling_max_freq=1420800,
            scaling_cur_freq=960000,
            cpuinfo_max_freq=2035200,
        )
    board.files(f"devices/system/cpu/cpu{CORES[0]}/cpufreq/schedutil", rate_limit_us=500)
    gpu = {"min_freq": 114750000, "max_freq": 1122000000, "cur_freq": 114750000}
    frequencies = "114750000 1300500000 1122000000"
    board.files("class/devfreq/17000000.gpu", available_frequencies=frequencies, **gpu)
    board.files("class/devfreq/dmc", min_freq=1, max_freq=2)
    board.files("class/thermal/thermal_zone0", type="CPU-therm", temp=41500)
    board.files("class/thermal/thermal_zone1", type="PMIC-Die", temp=100000)
    board.files("class/thermal/cooling_device0", type="pwm-fan", cur_state=2)
    board.files("class/thermal/cooling_device1", type="thermal-cpufreq-0", cur_state=0)
    return board


@pytest.fixture
def pinning_host(board):
    """A command that has pinned the clocks and hangs, with its workers and the earlier files."""
    earlier = snapshot()
    command = [COMMAND, "run", *(a.replace("metronome", "hang-run") for a in PINNED)]
    with subprocess.Popen(command) as host:
        try:
            wait_for(lambda: len(workers_of(host)) >= 2 and is_pinned())
            yield host, workers_of(host), earlier
        finally:
            host.kill()


def is_pinned():
    files = POLICY / "scaling_governor", POLICY / "scaling_min_freq", GPU / "min_freq"
    return [file.read_text() for file in files] == ["performance\n", "2035200\n", "1300500000\n"]


def test_a_record_notes_the_machines_state_and_writes_nothing(board):
    put(Path("var/lib/nvpmodel/status"), "pmode:0002 fmode:quiet")
    put(Path("etc/nvpmodel.conf"), "< POWER_MODEL ID=2 NAME=MODE_15W >")
    stamps = {file: file.stat().st_mtime_ns for file in snapshot()}
    result = record(*ON_BOARD, "--affinity", CORES[0])
    assert result["platform"]["power_mode"] == "MODE_15W (2)"
    for moment in result["conditions"]["before"], result["conditions"]["after"]:
        assert moment["clocks_mhz"] == {f"cpu{CORES[0]}": 960, "17000000.gpu": 114.75}
        assert moment["temperatures_c"] == {"CPU-therm": 41.5}
    assert "throttled" not in warnings(result)
    assert stamps == {file: file.stat().st_mtime_ns for file in snapshot()}

    # Pinning keeps to the power mode.
    assert record(*PINNED)["conditions"]["pinned_mhz"]["17000000.gpu"] == 1122


def test_a_throttled_machine_warns_and_is_not_pinned(board):
    board.files("class/thermal/cooling_device1", cur_state=3)
    assert "thermal-cpufreq-0" in warnings(record(*ON_BOARD))["throttled"]
    assert "let it cool" in failure(*PINNED)


@pytest.mark.parametrize(
    ("flags", "alarm", "signs"),
    [
        ("50000", 0, []),
        ("0", 1, ["under-voltage"]),
        ("50005", 1, ["under-voltage", "the firmware's throttling"]),
        ("a", 0, ["the firmware's clock cap", "the firmware's soft temperature limit"]),
    ],
)
def test_a_raspberry_pi_s_firmware_tells_of_throttling(flags, alarm, signs):
    pi = Board()
    pi.files("devices/platform/soc/soc:firmware", get_throttled=flags)
    pi.files("class/hwmon/hwmon1", name="rpi_volt", in0_lcrit_alarm=alarm)
    result = record(*ON_BOARD)
    assert result["conditions"]["after"]["throttled_by"] == signs
    assert ("throttled" in warnings(result)) == bool(signs)


def test_a_jetson_s_over_current_events_count_where_they_throttle():
    counts = {"oc1_event_cnt": 5, "oc1_throt_en": 0, "oc3_event_cnt": 27, "oc3_throt_en": 1}
    Board().files("class/hwmon/hwmon3", name="soctherm_oc", **counts)
    assert record(*ON_BOARD)["conditions"]["after"]["throttle_events"] == 27


@pytest.mark.parametrize("command", ["run", "sweep"])
def test_clocks_are_pinned_and_restored(board, command):
    earlier = snapshot()
    [result] = records(*PINNED, command=command)
    expected = {f"cpu{core}": 2035.2 for core in CORES} | {"17000000.gpu": 1300.5}
    assert result["conditions"]["pinned_mhz"] == expected
    assert result["platform"]["governor"] == "performance"
    assert snapshot() == earlier
    assert list(Path("locks").iterdir()) == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_clocks_are_restored_when_the_command_is_ended(pinning_host, ending):
    host, workers, earlier = pinning_host
    # The kernel forgets a governor's settings with it.
    put(POLICY / "schedutil/rate_limit_us", 1000)
    host.send_signal(ending)
    assert host.wait() == -ending
    if ending == signal.SIGKILL:
        wait_for(lambda: all(map(is_gone, workers)))
    assert snapshot() == earlier


def test_a_limit_that_reads_otherwise_after_restoring_is_no_failure(pinning_host):
    host, _, earlier = pinning_host
    # As under a thermal cap, it takes a write and does not show it.
    capped = POLICY / "scaling_max_freq"
    capped.unlink()
    capped.symlink_to("/dev/null")
    host.terminate()
    host.wait()
    assert snapshot() | {capped: earlier[capped]} == earlier
    assert list(Path("locks").iterdir()) == []


def test_the_next_start_restores_clocks_after_every_process_was_killed(pinning_host):
    host, workers, earlier = pinning_host
    host.send_signal(signal.SIGSTOP)
    for process in *workers, host.pid:
        os.kill(process, signal.SIGKILL)
    wait_for(lambda: all(map(is_gone, workers)))
    assert is_pinned()
    assert "restored the clocks" in call("networks").stderr
    assert snapshot() == earlier


def test_another_command_leaves_a_living_ones_clocks_alone(pinning_host):
    assert "another infermeter has pinned them" in failure(*PINNED)
    assert is_pinned()


def test_without_permission_nothing_is_changed(board):
    (GPU / "max_freq").chmod(0o444)
    earlier = snapshot()
    done = call("run", *PINNED, through=WITHOUT_PRIVILEGE)
    assert done.returncode == 1
    assert f"{GPU}/max_freq: Permission denied; run as root" in done.stderr
    assert snapshot() == earlier


def test_a_machine_without_clocks_cannot_be_pinned():
    Path("sys").mkdir()
    assert "shows no cpufreq" in failure(*PINNED)


def test_an_nvidia_gpu_is_pinned_and_released(stand_in_gpu):
    Path("sys").mkdir()
    conditions = record(*PINNED, "--device", "cuda:0")["conditions"]
    assert conditions["pinned_mhz"] == conditions["after"]["clocks_mhz"] == {"nvml:0": 1980}
    assert int(Path("gpu/clock_mhz").read_text()) == 345
    stand_in_gpu.files(".", forbidden=1)
    assert "run as root" in failure(*PINNED, "--device", "cuda:0")
    assert list(Path("locks").iterdir()) == []


@pytest.mark.skipif(len(CORES) < 2, reason="it takes two cores")
def test_affinity_by_size_confines_the_worker(board):
    for core in CORES:
        board.files(
            f"devices/system/cpu/cpu{core}", cpu_capacity=1024 if core == CORES[-1] else 446
        )
    assert record(*ON_BOARD, "--affinity", "Little")["platform"]["affinity"] == CORES[:-1]
    assert record(*ON_BOARD, "--affinity", "big", "--threads", "all")["threads"] == 1
    hanging = (a.replace("metronome", "hang-run") for a in ON_BOARD)
    with subprocess.Popen(
        [COMMAND, "run", *hanging, "--affinity", "big", "--no-output-check"]
    ) as host:
        try:
            [worker] = wait_for(lambda: workers_of(host))
            assert os.sched_getaffinity(worker) == {CORES[-1]}
        finally:
            host.terminate()


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("run --affinity big", "no big and little cores"),
        ("run --affinity 1000", "not within the usable cores"),
        ("run --affinity 3-1", "cores like 4-7"),
        ("run --pace 30", "a rate like 30hz"),
        ("run --sustain 10ms", "at least 1s"),
        ("sweep --sustain 10s", "for run and compare"),
        ("run --sensor rapl --meter true", "choose one"),
        ("run --sensor meter", "--meter COMMAND"),
        ("run --fail-if energy>5", "like 20mJ"),
    ],
)
def test_bad_flags_are_refused(board, flags, said):
    assert said in refusal(*flags.split(), *ON_BOARD)


def test_a_model_slower_than_its_pace_misses_every_frame():
    result = record(*METRONOME, "--option", "beats=30", "--pace", "100hz")
    assert result["pace"]["missed"] == result["pace"]["frames"] > result["pace"]["dropped"] > 0
    assert "missed_deadlines" in warnings(result)


def test_a_sustained_run_needs_no_sensor(board):
    result = record("model.onnx", "--sysfs", "sys", "--sustain", "1s", "--affinity", "all")
    series = result["sustain"]["series"]
    assert series["temperature_c"] == [41.5] * len(series["median_ms"])
    assert result["sustain"]["duration_s"] >= 1
    assert result["sustain"]["sustained_watts"] is None
    assert "no power sensor" in result["missing"]["sustain.sustained_watts"]
