import contextlib
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import models
import pytest
from processes import wait_for
from program import QUICK, ROOT, UNRULY, Background, call, document, failure, record, records

from bench import rigs

BOOST = "devices/system/cpu/cpufreq/boost"


def stored():
    return len(document("results")["results"]) if Path("results.db").exists() else 0


def queue_of(nats):
    [queue] = document("fleet", nats.url)["queues"]
    return queue


@contextlib.contextmanager
def agents(nats, count, *flags):
    with contextlib.ExitStack() as stack:
        started = [rigs.Agent(Path(f"agent{i}"), nats.url, *flags) for i in range(count)]
        for each in started:
            stack.callback(each.kill)
        yield [each.await_ready() for each in started]


def test_the_devices_program_stays_between_jobs_and_is_replaced_if_it_dies(scripted, nats, agent):
    def programs():
        return (
            Path(f"/proc/{agent.process.pid}/task/{agent.process.pid}/children").read_text().split()
        )

    def sweep(batches):
        flags = ("--batch", batches, *QUICK, *nats.flags())
        points = document("sweep", models.sleeper(1), *flags)["results"]
        assert all(point["corrected_ms"] > 0 for point in points)

    sweep("1,2")
    [kept] = programs()
    os.kill(int(kept), signal.SIGKILL)
    sweep("3")
    assert programs() != [kept]
    wait_for(lambda: not programs())


@pytest.mark.real_time
def test_each_point_is_stored_once_whatever_is_killed(scripted, nats):
    sweep = (
        "sweep",
        models.sleeper(100),
        "--batch",
        "1:200",
        "--repetitions",
        "2",
        *QUICK,
        *nats.flags(),
    )
    with agents(nats, 3) as three:
        with Background(*sweep):
            wait_for(lambda: stored() >= 10)
            three[0].kill()
            wait_for(lambda: stored() >= 30)
            nats.kill()
            nats.start()
            wait_for(lambda: stored() >= 60)
        wait_for(lambda: queue_of(nats)["results"] >= 20)
        assert stored() < 200
        results = document(*sweep)["results"]
        jobs = [
            line.split()[2]
            for each in three
            for line in each.log().splitlines()
            if line.endswith(": done")
        ]
    assert [(each["batch"], len(each["sweep"]["visits"])) for each in results] == [
        (batch, 2) for batch in range(1, 201)
    ]
    assert stored() == 200
    assert {tuple(each["remote"]["devices"]) for each in results} == {
        (f"agent{i}",) for i in range(3)
    }
    # What had waited on the server was not measured again.
    assert len(jobs) < 205


@pytest.mark.real_time
def test_a_job_that_kills_its_agents_fails_after_three_tries(scripted, nats):
    with agents(nats, 4) as four:
        sweep = (models.relu(), "--option", "act=kill-agent,calm", *nats.flags())
        deadly, calm = records(*sweep, command="sweep", status=1)
        assert [each.process.poll() for each in four].count(None) == 1
    assert deadly["error"].startswith("lost the agent: it died or was cut off during each of 3")
    assert calm["status"] == "ok"


@pytest.mark.real_time
def test_a_client_that_loses_the_server_says_so_and_finds_its_results_later(scripted, nats, agent):
    with rigs.Line(nats.port) as line:
        sweep = (
            "sweep",
            models.sleeper(200),
            "--batch",
            "1:5",
            *QUICK,
            "--timeout",
            "2s",
            *nats.flags(port=line.port),
        )
        with Background(*sweep) as first:
            wait_for(stored)
            line.mute()
            assert 0 < len(first.results(status=1)) < 5
        assert len(document(*sweep)["results"]) == 5
    assert agent.log().count(": done") == 5


