"""Writes a Llama, whose weights have Hugging Face's layout, as a GGUF file without a tokenizer."""

from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Weights = dict[str, NDArray[Any]]


def paired_rows(weights: NDArray[Any], heads: int) -> NDArray[Any]:
    """llama.cpp rotates neighbouring values of a head, and Hugging Face its two halves."""
    halves = weights.reshape(heads, 2, -1, weights.shape[1])
    return halves.swapaxes(1, 2).reshape(weights.shape)


def write_gguf(file: str, config: dict[str, Any], weights: Weights, kind: str = "F32") -> str:
    """`weights` have GGUF's names. Those of the matrices are stored as this `kind`."""
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads["attn_q"])
    writer.add_head_count_kv(heads["attn_k"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    for name, values in weights.items():
        part = name.split(".")[-1]
        values = paired_rows(values, heads[part]) if part in heads else values
        stored = gguf.GGMLQuantizationType[kind if values.ndim == 2 else "F32"]
        writer.add_tensor(f"{name}.weight", gguf.quantize(values, stored), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return file


def from_hugging_face(weights: Weights, layers: int) -> Weights:
    """Gives the weights GGUF's names."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    return {
        names.get_name(name.removesuffix(".weight")): values.astype(np.float32)
        for name, values in weights.items()
    }
