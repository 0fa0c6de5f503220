"""Language models, on every runtime that generates."""

import csv
import json
import re
from pathlib import Path

import decoders
import infermeter
import models
import numpy as np
import pytest
from decoders import HEAD, HEADS, LAYERS, VOCABULARY, WIDTH
from program import QUICK, call, document, record, records, refusal, warnings

PROMPT = [5, 17, 80, 3, 41, 66, 9]
TEN = ("--input", "input_ids=prompt.npy", "--generate", "10")
ELEMENTS_PER_POSITION = LAYERS * 2 * HEADS * HEAD


@pytest.fixture(autouse=True)
def _prompt(_own_folder_and_store):
    np.save("prompt.npy", PROMPT)


@pytest.mark.parametrize(
    ("make", "runtime", "cache_bytes"),
    [
        (decoders.onnx, "onnxruntime", 4),
        (decoders.onnx, "openvino", 4),
        (lambda: decoders.onnx(fused=True), "onnxruntime", 4),
        (decoders.stateful, "openvino", 4),
        (decoders.gguf, "llama.cpp", 2),
    ],
    ids=["plain", "plain on openvino", "fused", "stateful", "gguf"],
)
def test_the_tokens_are_a_plain_loops(make, runtime, cache_bytes):
    expected = decoders.greedy(PROMPT, 10)
    assert len(set(expected)) > 5
    single, triple = records(make(), "--runtime", runtime, *TEN, "--batch", "1,3")
    for result in (single, triple):
        made, batch = result["generation"], result["batch"]
        assert made["token_ids"] == expected
        assert (made["prompt_tokens"], made["generated_tokens"]) == (7, 10)
        assert made["tokens_per_s"] == pytest.approx(batch * 1e3 / made["tpot_ms"]["median"])
        assert made["prefill_tokens_per_s"] == pytest.approx(
            batch * 7e3 / made["ttft_ms"]["median"]
        )
        cache = batch * 16 * ELEMENTS_PER_POSITION * cache_bytes
        assert made["cache_mb"] == pytest.approx(cache / 1e6, rel=0.1)
        assert [each["depth"] for each in made["by_depth"]] == list(range(7, 16))
        assert made["logits_for_all_positions"] == ("all_logits" in warnings(result))
        assert made["logits_for_all_positions"] == (runtime != "llama.cpp")


def test_the_macs_are_those_of_the_whole_generation():
    result = record(decoders.onnx(last_only=True), *TEN)
    dense = 16 * LAYERS * 7 * WIDTH**2 + 10 * WIDTH * VOCABULARY
    attention = LAYERS * 2 * WIDTH * (7 * 7 + sum(range(8, 17)))
    assert result["model"]["macs"] == dense + attention
    assert "all_logits" not in warnings(result)


def test_one_table_compares_three_runtimes_at_the_same_defaults():
    files = (decoders.onnx(), decoders.stateful(), decoders.gguf())
    done = call("compare", *files, *QUICK)
    assert done.returncode == 0, done.stderr
    rows = re.findall(r"(?m)^\S+ +(\S+) .*s \(.* to .*\) .*\(.* to .*\)", done.stdout)
    assert rows == ["onnxruntime", "openvino", "llama.cpp"]
    for result in infermeter.results():
        assert (result.generation.prompt_tokens, result.generation.generated_tokens) == (52, 12)
        assert result.similarity is None or result.similarity.kl_divergence < 1e-4
    assert [each.similarity is not None for each in infermeter.results()] == [False, True, True]


def test_fidelity_is_that_on_the_baselines_tokens():
    tokens = PROMPT + decoders.greedy(PROMPT, 30)
    first, second = (decoders.logits(tokens, noise)[6:-1] for noise in (0, 0.02))
    p, q = (x - np.log(np.exp(x).sum(-1, keepdims=True)) for x in (first, second))
    forms = (decoders.onnx("a"), decoders.onnx("b", fused=True, noise=0.02))
    old, new = records(*forms, *TEN[:2], "--generate", "30", command="compare")
    same = np.equal(old["generation"]["token_ids"], new["generation"]["token_ids"]).mean()
    similarity = new["similarity"]
    assert same < similarity["top1_agreement"] == (p.argmax(1) == q.argmax(1)).mean() < 1
    assert similarity["kl_divergence"] == pytest.approx((np.exp(p) * (p - q)).sum(1).mean(), 1e-3)


def test_without_a_prompt_fidelity_is_not_that_of_one_repeated_token():
    def parrot(file, doubt):
        """Its likeliest token is always 0, after which both forms have the same scores."""
        scores = np.full((4, 4), -doubt, np.float32)
        scores[0], scores[:, 0] = -1, 0
        graph = """(int64[B, T] input_ids, float[B, 1, P, 1] "past_key_values.0.key")
            => (float[B, T, 4] logits, float[B, 1, P, 1] "present.0.key") {
            logits = Gather(w, input_ids) "present.0.key" = Identity("past_key_values.0.key") }"""
        return models.save(graph, file=file, w=scores)

    forms = (parrot("a.onnx", 1), parrot("b.onnx", 9))
    old, new = records(*forms, "--prompt", "1", "--generate", "200", command="compare")
    assert set(old["generation"]["token_ids"]) == {0}
    # Each of the half of the drawn tokens that are not 0 is followed by a divergence of 3.5 nats.
    assert new["similarity"]["kl_divergence"] == pytest.approx(0.52 * 3.46, rel=0.2)