@pytest.mark.real_time
def test_a_job_that_a_crash_has_left_in_the_stream_is_posted_again(scripted, nats, agent):
    jobs = nats.folder / "store/jetstream/$G/streams/infermeter_jobs"
    sweep = ("sweep", models.sleeper(1000), "--repetitions", "1", *QUICK, *nats.flags())
    with Background(*sweep) as first:
        wait_for(lambda: queue_of(nats)["running"])
        shutil.copytree(jobs / "msgs", "before-removal")
        first.results()
    nats.process.send_signal(signal.SIGINT)  # So that it stores the acknowledgement.
    nats.process.wait()
    shutil.rmtree(jobs / "msgs")
    shutil.copytree("before-removal", jobs / "msgs")
    nats.start()
    wait_for(lambda: queue_of(nats)["waiting"] == 1)
    for file in Path().glob("results.db*"):
        file.unlink()
    assert [each["status"] for each in document(*sweep)["results"]] == ["ok"]


@pytest.mark.real_time
def test_a_server_that_comes_back_empty_is_served_again_by_an_agent_that_had_a_job(
    scripted, nats, agent
):
    slow = ("sweep", models.sleeper(2000), "--repetitions", "1", *QUICK, *nats.flags())
    with Background(*slow) as waiting:
        wait_for(lambda: queue_of(nats)["running"])
        nats.kill()
        shutil.rmtree(nats.folder / "store")
        nats.start()
        next_one = record(models.relu("next.onnx"), *nats.flags())
        assert [next_one["status"], waiting.results()[0]["status"]] == ["ok", "ok"]
    assert "given up, since the server has lost its store" in agent.log()


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two cores")
def test_all_threads_are_those_that_the_job_has_on_its_device(nats):
    def threads(*flags):
        swept = records(models.relu(), *flags, *nats.flags(), command="sweep")
        return sorted(each["threads"] for each in swept)

    cores = sorted(os.sched_getaffinity(0))
    for core in cores:
        capacity = Path(f"sys/devices/system/cpu/cpu{core}/cpu_capacity")
        capacity.parent.mkdir(parents=True)
        capacity.write_text("1024" if core == cores[0] else "400")
    with agents(nats, 1, "--sysfs", Path("sys").absolute()):
        for affinity in (str(cores[0]), "big"):
            assert threads("--affinity", affinity, "--threads", "all,1,2") == [1, 2]
        os.sched_setaffinity(0, cores[:1])
        try:
            confined = rigs.Agent(Path("confined"), nats.url)
        finally:
            os.sched_setaffinity(0, cores)
        with confined:
            assert "with 1 usable" in failure(models.relu(), *nats.flags())


def test_a_sweep_sees_an_agents_quota_variables_and_new_clock_limits(nats):
    def sweep():
        flags = ("--threads", "all", "--repetitions", "1", *nats.flags())
        [point] = records(models.relu(), *flags, command="sweep")
        return point

    for name, text in {"fs/cgroup/cpu.max": "100000 100000", BOOST: "1"}.items():
        Path("sys", name).parent.mkdir(parents=True)
        Path("sys", name).write_text(text)
    sysfs = ("--sysfs", Path("sys").absolute())
    with rigs.Agent(Path("one"), nats.url, *sysfs, ONEDNN_MAX_CPU_ISA="AVX2"):
        assert [(each["threads"], each["reused"]) for each in (sweep(), sweep())] == [
            (1, False),
            (1, True),
        ]
        Path("sys", BOOST).write_text("0")
        wait_for(lambda: document("fleet", nats.url)["devices"][0]["platform"]["clock_limits"])
        assert not sweep()["reused"]
        assert "ONEDNN_MAX_CPU_ISA=AVX2" in call("devices", *nats.flags()).stdout
        with rigs.Agent(Path("plain"), nats.url, *sysfs):
            assert "ONEDNN_MAX_CPU_ISA=AVX2" in failure("model.onnx", *nats.flags())


def test_an_agent_waits_a_moment_for_its_server(nats):
    nats.kill()
    early = rigs.Agent(Path("early"), nats.url)
    time.sleep(0.3)
    nats.start()
    with early:
        assert queue_of(nats)["devices"] == 1


