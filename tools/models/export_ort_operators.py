#!/usr/bin/env python
"""Write a small case for each form of ONNX Runtime's own operators, with that runtime's outputs.

python tools/models/export_ort_operators.py suites/models/ort_operators
"""

import argparse
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx import TensorProto, helper, numpy_helper

Feed = dict[str, np.ndarray]
RANDOM = np.random.default_rng(1)
HEAD = 16


@dataclass
class Case:
    name: str
    nodes: Sequence[onnx.NodeProto]
    feeds: Sequence[Feed]
    weights: dict[str, Any] = field(default_factory=dict)
    # What ONNX Runtime runs in place of `nodes`, where it has no CPU kernel for them.
    equivalent: Sequence[onnx.NodeProto] = ()


def node(op: str, inputs: str, outputs: str, **attributes: Any) -> onnx.NodeProto:
    """Of ONNX Runtime's domain, unless `op` starts with a dot. A dash is an absent value."""
    ins, outs = ([name.strip("-") for name in names.split()] for names in (inputs, outputs))
    domain = "" if op.startswith(".") else "com.microsoft"
    return helper.make_node(op.lstrip("."), ins, outs, domain=domain, **attributes)


def normal(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape, np.float32)


def codes(*shape: int, dtype: type = np.uint8) -> np.ndarray:
    return RANDOM.integers(0, 256, shape).astype(dtype)


def i32(*values: Any) -> np.ndarray:
    return np.array(values, np.int32)


def tables(columns: int) -> Feed:
    angles = normal(12, columns)
    return {"cos": np.cos(angles), "sin": np.sin(angles)}


def gqa_feed(new: int, past: int, lengths: list[int], is_packed: bool = False) -> Feed:
    """Four heads of queries, and two of keys. A cache is zero where it is not in use."""
    batch = len(lengths)
    used = (np.arange(past) < i32(*lengths)[:, None] - new)[:, None, :, None]
    widths = {"q": 8} if is_packed else {"q": 4, "k": 2, "v": 2}
    return {name: normal(batch, new, heads * HEAD) for name, heads in widths.items()} | {
        "past_k": normal(batch, 2, past, HEAD) * used,
        "past_v": normal(batch, 2, past, HEAD) * used,
        "last": i32(*lengths) - 1,
        "total": np.array(max(lengths), np.int32),
    }


def gqa(rest: str = "", first: str = "q k v", more: str = "", **attributes: Any) -> onnx.NodeProto:
    inputs, outputs = f"{first} past_k past_v last total {rest}", f"y keys values {more}"
    return node("GroupQueryAttention", inputs, outputs, num_heads=4, kv_num_heads=2, **attributes)


