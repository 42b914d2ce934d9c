"""gauntlet.load and what it gives, as a user calls them."""

import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gauntlet
import ml_dtypes
import numpy as np
import onnx
import onnx.numpy_helper
import pytest
import torch

pytest_plugins = ["model_files"]
BERT = Path("suites/models/cases/bert")
LLAMA = Path("suites/generation/models/llama.onnx")
DIFFERENCE = """g (float[n,3] a, float[n,3] b) => (float[n,3] less, float[n,3] more) {
    less = Sub(a, b)  more = Add(a, b) }"""
A, B = np.arange(12, dtype=np.float32).reshape(2, 2, 3) ** 2


@pytest.fixture
def model(model_file):
    return gauntlet.load(model_file(DIFFERENCE), gpu="cpu")


def bert_data(kind):
    files = sorted(BERT.glob(f"test_data_set_0/{kind}_*.pb"))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in files]


class Foreign:
    """A library that has only DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_a_real_model_gives_what_pytorch_gave():
    model = gauntlet.load(BERT / "model.onnx", gpu="cpu")
    outputs = model(*bert_data("input"))
    assert list(outputs) == [info.name for info in model.outputs]
    for actual, expected in zip(outputs.values(), bert_data("output"), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4)
    assert model.inputs[0] == ("input_ids", "int64", ("batch", "sequence"))
    assert (model.counters.calls, model.counters.compiles, model.report.evidence) == (1, 1, "ran")


def test_inputs_go_by_position_by_name_or_as_a_dict(model):
    for outputs in (model(A, B), model(b=B, a=A), model(A, b=B), model({"b": B, "a": A})):
        assert list(outputs) == ["less", "more"]
        np.testing.assert_array_equal(outputs["less"], A - B)


@pytest.mark.parametrize(
    "array",
    [
        np.asfortranarray(A),
        A[::-1, ::-1],
        np.broadcast_to(A[0], (2, 3)),
        A.astype(">f4"),
        np.frombuffer(b"." + A.tobytes(), np.float32, offset=1).reshape(2, 3),
    ],
)
def test_any_layout_gives_the_right_result(model, array):
    np.testing.assert_array_equal(model(array, B)["less"], array - B)


def test_outputs_are_of_the_inputs_kind(model):
    result = model(torch.tensor(A.T.copy()).T, B)["less"]
    assert isinstance(result, torch.Tensor)
    np.testing.assert_array_equal(result.numpy(), A - B)
    for array in (A, A[::-1, ::-1], np.asfortranarray(A)):
        np.testing.assert_array_equal(model(Foreign(array), B)["less"], array - B)


TENSORS = {
    "plain": lambda a: a,
    "a parameter": torch.nn.Parameter,
    "at an offset": lambda a: torch.cat([a, a + 1])[2:],
    "transposed": lambda a: a.T.contiguous().T,
    "repeated": lambda a: a[:1].expand(2, 3),
    "one row of a wider one": lambda a: torch.cat([a, a], 1)[:1, 1:4],
    "with signs to flip": torch._neg_view,
    "empty": lambda a: a[:0],
}


@pytest.mark.parametrize("name", TENSORS)
def test_later_calls_on_tensors_give_what_the_first_gave(model, name):
    a = TENSORS[name](torch.tensor(A))
    b = torch.tensor(B)[: len(a)]
    for outputs in (model(a, b), model(a, b), model(b=b, a=a)):
        assert list(outputs) == ["less", "more"]
        torch.testing.assert_close(list(outputs.values()), [a - b, a + b])
        assert outputs["less"].untyped_storage().resizable()
    assert isinstance(model(A, B)["less"], np.ndarray)


def test_plain_tensors_are_read_by_no_python_code(model, monkeypatch):
    a, b = torch.tensor(A), torch.tensor(B)
    model(a, b)
    monkeypatch.delattr("gauntlet._arrays.Arguments.add")
    torch.testing.assert_close(model(a, b)["less"], a - b)


@pytest.mark.parametrize(
    ("tensor", "words"),
    [
        (torch.ones(2, 3).to_sparse(), "input 'b' is a sparse"),
        (torch.ones(2, 3, device="meta"), "input 'b' is on meta"),
        (torch.ones(2, 3, dtype=torch.complex64), "input 'b' has the element type"),
        (torch.ones(2, 3, dtype=torch.int32), "input 'b' is i32"),
    ],
)
def test_a_bad_tensor_is_named_after_good_ones(model, tensor, words):
    a = torch.tensor(A)
    model(a, a)
    with pytest.raises(gauntlet.InputError, match=words):
        model(a, tensor)


def test_a_contiguous_input_is_not_copied(model_file, tmp_path):
    model = gauntlet.load(model_file("g (float[n] x) => (int64[1] y) { y = Shape(x) }"), gpu="cpu")
    huge = np.memmap(tmp_path / "holes", np.float32, "w+", shape=2**29)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for given in (huge, Foreign(huge), torch.from_numpy(huge)):
        assert model(given)["y"][0] == 2**29
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 2**19  # KiB


def test_types_that_numpy_lacks(model_file):
    path = model_file("""g (bfloat16[2] x, int4[2] q) => (bfloat16[2] y, int4[2] r, int32[2] s) {
        y = Neg(x)  r = Identity(q)  s = Cast<to=6>(q) }""")
    x, q = np.array([1.5, -3], ml_dtypes.bfloat16), np.array([-3, 7], ml_dtypes.int4)
    y, same, wide = gauntlet.load(path, gpu="cpu")(x, q).values()
    assert (y.dtype, y.tolist()) == (x.dtype, [-1.5, 3])
    assert (same.tobytes(), wide.tolist()) == (q.tobytes(), [-3, 7])


def test_a_size_that_depends_on_data(model_file):
    model = gauntlet.load(
        model_file("g (bool[n] x) => (int64[1,m] y) { y = NonZero(x) }"), gpu="cpu"
    )
    assert model(np.array([False, True, True]))["y"].tolist() == [[1, 2]]
    assert model(np.zeros(3, bool))["y"].shape == (1, 0)


@pytest.mark.parametrize(
    ("inputs", "error", "words"),
    [
        ({"a": A}, TypeError, "missing input 'b'"),
        ({"a": A, "b": B, "c": B}, TypeError, "no input 'c'"),
        ({"a": A, "b": None}, TypeError, "input 'b' must be a NumPy array"),
        ({"a": A, "b": B.astype(np.float64)}, ValueError, "input 'b' is f64"),
        ({"a": A, "b": B.astype(object)}, ValueError, "input 'b' has the element type object"),
        ({"a": A, "b": B[0]}, ValueError, "input 'b' .* the rank differs"),
        ({"a": A, "b": torch.ones(2, 3).to_sparse()}, ValueError, "input 'b' is a sparse"),
        ({"a": A, "b": torch.ones(2, 3, device="meta")}, ValueError, "input 'b' is on meta"),
        ({"a": A, "b": Foreign(B.astype(np.complex64))}, ValueError, "input 'b' has DLPack's"),
    ],
)
def test_a_bad_input_is_named_and_the_model_goes_on(model, inputs, error, words):
    with pytest.raises(error, match=words):
        model(**inputs)
    np.testing.assert_array_equal(model(A, B)["more"], A + B)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"dtype": "fp17"}, ValueError, "dtype has no value 'fp17'"),
        ({"quant": 8}, TypeError, "quant must be"),
        ({"qaunt": "auto"}, TypeError, "did you mean 'quant'"),
        ({"gpu": "h1000"}, ValueError, "gpu has no value"),
        ({"cpu_threads": 2**40}, ValueError, "cpu_threads is .* from 0 to"),
        ({"recompile_limit": 2**70}, ValueError, "recompile_limit is .* from 1 to"),
        ({"error_budget": float("nan")}, ValueError, "error_budget is nan"),
        ({"dimensions": {"m": "static"}}, ValueError, "no dimension 'm'"),
        ({"recipe": "absent.txt"}, FileNotFoundError, "absent.txt"),
    ],
)
def test_a_bad_option_is_named(model_file, options, error, words):
    with pytest.raises(error, match=words):
        gauntlet.load(model_file(DIFFERENCE), **{"gpu": "cpu"} | options)


def test_a_bad_model(model_file):
    with pytest.raises(TypeError, match="a path or bytes"):
        gauntlet.load(object())
    with pytest.raises(FileNotFoundError, match=r"absent\.onnx"):
        gauntlet.load("absent.onnx")
    with pytest.raises(gauntlet.InputError, match="not an ONNX model"):
        gauntlet.load(model_file(DIFFERENCE).read_bytes()[:-9])
    with pytest.raises(gauntlet.UnsupportedError, match="Frobnicate"):
        gauntlet.load(model_file("g (float[1] x) => (float[1] y) { y = Frobnicate(x) }"))


def test_the_axes_reach_the_engine(model):
    for shapes, plans in (("static", 3), ("dynamic", 1)):
        other = model.with_options(shapes=shapes, dtype=torch.float16, fusion=False)
        for rows in (2, 3, 4):
            other(*np.ones((2, rows, 3), np.float32))
        assert other.counters.compiles == plans
    with pytest.raises(ValueError, match="above its bound of 1"):
        model.with_options(dimensions={"n": (0, 1)})(A, B)


def test_a_recipe_is_saved_and_applied(tmp_path):
    plain = gauntlet.load(BERT / "model.onnx", gpu="cpu")
    tuned = plain.with_options(quant="auto")
    tuned(*bert_data("input"))
    recipe = gauntlet.Recipe(dict.fromkeys(tuned.recipe.layers, gauntlet.Quantizer("int8-weight")))
    recipe.save(tmp_path / "recipe.txt")
    assert gauntlet.Recipe.load(tmp_path / "recipe.txt") == recipe
    results = [
        plain.with_options(**options)(*bert_data("input"))["last_hidden_state"]
        for options in ({}, {"recipe": tmp_path / "recipe.txt"}, {"quant": "int8-weight"})
    ]
    assert np.array_equal(results[1], results[2]) and not np.array_equal(results[0], results[1])


def test_a_quantizer_is_a_value():
    one = gauntlet.Quantizer("nvfp4", rht=True, sign_mask=0x1234)
    same = [gauntlet.Quantizer("NVFP4+rht+sign_mask:0x1234"), pickle.loads(pickle.dumps(one))]
    same.append(eval(repr(one), vars(gauntlet)))
    assert {one, *same} == {one} and one != gauntlet.Quantizer("nvfp4", rht=True)
    with pytest.raises(AttributeError):
        one.text = "mxfp8"
    with pytest.raises(ValueError, match="rht"):
        gauntlet.Quantizer("mxfp8", rht=True)


def test_a_sparse_input(model_file):
    path = model_file("g (float[2,3] m, float[3] x) => (float[2] y) { y = MatMul(m, x) }")
    model = gauntlet.load(path, gpu="cpu", sparse_inputs=["m"])
    matrix = gauntlet.Csr.from_coordinates((2, 3), [1, 0, 1], [2, 1, 2], np.float32([1, 5, 2]))
    assert model(m=matrix, x=np.float32([1, 10, 100]))["y"].tolist() == [50, 300]
    with pytest.raises(ValueError, match="entry"):
        gauntlet.Csr.from_coordinates((2, 3), [2], [0], [1.0])


def test_a_state_generates_what_its_logits_say_and_survives_an_exception():
    state = gauntlet.load(LLAMA, gpu="cpu").new_state(32)
    heard = []
    (tokens,) = state.generate([[5, 6, 7]], 4, on_token=lambda _, token: heard.append(token))
    assert heard == tokens and state.lengths == [7]
    with pytest.raises(ZeroDivisionError):
        state.generate([[1]], 1, on_token=lambda *_: 1 / 0)
    with pytest.raises(gauntlet.InputError, match="in use"):
        state.generate([[1]], 4, on_token=lambda *_: state.reset())
    assert state.lengths == [7]
    state.reset()
    assert state.advance(np.array([[5, 6, 7, *tokens[:3]]])).argmax() == tokens[3]


def test_threads_share_a_model(model):
    def differ(rows):
        a, b = np.random.default_rng(rows).random((2, rows, 3), np.float32)
        return all(np.array_equal(model(a, b)["less"], a - b) for _ in range(20))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(differ, range(1, 40)))


def test_ctrl_c_stops_a_compilation_and_other_threads_run_meanwhile(model_file):
    chain = " ".join(f"x{i + 1} = Softmax(x{i})" for i in range(20_000))
    model = gauntlet.load(
        model_file(f"g (float[n,8] x0) => (float[n,8] x20000) {{ {chain} }}"), gpu="cpu"
    )
    # The timer's thread needs the GIL to send it.
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        model(np.ones((1, 8), np.float32))
    assert model.counters.compiles == 0


def test_check_and_inspect(tmp_path, model_file):
    assert gauntlet.inspect(model_file(DIFFERENCE))["operators"] == {"Add": 1, "Sub": 1}
    cells = gauntlet.check(BERT, gpu="cpu", quant=["none", "int4-weight"], tolerance=1e-3)
    assert [cell["status"] for cell in cells["results"]] == ["passed", "failed"]
    with pytest.raises(gauntlet.InputError, match="fp17"):
        gauntlet.check(BERT, dtype="fp17")


IMPORTS = """
import ctypes, importlib, os, sys
sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)
for name in sys.argv[2:]:
    before = dict(os.environ), ctypes.CDLL("libm.so.6").fegetround(), os.sched_getaffinity(0)
    module = importlib.import_module(name)
    if name == "gauntlet":
        model = module.load(sys.argv[1], gpu="cpu")
        assert before == (dict(os.environ), 0, os.sched_getaffinity(0))
