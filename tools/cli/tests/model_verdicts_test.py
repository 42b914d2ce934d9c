"""The three parts of `check`'s verdict, the owner's requirements, and the cell to ship."""

import json
import re
import shlex

import numpy as np
import pytest
from onnx_models import (
    cases_of,
    check,
    engine,
    node,
    normal,
    verdicts,
    write_chain,
    write_data,
    write_model,
)
from project import Project

SCHEMES = (
    "none,int8-weight,int8-dynamic,int4-weight,fp8-weight,fp8-tensor,fp8-row,fp8-block,mxfp8,nvfp4"
)
X, W = normal(1, 8, 256), normal(2, 256, 64)


def test_a_right_model_passes_under_every_scheme_and_type(project: Project) -> None:
    write_chain(project.folder, [W, normal(3, 64, 64)], [X])
    assert verdicts(project, quant=SCHEMES, dtype="model,tf32,fp16,bf16") == ["passed"] * 40
    assert verdicts(project, sparse="2:4+prune") == ["passed"]


@pytest.mark.parametrize("factor", [0.5, 0.85, 0.999])
def test_a_wrong_model_passes_in_no_cell(project: Project, factor: float) -> None:
    write_chain(project.folder, [W * factor], [X, X])
    write_data(project.folder, 1, y=X @ W)
    assert verdicts(project, quant=SCHEMES + ",auto") == ["model"] * 11
    check(project, gpu="t4").expect(1, "the model is wrong: test_data_set_1", "output 'y'")


@pytest.mark.parametrize("fill", [-1e9, -1e4, -np.inf, 1e9])
def test_a_fill_hides_no_error(project: Project, fill: float) -> None:
    keep, x = np.arange(8) < 7, normal(1, 2, 8)
    tensor = ("float32", [2, 8])
    weights = {"keep": keep, "fill": np.array(fill, np.float32)}
    where = node("Where", "keep x fill", "y")
    write_model(project.folder, [where], [("x", *tensor)], [("y", *tensor)], weights)
    for factor, verdict in ((1, "passed"), (0.99, "model")):
        write_data(project.folder, 0, x=x, y=np.where(keep, factor * x, weights["fill"]))
        assert verdicts(project) == [verdict]


@pytest.mark.parametrize("breaks", [False, True])
def test_integers_that_no_rounding_reaches_are_exact(project: Project, breaks: bool) -> None:
    x, half = np.arange(1, 201), np.ones(2, np.float16)
    nodes = [node("Cast", "x", "all", to=9), node("Compress", "x all", "kept")] * breaks
    nodes += [node("Neg", "kept" if breaks else "x", "y"), node("Exp", "half", "rounded")]
    inputs = [("x", "int64", ["n"]), ("half", "float16", [2])]
    write_model(project.folder, nodes, inputs, [("y", "int64", ["n"]), ("rounded", "float16", [2])])
    write_data(project.folder, 0, x=x, half=half, y=-x, rounded=np.exp(half))
    assert verdicts(project, dtype="model,bf16") == ["passed"] * 2
    write_data(project.folder, 0, y=np.where(x == 5, 10**9, -x))
    assert verdicts(project, dtype="model,bf16") == ["model"] * 2


def test_a_model_with_a_graph_break_is_judged_by_its_real_types(project: Project) -> None:
    nodes = [node("NonZero", "x", "at"), node("Cast", "x", "half", to=10)]
    nodes += [node("MatMul", "half w", "product"), node("Cast", "product", "y", to=1)]
    outputs = [("y", "float32", [8, 64]), ("at", "int64", [2, "n"])]
    weights = {"w": W.astype(np.float16)}
    write_model(project.folder, nodes, [("x", "float32", [8, 256])], outputs, weights)
    for factor, verdict in ((1, "passed"), (0.85, "model")):
        write_data(project.folder, 0, x=X, y=X @ W * factor, at=np.array(X.nonzero()))
        assert verdicts(project) == [verdict]


