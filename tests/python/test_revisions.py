"""Models from git, and the revisions that records carry."""

import os
import shutil
from pathlib import Path

import models
import pytest
from program import QUICK, call, document, record, records, refusal, warnings

from bench import repository
from bench.repository import commit, git


@pytest.fixture(autouse=True)
def _repository(_own_folder_and_store, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    repository.start()


def parameters(model):
    return document("inspect", model)["parameters"]


def state_of_checkout():
    files = [Path(".git/index"), *Path().glob("*.onnx"), *Path().glob("*.bin")]
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files}


def use_lfs():
    git("lfs", "install", "--local")
    git("lfs", "track", "*.onnx", "*.bin")


@pytest.mark.parametrize("in_lfs", [False, True])
def test_a_revision_brings_its_weights_and_leaves_the_checkout_alone(in_lfs, monkeypatch):
    if in_lfs:
        use_lfs()
    digest = record(models.with_external_data())["model"]["digest"]
    first = commit("With external weights")
    Path("weights.bin").unlink()
    models.dense(size=8)
    git("add", "--all")
    models.dense(size=4)
    before = state_of_checkout()
    Path("temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("temporary").absolute()))
    old, new = records("git:main:model.onnx", "model.onnx", command="compare")
    assert (old["revision"], old["model"]["digest"]) == (first, digest)
    assert (new["revision"], new["model"]["parameters"]) == (None, 16)
    assert old["model"]["path"] == new["model"]["path"]
    assert state_of_checkout() == before
    assert not list(Path("temporary").iterdir())
    assert f"model.onnx at {first[:7]}" in call("results").stdout


@pytest.mark.parametrize("in_lfs", [False, True])
def test_only_an_unchanged_file_has_the_work_trees_revision(in_lfs):
    if in_lfs:
        use_lfs()
    models.with_external_data()
    assert record("model.onnx")["revision"] is None
    head = commit("A model")
    assert record("model.onnx")["revision"] == head
    weights = Path("weights.bin")
    weights.write_bytes(bytes(4) + weights.read_bytes()[4:])
    assert record("model.onnx")["revision"] is None


def test_measuring_a_file_runs_nothing_that_its_repository_names():
    models.relu()
    Path(".gitattributes").write_text("*.onnx filter=own\n")
    head = commit("A model")
    for setting in ("core.fsmonitor", "filter.own.clean", "filter.own.smudge"):
        git("config", setting, "touch ran; cat")
    os.utime("model.onnx", (0, 0))
    assert record("model.onnx")["revision"] == head
    assert not Path("ran").exists()


def test_paths_are_as_in_git_or_from_the_present_folder(monkeypatch):
    Path("a b/only").mkdir(parents=True)
    models.dense(size=2)
    models.dense("a b/model.onnx", size=3)
    models.dense("a b/only/here.onnx", size=4)
    Path("link.onnx").symlink_to("a b/only/here.onnx")
    commit("Models")
    assert [parameters(f"git:main:{path}") for path in ("link.onnx", "a b/only")] == [16, 16]
    monkeypatch.chdir("a b")
    paths = ("link.onnx", "./model.onnx", "../model.onnx", "only/here.onnx")
    assert [parameters(f"git:main:{path}") for path in paths] == [16, 9, 4, 16]
    assert "could be a b/model.onnx or model.onnx" in refusal("run", "git:main:model.onnx")


def test_a_link_to_a_folder_leads_where_it_did_then():
    for size in (2, 3):
        Path(f"v{size}").mkdir()
        models.dense(f"v{size}/model.onnx", size=size)
        Path("current").unlink(missing_ok=True)
        Path("current").symlink_to(f"v{size}")
        commit("Another model")
    assert [parameters(f"git:{each}:current/model.onnx") for each in ("main~", "main")] == [4, 9]


def test_a_model_of_two_files_comes_whole():
    import openvino

    openvino.save_model(openvino.Core().read_model(models.dense(size=8)), "net.xml")
    commit("An IR")
    digest = record("net.xml")["model"]["digest"]
    assert record("git:main:net.bin")["model"]["digest"] == digest


def test_a_file_that_has_left_lfs_is_still_found():
    use_lfs()
    models.dense(size=5)
    commit("In LFS")
    Path(".gitattributes").unlink()
    commit("No longer")
    assert parameters("git:main~:model.onnx") == 25


def test_what_git_cannot_give_has_a_clear_error(tmp_path_factory, monkeypatch):
    use_lfs()
    models.relu()
    Path("cut.tflite").write_text("no model")
    commit("A model")
    assert "has no revision 'nope'" in refusal("run", "git:nope:model.onnx")
    assert "has no revision '--all'" in refusal("run", "git:--all:model.onnx")
    assert "main has no file modle.onnx" in refusal("compare", "git:main:modle.onnx", "model.onnx")
    assert "named like git:main:model.onnx" in refusal("run", "git:model.onnx")
    assert "outside the repository" in refusal("run", "git:main:../model.onnx")
    assert "git:main:cut.tflite: cut.tflite: it is not" in refusal("run", "git:main:cut.tflite")
    shutil.rmtree(".git/lfs/objects")
    for command in (("run", "git:main:model.onnx"), ("history", "model.onnx", "--revisions=main")):
        assert "the Git LFS object of model.onnx is missing" in refusal(*command)
    monkeypatch.chdir(tmp_path_factory.mktemp("plain"))
    assert "git finds no repository" in refusal("run", "git:main:model.onnx")


def test_a_new_model_is_measured_and_only_held_to_fixed_limits():
    commit("Nothing yet")
    pair = ("git:main:model.onnx", models.dense(size=512), "--fail-if-slower", "1%")
    results = records(*pair, "--batch", "1,64", command="compare")
    assert [each["versus_baseline"] for each in results] == [None, None]
    assert "main has no model.onnx" in warnings(results[0])["new_model"]
    assert call("compare", *pair, *QUICK, "--fail-if", "size>1kB").returncode == 3


def test_a_renamed_or_ignored_model_does_not_pass_as_new():
    models.dense("old.onnx", size=4)
    Path(".gitignore").write_text("built.onnx\n")
    commit("A model")
    assert "git ignores it" in refusal("compare", "git:main:built.onnx", models.relu("built.onnx"))
    git("mv", "old.onnx", "model.onnx")
    pair = ("git:main:model.onnx", models.dense(size=64), "--fail-if-worse", "size=10%")
    old, _ = records(*pair, command="compare", status=3)
    assert old["model"]["name"] == "old.onnx"


def test_a_plan_and_a_board_take_a_revision(sshd):
    models.with_external_data()
    git("add", "model.onnx", "weights.bin")
    git("commit", "-m", "A model")
    Path("weights.bin").unlink()
    Path("plan.toml").write_text('models = ["git:main:model.onnx"]\n')
    [swept] = records("plan.toml", *sshd.flags(), command="sweep")
    assert (swept["status"], swept["revision"]) == ("ok", git("rev-parse", "main"))
    Path("plan.toml").write_text(f'models = ["git:main:{Path("model.onnx").absolute()}"]\n')
    assert "another repository" in call("sweep", "plan.toml").stderr