def test_another_runtimes_scores_are_checked_and_a_runtime_without_a_decoder_is_skipped():
    done = call("run", decoders.onnx(), "--runtime", "openvino,opencv", *TEN, *QUICK, "--json")
    [result] = json.loads(done.stdout)["results"]
    assert (result["output_check"]["passed"], len(result["output_check"]["outputs"])) == (True, 8)
    assert "opencv cannot generate" in done.stderr


def test_gates_sweeps_exports_and_python_have_the_figures():
    model = decoders.gguf()
    flags = ("--prompt", "4,8", "--generate", "1,3", "--repetitions", "3", "--budget", "50ms")
    swept = records(model, *flags, command="sweep")
    assert [each["generation"]["tpot_ms"] is None for each in swept] == [True, False] * 2
    assert all(each["reused"] for each in records(model, *flags, command="sweep"))
    document("export", "all.csv")
    rows = list(csv.DictReader(Path("all.csv").read_text("utf-8-sig").splitlines()))
    assert {(row["prompt"], bool(row["tokens_per_s"])) for row in rows} == {
        (prompt, has_steps) for prompt in "48" for has_steps in (False, True)
    }
    for gate, status in (("ttft>1s", 0), ("tpot>1us", 3), ("tokens_per_s<1", 0), ("cache>1kB", 3)):
        assert (
            infermeter.run(model, generate=5, prompt=4, budget=0.001, fail_if=gate).exit_status
            == status
        )


@pytest.mark.parametrize(
    ("make", "product"),
    [(decoders.gguf, "blk.1.attn_q"), (decoders.onnx, "q1"), (decoders.stateful, "q1")],
)
def test_layers_cover_the_prompt_and_every_step(make, product):
    [result] = records(make(), *TEN, command="layers")
    [row] = [each for each in result["layers"] if product in (each["name"], *each["nodes"])]
    assert (row["macs"], row["bytes"]) == (16 * WIDTH**2, None)
    assert row["ms"] < result["latency_ms"]["median"]


def test_a_board_a_fleet_a_pipeline_and_a_server_generate(sshd, nats, agent):
    model = decoders.gguf()
    for target in (sshd.flags(), nats.flags(), ("--concurrency", "2")):
        assert record(model, *TEN, *target)["generation"]["token_ids"] == decoders.greedy(
            PROMPT, 10
        )
    Path("both.toml").write_text(
        f'[[stage]]\nmodel = "{models.relu()}"\n[[stage]]\nmodel = "{model}"\ncalls = 2\n'
    )
    shapes = [each["shape"] for each in record("both.toml", "--prompt", "5")["inputs"]]
    assert shapes == [[1, 8], [1, 5]]


@pytest.mark.parametrize("make", [decoders.onnx, lambda: decoders.onnx(fused=True), decoders.gguf])
def test_a_prompt_past_the_context_is_refused(make):
    assert "context has 64" in refusal("run", make(), "--prompt", "60", "--generate", "6")
    assert record(make(), "--prompt", "60", "--generate", "5")["status"] == "ok"


def test_the_memory_check_counts_the_cache():
    model = decoders.gguf(max_position_embeddings=2**30)
    error = refusal("run", model, "--prompt", "1", "--generate", "10000000", "--batch", "1000")
    assert "with a cache of 2.56 TB" in error


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--prompt 8 --input input_ids=prompt.npy", "has only 7 tokens"),
        ("--prompt 2 --input input_ids=96", "96 is no token"),
        ("--generate 2 --input attention_mask=1", "takes only input_ids"),
        ("--generate 2 --dim T=4", "use --prompt"),
        ("--generate 2 --sizes fixed", "sizes change with each token"),
        ("--generate 2 --data prompt.npy", "--data cannot"),
        ("--generate 0", "--generate"),
        ("--dim T=1 --dim L=1 --dim P=0 --fail-if ttft>1s", "needs a language model"),
    ],
)
def test_what_a_generation_cannot_take_is_refused(flags, words):
    assert words in refusal("run", decoders.onnx(), *flags.split())


def test_another_convention_is_refused_with_the_names_looked_for():
    without_cache = (
        "(int64[B, T] input_ids) => (float[B, T, 4] logits) { logits = Gather(w, input_ids) }"
    )
    for model, cause in (
        (models.relu("relu.onnx"), "no input 'input_ids'"),
        (models.save(without_cache, w=models.ones(4, 4)), "it has no cache"),
    ):
        error = refusal("run", model, "--generate", "2")
        assert (cause in error, "past_key_values.N.key" in error) == (True, True)
    assert "cannot be compared with one call" in refusal("compare", decoders.gguf(), "relu.onnx")
    Path(decoders.onnx(fused=True), "genai_config.json").unlink()
    assert "--dim head_size=N" in refusal("run", "plain", "--generate", "2")
    assert record("plain", *TEN, "--dim", "head_size=16")["generation"]["cache_mb"] > 0