@pytest.mark.parametrize("level, verdict", [(0, "model"), (4, "passed")])
def test_an_accuracy_level_is_allowed_for(project: Project, level: int, verdict: str) -> None:
    codes = np.random.default_rng(1).integers(0, 16, (16, 64), np.uint8)
    packed = (codes[:, ::2] | codes[:, 1::2] << 4).reshape(16, 2, 16)
    product = node(
        "com.microsoft.MatMulNBits", "x b s", "y", K=64, N=16, block_size=32, accuracy_level=level
    )
    weights = {"b": packed, "s": np.ones(32, np.float32)}
    inputs, outputs = [("x", "float32", [4, 64])], [("y", "float32", [4, 16])]
    write_model(project.folder, [product], inputs, outputs, weights)
    x = normal(1, 4, 64)
    step = np.abs(x).max() / 127
    write_data(project.folder, 0, x=x, y=np.round(x / step) * step @ (codes.T - np.float32(8)))
    assert verdicts(project) == [verdict]
    assert ("accuracy_level" in check(project).out) == (level == 4)
    write_data(project.folder, 0, x=x, y=x @ (codes.T - np.float32(8)) * np.float32(1.1))
    (case,) = cases_of(check(project, "--json"))
    assert ("with accuracy_level 0" in case["message"]) == (level == 4)

    # A large input that no weight reads makes the steps of its group coarse.
    codes[:, 0], x[:, 0] = 8, 100
    weights["b"] = (codes[:, ::2] | codes[:, 1::2] << 4).reshape(16, 2, 16)
    write_model(project.folder, [product], inputs, outputs, weights)
    groups = x.reshape(4, 2, 32)
    steps = np.abs(groups).max(axis=2, keepdims=True) / 127
    rounded = (np.round(groups / steps) * steps).reshape(4, 64)
    write_data(project.folder, 0, x=x, y=rounded @ (codes.T - np.float32(8)))
    assert verdicts(project) == [verdict]


def test_a_tolerance_replaces_the_limits_of_all_three_parts(project: Project) -> None:
    write_chain(project.folder, [W * 0.99], [X])
    write_data(project.folder, 0, y=X @ W)
    cells = {"quant": "none,int8-weight,int4-weight"}
    assert verdicts(project, "--tolerance=0.05", **cells) == ["passed", "passed", "loss"]
    assert verdicts(project, "--tolerance=0.001", **cells) == ["model"] * 3


def test_an_overflow_always_fails_and_its_layer_is_named(project: Project) -> None:
    weights = [normal(3, 64, 64), normal(4, 64, 64) * 100, normal(5, 64, 64) / 1000]
    write_chain(project.folder, weights, [normal(1, 4, 64), normal(2, 4, 64) * 100])
    for limit in ([], ["--tolerance=1e30"], ["--require=y:top1>=0"]):
        outcome = check(project, *limit, dtype="fp16").expect(
            1,
            "the loss is too large: test_data_set_1",
            "fp16 overflows first in layer 'fc1'",
            "try --keep-fp32 'fc1'",
        )
        assert re.search(r"failed +ran +loss +inf", outcome.out)
    assert "error" not in cases_of(check(project, "--json", dtype="fp16"))[0]["metrics"]


def test_a_model_that_overflows_its_own_types_is_wrong_at_that_node(project: Project) -> None:
    nodes = [node("Neg", "x", "n"), node("MatMul", "n n", "s", "fc"), node("Cast", "s", "y", to=1)]
    write_model(project.folder, nodes, [("x", "float16", [2, 2])], [("y", "float32", [2, 2])])
    write_data(project.folder, 0, x=np.full((2, 2), 300, "f2"), y=np.full((2, 2), 180000, "f4"))
    check(project).expect(1, "model is wrong", "'fc' (MatMul) is the first to overflow its f16")


def test_each_metric_is_what_numpy_makes_of_the_outputs(project: Project) -> None:
    x, w = normal(1, 64, 256), W / 8
    write_chain(project.folder, [w], [x])
    case = project.folder / "test_data_set_0"
    engine(project, "infer", ".", str(case), "--out=o", "--set=quant=int4-weight").expect(0)
    written = (project.folder / "o/0/output_0.pb").read_bytes()
    got, expected = np.frombuffer(written[-64 * 64 * 4 :], np.float32).reshape(64, 64), x @ w
    p, q = (np.exp(y) / np.exp(y).sum(1, keepdims=True) for y in (expected, got))
    lengths = np.linalg.norm(got, axis=1) * np.linalg.norm(expected, axis=1)
    metrics = {
        "error": np.linalg.norm(got - expected) / np.linalg.norm(expected),
        "max_abs": np.abs(got - expected).max(),
        "cosine": ((got * expected).sum(1) / lengths).min(),
        "top1": (got.argmax(1) == expected.argmax(1)).mean(),
        "kl": (p * np.log(p / q)).sum(1).mean(),
    }
    for name, value in metrics.items():
        sign, easier = (">=", -1e-3) if name in ("cosine", "top1") else ("<=", 1e-3)
        for room, verdict in ((easier, "passed"), (-easier, "loss")):
            required = f"--require=y:{name}{sign}{value * (1 + room)}"
            assert verdicts(project, required, quant="int4-weight") == [verdict], required


