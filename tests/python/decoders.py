"""One tiny Llama in each of its forms, and in NumPy."""

import json
from pathlib import Path

import models
import numpy as np

from bench.gguf_writer import write_gguf

VOCABULARY, CONTEXT, LAYERS, HEADS, HEAD, WIDTH = 96, 64, 2, 2, 16, 32
CONFIG = {
    "vocab_size": VOCABULARY,
    "max_position_embeddings": CONTEXT,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "num_key_value_heads": HEADS,
    "hidden_size": WIDTH,
    "intermediate_size": WIDTH,
    "rms_norm_eps": 1e-5,
    "rope_theta": 10000.0,
}
MATRICES = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
ANGLES = np.outer(np.arange(CONTEXT), 10000.0 ** (-np.arange(0, HEAD, 2) / HEAD))
CACHES = [f"{layer}.{kind}" for layer in range(LAYERS) for kind in ("key", "value")]


def weights(noise=0.0):
    random, other = np.random.default_rng(0), np.random.default_rng(1)
    shapes = {"token_embd": (VOCABULARY, WIDTH), "output": (VOCABULARY, WIDTH)}
    shapes |= {f"blk.{i}.{name}": (WIDTH, WIDTH) for i in range(LAYERS) for name in MATRICES}
    made = {
        name: random.normal(0, 0.25, shape) + other.normal(0, noise, shape)
        for name, shape in shapes.items()
    }
    norms = [f"blk.{i}.{name}_norm" for i in range(LAYERS) for name in ("attn", "ffn")]
    made |= {name: np.ones(WIDTH) for name in (*norms, "output_norm")}
    return {name: values.astype(np.float32) for name, values in made.items()}


