"""GGUF files, and llama.cpp's builds and options."""

import random
import subprocess
from pathlib import Path

import decoders
from program import call, document, failure, record, records, refusal, warnings


def test_a_file_tells_its_weights_and_its_precision():
    found = document("inspect", decoders.gguf(kind="Q8_0"))
    assert (found["format"], found["precision"]) == ("gguf", "q8_0")
    assert found["parameters"] == sum(each.size for each in decoders.weights().values())


def test_a_truncated_or_damaged_file_is_refused():
    whole = Path(decoders.gguf()).read_bytes()
    for size in (6, 200, len(whole) // 2, len(whole) - 1):
        Path("cut.gguf").write_bytes(whole[:size])
        assert "truncated" in refusal("run", "cut.gguf")
    chance = random.Random(0)
    for _ in range(40):
        damaged = bytearray(whole)
        damaged[chance.randrange(4, 1800)] = chance.choice((0, 9, 127, 255))
        Path("damaged.gguf").write_bytes(damaged)
        assert call("inspect", "damaged.gguf").returncode in (0, 2)


def test_the_build_and_its_settings_are_recorded():
    # Flash attention would round the keys to fp16 on both sides.
    options = ("--option", "type_k=f32,f16", "--option", "flash_attn=0")
    plain, narrow = records(decoders.gguf(), *options, command="compare")
    assert "CPU : " in plain["runtime"]["build"]
    assert "slow_build" not in warnings(plain)
    assert (plain["runtime"]["settings"]["type_k"], narrow["output_check"]["passed"]) == (
        "f32",
        True,
    )
    assert narrow["generation"]["cache_mb"] < 0.7 * plain["generation"]["cache_mb"]
    assert 0 < narrow["similarity"]["kl_divergence"] < 1e-3


def test_a_prompt_may_be_longer_than_a_batch():
    flags = (decoders.gguf(), "--prompt", "40", "--generate", "4")
    whole, in_parts = record(*flags), record(*flags, "--option", "n_batch=16")
    assert whole["generation"]["token_ids"] == in_parts["generation"]["token_ids"]


def test_an_unknown_build_is_refused():
    Path("other.c").write_text('const char* ggml_version(void) { return "0.9.4"; }')
    subprocess.run(["gcc", "-shared", "-o", "libllama.so", "other.c"], check=True)
    error = failure(decoders.gguf(), "--runtime", "llama.cpp=libllama.so")
    assert "with ggml 0.9.4, has an unknown binary interface" in error


def test_a_default_count_is_the_same_for_every_prompt():
    short, long = (each["generation"] for each in records(decoders.gguf(), "--prompt", "8,60"))
    assert short["generated_tokens"] == long["generated_tokens"] == 4


def test_tokens_that_were_timed_without_load_pass_no_gate_of_a_server():
    served = (decoders.gguf(), "--prompt", "4", "--generate", "2", "--concurrency", "1")
    assert "only whole responses" in refusal("run", *served, "--fail-if", "ttft>1s")
    record(*served)
    done = call("results", "--fail-if", "ttft>1s")
    assert (done.returncode, "only without load" in done.stderr) == (4, True)


def test_a_step_that_does_not_fit_a_batch_is_refused():
    assert "at least the batch of 4" in failure(
        decoders.gguf(), "--option", "n_batch=2", "--batch", "4"
    )