def test_a_requirement_that_cannot_be_judged_is_an_error(project: Project) -> None:
    write_chain(project.folder, [W], [X])
    check(project, "--require=logits:top1>=1").expect(2, "matches no output; there are y")
    check(project, "--require=y:top5>=1").expect(2, "no metric 'top5'")
    check(project, "--require=y:cosine<=0.9").expect(1, "is its sign the wrong way round?")


def test_it_ends_with_the_cell_to_ship_or_says_there_is_none(project: Project) -> None:
    write_chain(project.folder, [W], [X])
    cells = {"gpu": "cpu,t4", "quant": "int8-weight,int4-weight"}
    outcome = check(project, "--require=y:cosine>=0.9999", **cells).expect(
        1,
        "the fastest cell that meets every requirement is gpu=cpu quant=int8-weight",
        "flags:  --set gpu=cpu --set quant=int8-weight\n",
        "2 cells only compiled",
    )
    assert re.search("loss: error +cosine +latency ms +peak memory", outcome.out)
    again = outcome.out.partition("again:")[2].splitlines()[0]
    project.call(*shlex.split(again)).expect(0, "1 cell: 1 passed")

    strict = ["--require=y:error<=1e-6", "--set=quant=int8-weight"]
    check(project, *strict).expect(1, "no cell meets every requirement")
    assert json.loads(check(project, "--json", *strict).out)["recommendations"][0]["cell"] is None


def test_an_output_that_cancels_is_judged_by_its_rounding_noise(project: Project) -> None:
    """The mean of centered rows is 0, but for roundings that no two runtimes share."""
    nodes = [node("MatMul", "x w", "h"), node("ReduceMean", "h last", "mean")]
    nodes += [node("Sub", "h mean", "centered"), node("ReduceMean", "centered last", "y")]
    weights = {"w": W, "last": np.array([1])}
    write_model(
        project.folder, nodes, [("x", "float32", [8, 256])], [("y", "float32", [8, 1])], weights
    )
    noise = (X @ W - (X @ W).mean(1, keepdims=True)).mean(1, keepdims=True)
    write_data(project.folder, 0, x=X, y=noise)
    assert verdicts(project, fusion="on,off") == ["passed"] * 2
    check(project).expect(0, "output 'y' is so small that rounding")
    write_data(project.folder, 0, y=noise + np.float32(1e-3))
    assert verdicts(project) == ["model"]


def test_an_output_that_is_only_small_is_judged_as_any_other(project: Project) -> None:
    write_chain(project.folder, [W * 1e-6], [X])
    assert "so small" not in check(project).expect(0).out
    write_data(project.folder, 0, y=X @ W * 0.999e-6)
    assert verdicts(project) == ["model"]


def test_small_values_beside_large_ones_are_not_lost_unseen(project: Project) -> None:
    """As a detector's scores are beside its boxes."""
    sizes = np.where(np.arange(64) < 32, 20, 1e-4).astype(np.float32)
    write_chain(project.folder, [W * sizes], [X])
    assert verdicts(project) == ["passed"]
    write_chain(project.folder, [W * np.where(sizes < 1, 0, sizes)], [X])
    write_data(project.folder, 0, y=X @ W * sizes)
    check(project).expect(1, "the model is wrong", "among its small values")


def test_a_model_too_large_for_the_reference_is_compared_with_its_unfused_plan(
    project: Project,
) -> None:
    """The reference would hold all 2^34 elements of the broadcast."""
    nodes = [node("Expand", "x size", "wide"), node("Gather", "wide rows", "y")]
    inputs = [("x", "float32", [1, 256]), ("rows", "int64", [3])]
    weights = {"size": np.array([1 << 26, 256])}
    write_model(project.folder, nodes, inputs, [("y", "float32", [3, 256])], weights)
    write_data(project.folder, 0, x=X[:1], rows=np.arange(3))
    check(project).expect(0, "too large for the reference, so compared with the unfused plan")
    write_data(project.folder, 0, y=X[:3])
    check(project).expect(1, "the model is wrong", "so the engine may be at fault")
