import contextlib
import shutil
import subprocess
from pathlib import Path

import models
import pytest
from processes import wait_for
from program import QUICK, UNRULY, Background, call, failure, record

from bench import rigs

HANG = ("model.onnx", *UNRULY, *QUICK, "--option", "act=hang-later,calm", "--min-samples", "100")


def test_a_host_key_that_has_changed_is_refused(sshd):
    (sshd.folder / "known_hosts").write_text("board " + (sshd.folder / "user.pub").read_text())
    assert "Host key verification failed" in failure(models.relu(), *sshd.flags())


@pytest.mark.parametrize(
    ("bits", "libc", "reason"),
    [("32", "glibc 2.36", "programs are 32-bit"), ("64", "glibc 2.27", "it has glibc 2.27")],
)
def test_a_system_that_cannot_run_the_programs_gets_none(bits, libc, reason):
    Path("tools").mkdir()
    Path("tools/getconf").write_text(f"#!/bin/sh\n[ $1 = LONG_BIT ] && echo {bits} || echo {libc}")
    Path("tools/getconf").chmod(0o755)
    with rigs.Sshd(Path("board"), f"{Path.cwd()}/tools:/usr/bin:/bin") as sshd:
        assert reason in failure(models.relu(), *sshd.flags())
    assert not Path("board/cache/installs").exists()


def test_only_what_has_changed_is_uploaded_again(sshd, scripted):
    record(models.relu(), *sshd.flags(), "--runtime", "onnxruntime")
    with Path("scripted/a-script.so").open("ab") as module:
        module.write(b"a newer build")
    with rigs.Line(sshd.port) as line:
        record("model.onnx", *sshd.flags(line.port), "--runtime", "onnxruntime")
    assert 0 < line.bytes_sent - Path("scripted/a-script.so").stat().st_size < 100_000


def test_the_cache_keeps_to_its_size_and_drops_what_was_used_longest_ago():
    files = [models.dense(f"{value}.onnx", size=500, value=value) for value in range(3)]
    with rigs.Sshd(Path("board")) as sshd:
        flags = (*sshd.flags(), "--cache-size", "2.5MB")
        sent = [
            record(files[i], *flags)["remote"]["uploaded_bytes"] > 0 for i in (0, 1, 0, 2, 0, 1)
        ]
        assert sent == [True, True, False, True, False, True]
        assert len(list(Path("board/cache/models").iterdir())) == 2
        assert "--cache-size" in failure(files[0], *sshd.flags(), "--cache-size", "100kB")
    shutil.rmtree("board")


@pytest.mark.real_time
def test_a_second_user_waits_and_a_killed_client_frees_the_device(sshd, test_modules):
    with Background("run", *HANG, *sshd.flags()) as first:
        wait_for((sshd.folder / "hanging").exists)
        with Background("run", "model.onnx", *QUICK, *sshd.flags()) as second:
            with pytest.raises(TimeoutError):
                rigs.await_true(lambda: second.process.poll() is not None, seconds=3)
            first.process.kill()
            assert second.results()[0]["remote"]["waited_ms"] > 0


@pytest.mark.real_time
@pytest.mark.parametrize("is_silent", [False, True])
def test_a_dropped_connection_costs_one_point(sshd, test_modules, is_silent):
    with (
        rigs.Line(sshd.port) as line,
        Background("sweep", *HANG, "--timeout", "5s", *sshd.flags(line.port)) as sweep,
    ):
        wait_for((sshd.folder / "hanging").exists)
        if is_silent:
            line.mute()
        else:
            line.drop()
        dropped, calm = sweep.results(status=1)
    assert dropped["error"].startswith(f"lost the connection to board:{line.port}")
    assert ("said nothing for 5" in dropped["error"]) == is_silent
    assert calm["status"] == "ok"


def test_what_a_login_script_prints_at_any_time_is_skipped(sshd):
    (sshd.folder / "rc").write_text(
        "printf 'no end of line'; while echo 'updates are available'; do sleep 0.005; done &"
    )
    assert record(models.dense(), *sshd.flags(), "--min-samples", "5000")["status"] == "ok"


@pytest.mark.parametrize("is_users_first", [False, True])
def test_the_users_own_sessions_outlive_a_run(sshd, test_modules, is_users_first):
    with sshd.config.open("a") as config:
        config.write("ControlMaster auto\nControlPath master\n")
    with contextlib.ExitStack() as stack:

        def open_session():
            command = ["ssh", "-F", sshd.config, "board", "echo open; cat"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            session = stack.enter_context(subprocess.Popen(command, text=True, **pipes))
            assert session.stdout.readline() == "open\n"
            return session

        sessions = [open_session()] if is_users_first else []
        run = stack.enter_context(Background("run", *HANG, *sshd.flags()))
        wait_for((sshd.folder / "hanging").exists)
        sessions.append(open_session())
        run.process.terminate()
        run.process.wait()
        for session in reversed(sessions):
            assert session.communicate("still here")[0] == "still here"


def test_a_folder_that_the_board_lacks_is_bad_input(sshd):
    done = call("run", models.relu(), *sshd.flags(), "--sysfs", "/absent")
    assert (done.returncode, "not a folder on the device" in done.stderr) == (2, True)
