from pathlib import Path

import infermeter
import models
import pytest
from program import QUICK, call, document, records, refusal
from stores import made, store, versions

from bench import repository
from bench.repository import commit, git

# The planted steps are a hundredfold, and the tolerances so wide that no stall makes one.
COARSE = (*QUICK, "--tolerance", "400%")


def test_each_distinct_version_is_measured_and_a_step_is_named():
    repository.start()
    models.dense("first.onnx", size=8)
    commit("Before the range")
    start = commit("Something else")
    git("mv", "first.onnx", "model.onnx")
    commit("Rename it")
    models.dense(size=8, value=2)
    trained = commit("Train again")
    Path("model.onnx").write_text("damaged")
    commit("Break it")
    models.dense(size=2500)
    widened = commit("Widen it")
    models.dense(size=4)
    flags = ("--revisions", f"{start}..", "--layers", "--budget", "300ms", "--tolerance", "100%")
    printed = document("history", "model.onnx", *flags, status=1)
    [series] = printed["series"]
    assert [point["revision"] for point in series["points"]] == [start, trained, widened]
    [change] = series["changes"]
    assert (change["revision"], change["since"]) == (widened, trained)
    assert 2 < change["ci_low"] <= change["ratio"] <= change["ci_high"]
    assert series["points"][2]["ms"] / series["points"][1]["ms"] == pytest.approx(change["ratio"])
    assert printed["results"][2]["layer_diff"][0]["nodes"] == ["y"]
    [stored] = infermeter.history("model.onnx").series
    assert len(stored.points) == 3
    assert [(each.revision, each.ratio) for each in stored.changes] == [(widened, change["ratio"])]
    assert f"{widened[:7]} is slower than {trained[:7]}" in call("history", "model.onnx").stdout


def test_a_commit_that_changes_only_the_weights_is_a_version_at_each_setting():
    repository.start()
    models.with_external_data()
    commits = [commit("A model")]
    Path("weights.bin").write_bytes(bytes(Path("weights.bin").stat().st_size))
    commits.append(commit("Other weights"))
    printed = document("history", "model.onnx", "--revisions", "main", "--batch", "1,2", *COARSE)
    for batch, series in enumerate(printed["series"], 1):
        assert [point["revision"] for point in series["points"]] == commits
        later = printed["results"][series["points"][1]["index"]]
        baseline = printed["results"][later["versus_baseline"]["index"]]
        assert (later["batch"], baseline["batch"]) == (batch, batch)
    assert len(printed["series"]) == 2


def test_the_store_gives_a_series_for_each_setting_in_the_order_of_the_commits():
    first, second, third = versions(1.0, 1.005, 2.0)
    other = made(
        "net.onnx", 9, batch=4, requested={"batch": 4}, model={"path": "/elsewhere/net.onnx"}
    )
    store(third, first, second, first, other, made("other.onnx"))
    printed = document("history", "net.onnx")
    assert [len(series["points"]) for series in printed["series"]] == [4, 1]
    series = printed["series"][0]
    assert [point["ms"] for point in series["points"]] == [1, 1, 1.005, 2]
    [change] = series["changes"]
    assert (change["revision"], change["ratio"]) == ("2" * 40, pytest.approx(2 / 1.005))
    assert change["ci_low"] == pytest.approx(0.99 * 2 / (1.01 * 1.005))
    [narrowed] = document("history", "net.onnx", "--batch", "4")["series"]
    assert narrowed["points"][0]["ms"] == 9
    assert document("history", "absent.onnx")["series"] == []


def test_a_stored_step_is_named_by_the_commit_that_made_it_on_this_branch(monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2026-01-01T00:00:00Z")
    repository.start()
    models.dense(size=8)
    first = commit("A model")
    models.dense(size=2500)
    widened = commit("Widen it")
    commit("Something else")
    git("switch", "-c", "unmerged")
    models.dense(size=4)
    commit("Narrow it")
    git("switch", "main")
    records("model.onnx", "git:unmerged:model.onnx", f"git:{first}:model.onnx")
    [series] = document("history", "model.onnx")["series"]
    assert [point["revision"] for point in series["points"]] == [first, widened]
    assert [(each["revision"], each["since"]) for each in series["changes"]] == [(widened, first)]
    Path("other").mkdir()
    monkeypatch.chdir("other")
    assert document("history", "model.onnx")["series"] == []


@pytest.mark.parametrize("is_merged", [False, True])
def test_a_range_starts_at_its_first_end_on_any_branch(is_merged):
    repository.start()
    models.dense(value=1)
    fork = commit("A model")
    git("switch", "-c", "side")
    models.dense(value=2)
    side = commit("On the side")
    git("switch", "main")
    commit("Something else")
    if is_merged:
        git("merge", "side")
    models.dense(value=3)
    last = commit("On main")
    [series] = document("history", "model.onnx", "--revisions", "side..main", *COARSE)["series"]
    expected = [side, last] if is_merged else [side, fork, last]
    assert [point["revision"] for point in series["points"]] == expected


def test_bad_ranges_are_refused():
    assert "git finds no repository" in refusal("history", models.relu(), "--revisions", "main")
    repository.start()
    commit("A model")
    commit("Something else")
    for revisions, cause in [
        ("nope..main", "no revision 'nope'"),
        ("main..main~", "has no commits"),
        ("main~...main", "is not like"),
        ("", "needs a range"),
    ]:
        assert cause in refusal("history", "model.onnx", "--revisions", revisions)
    assert "has other.onnx" in refusal("history", "other.onnx", "--revisions", "main")
    assert "one file" in refusal("history", "git:main:model.onnx")