def test_an_agent_refuses_what_its_owner_has_not_allowed(nats, test_modules):
    refused = {
        "libraries": (*UNRULY, "--option", "act=calm"),
        "commands": ("--meter", "touch hacked"),
        "clocks": ("--pin-clocks",),
        "compiled-code": ("--runtime", "tvm"),
        "options": ("--option", "session.optimized_model_filepath=hacked"),
    }
    Path("sys").mkdir()
    with agents(nats, 1, "--sysfs", Path("sys").absolute()):
        for allowance, flags in refused.items():
            assert f"--allow {allowance}" in failure("model.onnx", *flags, *nats.flags())
        operators = ("--option", "custom_ops=operators.so")
        assert "--allow libraries" in failure("model.onnx", *operators, *nats.flags())
        assert "--sysfs" in failure("model.onnx", "--sysfs", "/etc", *nats.flags())
        record("model.onnx", "--option", "graph_optimization_level=basic", *nats.flags())
    assert not list(Path().glob("**/hacked"))
    with agents(nats, 1, "--allow", "compiled-code"):
        assert record("model.onnx", "--runtime", "tvm", *nats.flags())["output_check"]["passed"]


def test_the_fleet_shows_its_devices_and_an_unknown_key_lists_the_known(nats, agent):
    shown = document("fleet", nats.url)
    assert [(each["name"], each["key"]) for each in shown["devices"]] == [("one", "board")]
    assert shown["queues"] == [
        {"key": "board", "devices": 1, "waiting": 0, "running": 0, "results": 0}
    ]
    assert "onnxruntime" in call("fleet", nats.url).stdout
    assert "its keys are: board" in failure(models.relu(), *nats.flags("bored"))


def test_waiting_jobs_can_be_cleared(scripted, nats, agent):
    with Background("sweep", models.sleeper(30_000), "--batch", "1:5", *nats.flags()):
        wait_for(lambda: (queue_of(nats)["waiting"], queue_of(nats)["running"]) == (4, 1))
    assert document("fleet", nats.url, "--clear", "board")["queues"][0]["waiting"] == 0


def test_an_agent_of_another_release_is_refused_by_name(nats, agent):
    old = json.dumps({"name": "veteran", "key": "board", "version": "0.0.1 (link 0)"})
    nats.publish("infermeter.agents.board.old", old.encode())
    wait_for(lambda: queue_of(nats)["devices"] == 2)
    assert "agent veteran has infermeter 0.0.1" in failure(models.relu(), *nats.flags())


def test_the_shipped_configuration_needs_tls_and_the_right_credentials(monkeypatch):
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=farm -keyout farm.key -out farm.crt"
    subprocess.run(
        [*make.split(), "-addext", f"subjectAltName=IP:{rigs.LOOPBACK},DNS:{rigs.LOOPBACK}"],
        check=True,
    )
    shipped = (ROOT / "examples/fleet/nats-server.conf").read_text()
    Path("nats.conf").write_text(
        shipped.replace("/etc/infermeter", str(Path.cwd())).replace("/var/lib", ".")
    )
    Path("nats-passwords.conf").write_text(
        'CLIENT_PASSWORD: "for-clients"\nAGENT_PASSWORD: "for-agents"\n'
    )
    monkeypatch.setenv("NATS_CA", str(Path("farm.crt").absolute()))
    as_agent = {"NATS_USER": "agent", "NATS_PASSWORD": "for-agents"}
    with (
        rigs.Nats(Path("nats"), "-c", Path("nats.conf").absolute()) as nats,
        rigs.Agent(Path("one"), nats.url, **as_agent),
    ):
        flags = (models.relu(), *nats.flags(), "--timeout", "5s")
        assert "refused the credentials" in failure(*flags)
        monkeypatch.setenv("NATS_USER", "client")
        monkeypatch.setenv("NATS_PASSWORD", "for-agents")
        assert "refused the credentials" in failure(*flags)
        assert call("agent", "--fleet", nats.url, "--key", "board").returncode == 1
        monkeypatch.setenv("NATS_USER", "agent")
        assert "refused this user" in failure(*flags)
        monkeypatch.setenv("NATS_USER", "client")
        monkeypatch.setenv("NATS_PASSWORD", "for-clients")
        assert record(*flags)["remote"]["devices"] == ["one"]
        assert "refused this user" in call("agent", "--fleet", nats.url, "--key", "board").stderr
        monkeypatch.delenv("NATS_CA")
        assert "NATS_CA" in failure(*flags)
