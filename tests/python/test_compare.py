import json

import models
import pytest
from program import QUICK, call, records


@pytest.fixture
def pair():
    """The second takes about a hundred times as long, so no verdict here rests on quiet timing."""
    return models.relu("small.onnx"), models.dense("large.onnx", size=1500)


def compare(*arguments, status=0):
    return records(*arguments, command="compare", status=status)


def test_each_point_is_set_against_the_first(pair):
    small, large = pair
    baseline, rival = compare(small, large)
    assert "versus_baseline" not in baseline
    versus = rival["versus_baseline"]
    assert versus["verdict"] == "slower"
    assert 1 < versus["ci_low"] <= versus["ratio"] <= versus["ci_high"]
    assert compare(large, small)[1]["versus_baseline"]["verdict"] == "faster"


def test_the_table_shows_what_varies_and_the_verdict(pair):
    lines = call("compare", pair[1], "--batch", "1,64", *QUICK).stdout.splitlines()
    assert lines[2].split()[:3] == ["model", "batch", "median"]
    assert "baseline" in lines[3]
    assert "slower" in lines[4]


def test_the_gate_sets_the_exit_status(pair):
    small, large = pair
    assert len(compare(small, large, "--fail-if-slower", "5%", status=3)) == 2
    assert len(compare(large, small, "--fail-if-slower", "5%", status=0)) == 2
    assert (
        len(compare(small, large, "--device", "cpu,npu", "--fail-if-slower", "5%", status=1)) == 4
    )


def test_the_gate_follows_the_interval_when_it_cannot_tell(pair):
    statuses = []
    while 4 not in statuses and len(statuses) < 10:
        done = call("compare", pair[0], pair[0], "--fail-if-slower", "0%", "--json", *QUICK)
        versus = json.loads(done.stdout)["results"][1]["versus_baseline"]
        assert done.returncode == (
            3 if versus["ci_low"] > 1 else 0 if versus["ci_high"] <= 1 else 4
        )
        statuses.append(done.returncode)
    assert 4 in statuses