import numpy, onnx, onnxruntime, torch
onnxruntime.disable_telemetry_events()
onnx.checker.check_model(sys.argv[1])
threads, x = torch.get_num_threads(), numpy.float32([[1e-40, 1, 2]])
theirs = onnxruntime.InferenceSession(sys.argv[1]).run(None, {"a": x, "b": x})[1]
assert numpy.array_equal(model(x, x)["more"], theirs) and (x + x)[0, 0] > 0
assert torch.get_num_threads() == threads
"""


@pytest.mark.parametrize("order", [1, -1])
def test_it_imports_beside_others_in_any_order(model_file, order):
    names = ["gauntlet", "onnx", "onnxruntime", "torch"][::order]
    subprocess.run([sys.executable, "-c", IMPORTS, model_file(DIFFERENCE), *names], check=True)


AT_EXIT = """
import functools, gauntlet, sys, threading, time
class SlowExit:
    __del__ = functools.partial(time.sleep, 0.2)
sys.modules["slow"] = SlowExit()
state, is_inside = gauntlet.load(sys.argv[1], gpu="cpu").new_state(32), threading.Event()
def listen(*_):
    while True:
        is_inside.set()
threading.Thread(target=lambda: state.generate([[1]], 2, on_token=listen), daemon=True).start()
is_inside.wait()
"""


def test_the_process_ends_well_while_a_thread_is_in_a_call():
    subprocess.run([sys.executable, "-c", AT_EXIT, LLAMA], check=True)