def group_query_attentions() -> Iterator[Case]:
    # A prompt, a step of sequences with their own lengths, more of a prompt, and one in a buffer.
    calls = [(3, 0, [3, 3]), (1, 4, [5, 2]), (2, 4, [6]), (1, 7, [3, 5])]

    def feeds(is_packed: bool = False) -> list[Feed]:
        return [gqa_feed(*call, is_packed) for call in calls]

    packed = gqa("cos sin", "q - -", do_rotary=1)
    yield Case("gqa_packed_rotary", [packed], feeds(is_packed=True), tables(HEAD // 2))
    options: dict[str, Any] = {"local_window_size": 2, "softcap": 1.5, "scale": 0.4}
    yield Case("gqa_window_softcap", [gqa(**options)], feeds())
    yield Case("gqa_sinks", [gqa("- - - - sinks")], feeds()[:2], {"sinks": normal(4)})
    yield Case("gqa_smooth_softmax", [gqa(smooth_softmax=1)], feeds()[1:3])
    yield Case("gqa_weights_out", [gqa(more="weights", qk_output=2)], feeds()[::2])
    yield Case("gqa_bidirectional", [gqa(causal=0)], feeds()[::2])

    given = feeds()
    for feed, (new, _, lengths) in zip(given, calls, strict=True):
        feed["positions"] = RANDOM.integers(0, 9, (len(lengths), new))
        feed["bias"] = normal(1, 4, new, max(lengths))
    turned = gqa("cos sin positions bias", do_rotary=1, rotary_interleaved=1)
    yield Case("gqa_positions_bias", [turned], given, tables(HEAD // 2))

    # What the rows of padding give is not defined, so a product clears them.
    def cleared(attention: onnx.NodeProto) -> list[onnx.NodeProto]:
        return [attention, node(".Where", "real y zero", "rows")]

    def real(new: int, counts: list[int]) -> Feed:
        return {"real": (np.arange(new) < i32(*counts)[:, None])[:, :, None]}

    rotary = tables(HEAD // 2) | {"zero": np.zeros(1, np.float32)}
    prompts = [gqa_feed(4, past, [4, 2]) | real(4, [4, 2]) for past in (0, 6)]
    yield Case("gqa_right_padded", cleared(gqa("cos sin", do_rotary=1)), prompts, rotary)
    chunk = gqa_feed(3, 8, [6, 4]) | real(3, [3, 1]) | {"counts": i32(3, 1)}
    chunk["past_k"][1, :, :3], chunk["past_v"][1, :, :3] = normal(2, 2, 3, HEAD)
    padded = gqa("cos sin - - - - - - - counts", do_rotary=1)
    padded.output[1:] = ["unused_keys", "unused_values"]
    yield Case("gqa_padded_chunk", cleared(padded), [chunk], rotary)

    apart = []
    for x in "qk":
        apart += [
            node(".Reshape", f"{x} heads", f"{x}1"),
            node(".SimplifiedLayerNormalization", f"{x}1 {x}_norm", f"{x}2", epsilon=0.01),
            node(".Reshape", f"{x}2 rows", f"{x}3"),
        ]
    weights = {"q_norm": normal(HEAD), "k_norm": normal(HEAD)} | tables(HEAD // 2)
    weights |= {"heads": np.array([0, 0, -1, HEAD]), "rows": np.array([0, 0, -1])}
    normed = gqa("cos sin - - - - - q_norm k_norm", do_rotary=1, qk_norm_epsilon=0.01)
    apart.append(gqa("cos sin", "q3 k3 v", do_rotary=1))
    yield Case("gqa_norms", [normed], feeds()[:2], weights, apart)


def multi_head_attentions() -> Iterator[Case]:
    def mha(inputs: str, outputs: str = "y", **attributes: Any) -> list[onnx.NodeProto]:
        return [node("MultiHeadAttention", inputs, outputs, num_heads=2, **attributes)]

    def qkv(new: int, keys: int, values: int = 8) -> Feed:
        return {"q": normal(2, new, 8), "k": normal(2, keys, 8), "v": normal(2, keys, values)}

    masks = [i32(5, 2), i32([1, 1, 0, 1, 0], [0, 0, 0, 0, 0]), i32(*codes(2, 3, 5) % 2)]
    masks.append(i32(4, 1, 0, 3, 6, 0, 5, 10))
    for name, mask in zip(("lengths", "keys", "pairs", "offsets"), masks, strict=True):
        feed = qkv(3, 5, 12) | {"mask": mask, "scores": normal(1, 2, 3, 5)}
        masked = mha("q k v bias mask scores", mask_filter_value=-7.0, scale=0.3)
        yield Case(f"mha_mask_of_{name}", masked, [feed], {"bias": normal(28)})

    def past(length: int) -> Feed:
        return {"past_k": normal(2, 2, length, 4), "past_v": normal(2, 2, length, 4)}

    causal = mha("q k v - - - past_k past_v", "y keys values", unidirectional=1)
    steps = [qkv(new, new) | past(length) for new, length in ((3, 0), (1, 3), (2, 4))]
    yield Case("mha_past", causal, steps)
    heads = {"q": normal(2, 3, 8), "k": normal(2, 2, 5, 4), "v": normal(2, 2, 5, 4)}
    yield Case("mha_cross", mha("q k v bias", "y - - scores"), [heads], {"bias": normal(24)})
    yield Case("mha_one_query", mha("q k v", unidirectional=1), [qkv(1, 4), qkv(3, 3)])

    def unpacked(x: str, names: str) -> list[onnx.NodeProto]:
        split = node(".Split", x, " ".join(f"{n}5" for n in names), axis=3, num_outputs=len(names))
        return [split, *(node(".Reshape", f"{n}5 rows", n) for n in names), *mha("q k v")]

    rows = {"rows": np.array([0, 0, -1])}
    yield Case(
        "mha_packed_qkv", mha("x"), [{"x": normal(2, 3, 2, 3, 4)}], rows, unpacked("x", "qkv")
    )
    feed = {"q": normal(2, 3, 8), "x": normal(2, 5, 2, 2, 4)}
    yield Case("mha_packed_kv", mha("q x"), [feed], rows, unpacked("x", "kv"))

    # A buffer of 5 that has 3 positions in use, where each of two beams came from either.
    feed = (
        qkv(1, 1) | past(5) | {"used": i32(3), "origins": i32([[1, 0, 1, 0, 0], [0, 0, 1, 1, 1]])}
    )
    sources = np.array(
        [[[b, h, t] for t, b in enumerate(beam[:3])] for beam in feed["origins"][0] for h in (0, 1)]
    )
    gathered = [node(".GatherND", f"past_{x} sources", f"own_{x}") for x in "kv"]
    yield Case(
        "mha_beams",
        mha("q k v - - - past_k past_v used origins"),
        [feed],
        {"sources": sources.reshape(2, 2, 3, 3).astype(np.int64)},
        [*gathered, *mha("q k v - - - own_k own_v", "y unused_keys unused_values")],
    )


def projecting_attentions() -> Iterator[Case]:
    weights = {"w": normal(6, 28) / 2, "bias": normal(28)}
    encoder = node(
        "Attention", "x w bias mask - scores", "y", num_heads=2, qkv_hidden_sizes=[8, 8, 12]
    )
    feeds = [
        {"x": normal(2, 5, 6), "mask": mask, "scores": normal(2, 1, 5, 5)}
        for mask in (i32(5, 3), i32(5, 4, 2, 1))
    ]
    yield Case("attention_encoder", [encoder], feeds, weights)

    steps = [
        {
            "x": normal(2, new, 8),
            "past": normal(2, 2, 2, old, 4),
            "mask": np.ones((2, old + new), np.int32),
        }
        for new, old in ((3, 2), (1, 5))
    ]
    for step in steps:
        step["mask"][1, 0] = 0
    decoder = node("Attention", "x w bias mask past", "y present", num_heads=2, unidirectional=1)
    yield Case("attention_past", [decoder], steps, {"w": normal(8, 24) / 2, "bias": normal(24)})

    inputs = "x w bias x_scale w_scale mask x_zero w_zero past"
    weights = {
        "w": codes(8, 24),
        "bias": normal(24),
        "w_scale": normal(24) / 99,
        "w_zero": codes(24),
    }
    weights |= {"x_scale": np.array(0.01, np.float32), "x_zero": np.array(120, np.uint8)}
    quantized = node("QAttention", inputs, "y present", num_heads=2, unidirectional=1)
    yield Case("attention_quantized", [quantized], [steps[0] | {"x": codes(2, 3, 8)}], weights)


def embeddings() -> Iterator[Case]:
    rotary = "x positions cos sin"
    places = RANDOM.integers(0, 12, (2, 3))
    whole = [node("RotaryEmbedding", rotary, "y")]
    yield Case("rotary_rows", whole, [{"x": normal(2, 3, 16), "positions": places}], tables(4))
    part = [
        node("RotaryEmbedding", rotary, "y", interleaved=1, num_heads=2, rotary_embedding_dim=4)
    ]
    feed = {"x": normal(2, 2, 3, 10), "positions": np.array([5])}
    yield Case("rotary_part_of_heads", part, [feed], tables(2))

    shapes = {"words": (9, 8), "places": (6, 8), "segments": (2, 8), "gamma": (8,), "beta": (8,)}
    feed = {"ids": i32(*codes(2, 4) % 9), "kinds": i32(*codes(2, 4) % 2)}
    feed["mask"] = i32([1, 1, 1, 1], [1, 1, 0, 0])
    inputs = f"ids kinds {' '.join(shapes)} mask"
    nodes = [
        node("EmbedLayerNormalization", inputs, "y lengths sum", epsilon=0.1),
        node("EmbedLayerNormalization", "ids - words places - gamma beta - at", "z none"),
    ]
    weights = {name: normal(*shape) for name, shape in shapes.items()}
    yield Case("embed_norm", nodes, [feed | {"at": i32([5, 0, 2, 2])}], weights)
    weights = {name: codes(*shape) for name, shape in shapes.items()}
    weights |= {f"{name}_scale": np.abs(normal()) / 50 for name in shapes}
    weights |= {f"{name}_zero": codes() for name in shapes}
    inputs += " " + " ".join(list(weights)[len(shapes) :])
    yield Case(
        "embed_norm_quantized",
        [node("QEmbedLayerNormalization", inputs, "y lengths")],
        [feed],
        weights,
    )


def packed_weights() -> Iterator[Case]:
    nodes, weights = [], {"order": i32(*RANDOM.permutation(80) // 16)}
    forms = [(4, 32, ""), (4, 16, "packed"), (4, 64, "float"), (8, 32, "packed"), (8, 16, "")]
    for i, (bits, block, zeros) in enumerate([*forms, (2, 16, "packed"), (4, 16, "reordered")]):
        groups = -(-80 // block)
        weights |= {f"w{i}": codes(5, groups, block * bits // 8), f"s{i}": normal(5 * groups)}
        weights[f"z{i}"] = (
            normal(5, groups) + 8 if zeros == "float" else codes(5, -(-groups * bits // 8))
        )
        rest = "order" if zeros == "reordered" else "- bias" * (i % 2)
        # ONNX Runtime 1.32 ignores the packed zero points of a reordered layer.
        inputs = f"x w{i} s{i} {f'z{i}' if zeros in ('packed', 'float') else '-'} {rest}"
        nodes.append(node("MatMulNBits", inputs, f"y{i}", K=80, N=5, bits=bits, block_size=block))
    feeds = [{"x": normal(1, rows, 80)} for rows in (1, 14)]
    yield Case("matmul_nbits", nodes, feeds, weights | {"bias": normal(5)})

    def nibbles(kind: int, *shape: int) -> TensorProto:
        return helper.make_tensor(
            "", kind, shape, codes(-(-int(np.prod(shape)) // 2)).tobytes(), raw=True
        )

    def gather(inputs: str, output: str, **attributes: int) -> onnx.NodeProto:
        return node("GatherBlockQuantized", inputs, output, block_size=16, **attributes)

    nodes = [
        gather("bytes ids scales", "middle"),
        gather("bytes ids scales byte_zeros", "packed"),
        gather("wide ids scales wide_zeros", "eight", bits=8),
        gather("signed ids scales", "symmetric"),
        gather("unsigned ids scales zeros", "asymmetric"),
        gather("columns ids column_scales", "across", gather_axis=1, quantize_axis=0),
        gather("along ids few_scales", "within", gather_axis=1, quantize_axis=1),
    ]
    weights = {"bytes": codes(7, 24), "scales": normal(7, 3), "byte_zeros": codes(7, 2)}
    weights |= {"wide": codes(7, 48), "wide_zeros": codes(7, 3)}
    weights |= {
        "signed": nibbles(TensorProto.INT4, 7, 48),
        "columns": nibbles(TensorProto.INT4, 20, 7),
    }
    weights |= {
        "unsigned": nibbles(TensorProto.UINT4, 7, 40),
        "zeros": nibbles(TensorProto.UINT4, 7, 3),
    }
    weights |= {"along": nibbles(TensorProto.INT4, 2, 40)}
    weights |= {"column_scales": normal(2, 7), "few_scales": normal(2, 3)}
    feeds = [{"ids": np.array(ids)} for ids in ([[6, 0, 3], [-1, 2, -7]], [[7, 35, -8]])]
    yield Case("gather_block_quantized", nodes, feeds, weights)


def fusions() -> Iterator[Case]:
    weights = {"gamma": normal(6), "beta": normal(6), "bias": normal(6), "w": normal(6, 6)}
    feed = {"x": normal(2, 3, 6), "skip": normal(2, 3, 6)}
    nodes = [
        node("SkipLayerNormalization", "x skip gamma beta bias", "centered - - sum", epsilon=0.1),
        node("SkipSimplifiedLayerNormalization", "x skip gamma bias", "rms - - same_sum"),
        node("Gelu", "x", "gelu"),
        node("BiasGelu", "x bias", "bias_gelu"),
        node("FastGelu", "x bias", "fast_gelu"),
        node("QuickGelu", "x", "quick_gelu", alpha=1.2),
        node("FusedMatMul", "x skip", "product", transBatchA=1, transBatchB=1, transB=1, alpha=0.5),
    ]
    yield Case("norms_and_gelus", nodes, [feed], weights)

    nodes = [node("BiasSplitGelu", "x bias", "a"), node("GemmFastGelu", "x w bias", "b")]
    nodes.append(node("BiasAdd", "x bias skip", "c"))
    apart = [
        node(".Add", "x bias", "sum"),
        node(".Split", "sum", "left right", axis=2, num_outputs=2),
    ]
    apart += [
        node("Gelu", "right", "gate"),
        node(".Mul", "left gate", "a"),
        node(".Add", "sum skip", "c"),
    ]
    apart += [node(".MatMul", "x w", "product"), node("FastGelu", "product bias", "b")]
    yield Case("gelus_of_gpus", nodes, [feed], weights, apart)

    nodes = [
        node(
            "FusedGemm",
            "m w bias",
            "gemm",
            transB=1,
            beta=2.0,
            activation="LeakyRelu",
            activation_alpha=0.3,
        )
    ]
    for name, parameters in (
        ("Relu", []),
        ("Tanh", []),
        ("Sigmoid", []),
        ("Clip", [-1.0, 0.5]),
        ("HardSigmoid", [0.3, 0.4]),
    ):
        given = {"activation_params": parameters} if parameters else {}
        nodes.append(
            node(
                "FusedConv",
                "image filter bias addend",
                name,
                activation=name,
                pads=[1, 0, 0, 0],
                **given,
            )
        )
    feed = {"m": normal(3, 6), "image": normal(1, 2, 3, 3), "addend": normal(1, 6, 3, 2)}
    yield Case("fused_activations", nodes, [feed], weights | {"filter": normal(6, 2, 2, 2)})


def diffusion() -> Iterator[Case]:
    nodes = [
        node("NhwcConv", "x filter bias", "c", pads=[1, 0, 0, 0]),
        node("SkipGroupNorm", "c gamma beta skip bias", "s sum", groups=2, activation=1),
        node("GroupNorm", "s gamma beta", "y", groups=3, activation=0, epsilon=0.1),
    ]
    first: dict[str, Any] = {"perm": [0, 3, 1, 2]}
    last: dict[str, Any] = {"perm": [0, 2, 3, 1]}
    apart = [
        node(".Transpose", "x", "x1", **first),
        node(".Transpose", "filter", "filter1", **first),
        node(".Conv", "x1 filter1 bias", "c1", pads=[1, 0, 0, 0]),
        node(".Transpose", "c1", "c", **last),
        node(".Unsqueeze", "skip middle", "skip1"),
        node(".Sum", "c skip1 bias", "sum"),
        node(".Transpose", "sum", "sum1", **first),
        node(".GroupNormalization", "sum1 gamma beta", "normal", num_groups=2),
        node("QuickGelu", "normal", "s1", alpha=1.0),
        node(".GroupNormalization", "s1 gamma beta", "y1", num_groups=3, epsilon=0.1),
        node(".Transpose", "y1", "y", **last),
    ]
    weights = {"filter": normal(6, 2, 2, 4), "middle": np.array([1, 2])}
    weights |= {name: normal(6) for name in ("bias", "gamma", "beta")}
    feed = {"x": normal(2, 3, 5, 4), "skip": normal(2, 6)}
    yield Case("group_norms", nodes, [feed], weights, apart)


def declared_output(name: str) -> onnx.ValueInfoProto:
    """ONNX Runtime infers the type of each but this one."""
    if name == "scores":
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
    return onnx.ValueInfoProto(name=name)


def model_of(case: Case, nodes: Sequence[onnx.NodeProto], outputs: list[str]) -> onnx.ModelProto:
    inputs = []
    for name, first in case.feeds[0].items():
        sizes = zip(*(feed[name].shape for feed in case.feeds), strict=True)
        shape = [each[0] if len(set(each)) == 1 else None for each in sizes]
        inputs.append(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(first.dtype), shape)
        )
    read = {name for each in nodes for name in each.input}
    weights = []
    for name in sorted(read & case.weights.keys()):
        value = case.weights[name]
        weights.append(
            value if isinstance(value, TensorProto) else numpy_helper.from_array(np.asarray(value))
        )
        weights[-1].name = name
    graph = helper.make_graph(
        nodes, case.name, inputs, [declared_output(name) for name in outputs], weights
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def export(case: Case, folder: Path) -> None:
    """Its outputs are the values that no node reads, but for those whose names say `unused`."""
    read = {name for each in case.nodes for name in each.input}
    made = [name for each in case.nodes for name in each.output if name and name not in read]
    outputs = [name for name in made if not name.startswith("unused")]
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    oracle = model_of(case, case.equivalent or case.nodes, outputs)
    session = ort.InferenceSession(
        oracle.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    onnx.save(model_of(case, case.nodes, outputs), folder / "model.onnx")
    for number, feed in enumerate(case.feeds):
        results = dict(zip(outputs, session.run(outputs, feed), strict=True))
        np.savez_compressed(folder / f"test_data_set_{number}.npz", **feed, **results)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("output", type=Path, help="folder that receives the cases")
    output = parser.parse_args().output
    families = (
        group_query_attentions,
        multi_head_attentions,
        projecting_attentions,
        embeddings,
        packed_weights,
        fusions,
        diffusion,
    )
    for family in families:
        for case in family():
            print(case.name, flush=True)
            export(case, output / case.name)


if __name__ == "__main__":
    main()