def logits(tokens, noise=0.0):
    """For every position, without any cache."""
    w, count = weights(noise), len(tokens)
    cos, sin = (np.tile(f(ANGLES[:count]), 2) for f in (np.cos, np.sin))

    def normed(x):
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-5)

    def rotated(x):
        return x * cos + np.concatenate([-x[..., HEAD // 2 :], x[..., : HEAD // 2]], -1) * sin

    x = w["token_embd"][tokens].astype(float)
    for i in range(LAYERS):
        wq, wk, wv, wo, gate, up, down = (w[f"blk.{i}.{name}"].T for name in MATRICES)
        q, k, v = ((normed(x) @ m).reshape(count, HEADS, HEAD).swapaxes(0, 1) for m in (wq, wk, wv))
        scores = np.tril(np.exp(rotated(q) @ rotated(k).swapaxes(1, 2) / np.sqrt(HEAD)))
        mixed = scores / scores.sum(-1, keepdims=True) @ v
        x = x + mixed.swapaxes(0, 1).reshape(count, WIDTH) @ wo
        opened = normed(x) @ gate
        x = x + (opened / (1 + np.exp(-opened)) * (normed(x) @ up)) @ down
    return normed(x) @ w["output"].T


def greedy(prompt, count):
    tokens = list(prompt)
    for _ in range(count):
        tokens.append(int(logits(tokens)[-1].argmax()))
    return tokens[len(prompt) :]


def gguf(file="model.gguf", kind="F32", **config):
    return write_gguf(file, CONFIG | config, weights(), kind)


def _norm(x, result):
    return f"""{result}2 = Mul({x}, {x}) {result}m = ReduceMean({result}2, last)
        {result}e = Add({result}m, epsilon) {result}r = Sqrt({result}e)
        {result} = Div({x}, {result}r)
    """


def _plain_attention(i):
    steps = [
        f"{x}{i}s = Reshape({x}{i}, heads) {x}{i}t = Transpose<perm=[0, 2, 1, 3]>({x}{i}s)"
        for x in "qkv"
    ]
    for x in (f"q{i}t", f"k{i}t"):
        steps += [
            f"{x}u = Gather<axis=3>({x}, other_half) {x}c = Mul({x}, cos) {x}s = Mul({x}u, sin)",
            f"{x}r = Add({x}c, {x}s)",
        ]
    return f"""{" ".join(steps)}
        present_{i}_key = Concat<axis=2>(past_{i}_key, k{i}tr)
        present_{i}_value = Concat<axis=2>(past_{i}_value, v{i}t)
        keys{i} = Transpose<perm=[0, 1, 3, 2]>(present_{i}_key) raw{i} = MatMul(q{i}tr, keys{i})
        scaled{i} = Mul(raw{i}, scale) masked{i} = Where(visible, scaled{i}, lowest)
        shares{i} = Softmax(masked{i}) mixed{i} = MatMul(shares{i}, present_{i}_value)
        back{i} = Transpose<perm=[0, 2, 1, 3]>(mixed{i}) a{i} = Reshape(back{i}, flat)"""


PLAIN_START = """
    cosines = Gather(cos_table, position_ids) cos = Unsqueeze(cosines, one)
    sines = Gather(sin_table, position_ids) sin = Unsqueeze(sines, one)
    counts = CumSum(attention_mask, second) of_keys = Unsqueeze(counts, one_two)
    ends = Add(position_ids, one) of_queries = Unsqueeze(ends, one_three)
    visible = LessOrEqual(of_keys, of_queries)"""
FUSED_START = """
    counts = ReduceSum<keepdims=0>(attention_mask, one) before = Sub(counts, one)
    lengths = Cast<to=6>(before) sizes = Shape(attention_mask) size = Gather(sizes, second)
    total = Cast<to=6>(size)"""


def _fused_attention(i):
    return f"""a{i}, present_{i}_key, present_{i}_value = com.microsoft.GroupQueryAttention
        <num_heads={HEADS}, kv_num_heads={HEADS}, do_rotary=1>
        (q{i}, k{i}, v{i}, past_{i}_key, past_{i}_value, lengths, total, cos_table, sin_table)"""


def _layer(i, attention):
    return f"""{_norm(f"x{i}", f"n{i}")}
        q{i} = MatMul(n{i}, attn_q{i}) k{i} = MatMul(n{i}, attn_k{i}) v{i} = MatMul(n{i}, attn_v{i})
        {attention(i)} o{i} = MatMul(a{i}, attn_output{i}) y{i} = Add(x{i}, o{i})
        {_norm(f"y{i}", f"m{i}")} g{i} = MatMul(m{i}, ffn_gate{i}) u{i} = MatMul(m{i}, ffn_up{i})
        s{i} = Sigmoid(g{i}) gs{i} = Mul(g{i}, s{i}) gu{i} = Mul(gs{i}, u{i})
        d{i} = MatMul(gu{i}, ffn_down{i}) x{i + 1} = Add(y{i}, d{i})"""


def _constants(fused, noise):
    w = weights(noise)
    cos, sin = np.float32(np.cos(ANGLES)), np.float32(np.sin(ANGLES))
    tables = (cos, sin) if fused else (np.tile(cos, 2), np.concatenate([-sin, sin], 1))
    return {
        **{f"{name}{i}": w[f"blk.{i}.{name}"].T for i in range(LAYERS) for name in MATRICES},
        **{"embedding": w["token_embd"], "head": w["output"].T},
        **dict(zip(("cos_table", "sin_table"), tables, strict=True)),
        **{
            "epsilon": np.float32(1e-5),
            "scale": np.float32(HEAD**-0.5),
            "lowest": np.float32(-1e9),
        },
        **{"last": [-1], "one": [1], "second": 1, "one_two": [1, 2], "one_three": [1, 3]},
        **{"heads": [0, 0, HEADS, HEAD], "flat": [0, 0, WIDTH], "end": [2**31]},
        "other_half": np.roll(np.arange(HEAD), HEAD // 2),
    }


def onnx(folder="plain", fused=False, last_only=False, noise=0.0):
    """As Optimum exports it, or if `fused`, as onnxruntime-genai's builder does."""
    size = "head_size" if fused else HEAD
    names = [cache.replace(".", "_") for cache in CACHES]
    inputs = ["int64[B, T] input_ids", "int64[B, L] attention_mask"]
    inputs += [] if fused else ["int64[B, T] position_ids"]
    inputs += [f"float[B, {HEADS}, P, {size}] past_{name}" for name in names]
    outputs = [f"float[B, S, {VOCABULARY}] logits"]
    outputs += [f"float[B, {HEADS}, L, {size}] present_{name}" for name in names]
    layers = [_layer(i, _fused_attention if fused else _plain_attention) for i in range(LAYERS)]
    kept = f"Slice(x{LAYERS}, last, end, one)" if last_only else f"Identity(x{LAYERS})"
    graph = f"""({", ".join(inputs)}) => ({", ".join(outputs)}) {{
        {FUSED_START if fused else PLAIN_START} x0 = Gather(embedding, input_ids)
        {" ".join(layers)} kept = {kept} {_norm("kept", "final")} logits = MatMul(final, head) }}"""
    for name, cache in zip(names, CACHES, strict=True):
        graph = graph.replace(f"past_{name}", f'"past_key_values.{cache}"')
        graph = graph.replace(f"present_{name}", f'"present.{cache}"')
    Path(folder).mkdir(exist_ok=True)
    if fused:
        facts = {"context_length": CONTEXT, "decoder": {"head_size": HEAD}}
        Path(folder, "genai_config.json").write_text(json.dumps({"model": facts}))
    used = {name: value for name, value in _constants(fused, noise).items() if name in graph}
    models.save(graph, file=f"{folder}/model.onnx", **used)
    return folder


def stateful(folder="stateful"):
    """As optimum-intel exports it, with a tokenizer beside it."""
    import openvino as ov
    from openvino import opset13 as ops

    model = ov.Core().read_model(f"{onnx('source')}/model.onnx")
    beams = ops.parameter([-1], np.int32, name="beam_idx")
    batch = ops.gather(ops.shape_of(model.input("input_ids")), [0], 0)
    empty = ops.broadcast(np.float32(0), ops.concat([batch, ops.constant([HEADS, 0, HEAD])], 0))
    sinks = []
    for cache in CACHES:
        past = model.input(f"past_key_values.{cache}")
        info = ov.op.util.VariableInfo()
        info.data_shape, info.data_type, info.variable_id = past.partial_shape, ov.Type.f32, cache
        variable = ov.op.util.Variable(info)
        state = ops.gather(ops.read_value(empty, variable), beams, 0)
        for reader in past.get_target_inputs():
            reader.replace_source_output(state.output(0))
        present = model.output(f"present.{cache}").get_node().input_value(0)
        sinks.append(ops.assign(ops.convert(present, np.float32), variable))
    beams.output(0).set_names({"beam_idx"})
    whole = ov.Model(model.get_results()[:1], sinks, [*model.get_parameters()[:3], beams])
    ov.save_model(whole, f"{folder}/openvino_model.xml", compress_to_fp16=False)
    Path(folder, "openvino_tokenizer.xml").write_text("<net/>")
    return folder
