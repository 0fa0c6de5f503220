"""Passwords and an agent's --meter go only where they must."""

import signal
import subprocess
from pathlib import Path

import models
import pytest
from processes import wait_for
from program import QUICK, call, document, failure, record

from bench import rigs

# The resolver reads this as 127.0.0.1, and infermeter takes it for another machine's name.
AS_IF_FAR = "127.1"


def certificate_for(host):
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=farm -keyout farm.key -out farm.crt"
    subprocess.run([*make.split(), "-addext", f"subjectAltName={host}"], check=True)
    return (
        "--tls",
        "--tlscert",
        Path("farm.crt").absolute(),
        "--tlskey",
        Path("farm.key").absolute(),
    )


def test_a_password_goes_in_the_clear_only_to_a_loopback_address(monkeypatch):
    monkeypatch.setenv("NATS_USER", "me")
    monkeypatch.setenv("NATS_PASSWORD", "secret")
    with (
        rigs.Nats(Path("nats"), "-js", "-sd", "store", "--user", "me", "--pass", "secret") as nats,
        rigs.Line(nats.port) as line,
    ):
        far, near = f"{AS_IF_FAR}:{line.port}", f"{rigs.LOOPBACK}:{line.port}"
        for target in (f"fleet://{far}/board", f"fleet+tls://{near}/board"):
            assert "does not insist on TLS" in failure(models.relu(), "--on", target)
        for command in (("fleet",), ("agent", "--key", "board", "--fleet")):
            assert "does not insist on TLS" in call(*command, f"nats://{far}").stderr
        assert line.bytes_sent == 0
        assert document("fleet", f"nats://{near}")["devices"] == []


def test_tls_trusts_the_systems_roots_for_the_host_that_was_named(monkeypatch):
    tls = certificate_for(f"IP:{rigs.LOOPBACK},DNS:{rigs.LOOPBACK}")
    with rigs.Nats(Path("nats"), "-js", "-sd", "store", *tls) as nats:
        server = f"tls://{rigs.LOOPBACK}:{nats.port}"
        assert "NATS_CA" in call("fleet", server).stderr
        monkeypatch.setenv("SSL_CERT_FILE", str(Path("farm.crt").absolute()))  # OpenSSL's roots.
        assert "hostname mismatch" in call("fleet", f"tls://localhost:{nats.port}").stderr.lower()
        with rigs.Agent(Path("one"), server):
            target = f"fleet+tls://{rigs.LOOPBACK}:{nats.port}/board"
            assert record(models.relu(), "--on", target)["remote"]["devices"] == ["one"]


def test_an_agent_says_why_it_is_refused_and_keeps_trying(monkeypatch):
    def require(password):
        login = f"authorization {{ user: me, password: {password} }}"
        Path("nats.conf").write_text("jetstream { store_dir: store }\n" + login)

    require("secret")
    with (
        rigs.Nats(Path("nats"), "-c", Path("nats.conf").absolute()) as nats,
        rigs.Agent(Path("one"), nats.url.replace("//", "//me:secret@")) as agent,
    ):
        require("another")
        nats.process.send_signal(signal.SIGHUP)
        wait_for(lambda: nats.log().count("authentication error") >= 4)
        require("secret")
        nats.process.send_signal(signal.SIGHUP)
        wait_for(lambda: f"connected to {rigs.LOOPBACK}:{nats.port} again" in agent.log())
        monkeypatch.setenv("NATS_USER", "me")
        monkeypatch.setenv("NATS_PASSWORD", "secret")
        assert record(models.relu(), *nats.flags())["remote"]["devices"] == ["one"]
    assert agent.log().count("refused the credentials") == 1
    assert "secret" not in agent.log()


@pytest.mark.parametrize(
    "arguments",
    [
        ("agent", "nats://me:secret@127.0.0.1:1"),
        ("fleet", "nats://me:secret@127.0.0.1:1/key"),
        ("run", "fleet://me:secret@127.0.0.1:1/key"),
        ("run", "resnet-18", "--on", "ssh://me:secret,too@127.0.0.1:1"),
        ("devices", "--on", "nats://me:secret@127.0.0.1:1"),
    ],
)
def test_an_error_does_not_repeat_a_password(arguments):
    done = call(*arguments)
    assert (done.returncode, "secret" in done.stdout + done.stderr) == (2, False)


def test_nothing_of_an_agents_meter_reaches_a_client(nats):
    meter = "echo 'token-123 is refused' >&2; echo token-123"
    with rigs.Agent(Path("one"), nats.url, "--meter", meter) as agent:
        run = call("run", models.relu(), *QUICK, "--energy", "--json", *nats.flags())
        told = [run, call("fleet", nats.url, "--json"), call("devices", "--json", *nats.flags())]
    assert "the agent's --meter failed, and its log says why" in run.stdout
    assert [each for each in told if "token-123" in each.stdout + each.stderr] == []
    assert agent.log().count("token-123 is refused") == 2
