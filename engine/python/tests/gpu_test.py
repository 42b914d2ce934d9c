"""What only a real GPU shows: streams, PyTorch's allocator, and a caller's CUDA graph."""

import gc

import gauntlet
import gauntlet.torch
import numpy as np
import pytest
import torch
from torch.testing import assert_close

pytest_plugins = ["model_files"]
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
SQUARE = "g (float[n,n] x) => (float[n,n] y) { p = MatMul(x, x)  y = Neg(p) }"


@pytest.fixture(params=["load", "compile"])
def square(request, model_file):
    if request.param == "compile":
        torch.compiler.reset()
        return torch.compile(lambda x: -(x @ x), backend="gauntlet", fullgraph=True)
    model = gauntlet.load(model_file(SQUARE))
    return lambda x: model(x)["y"]


def integers(size):
    return torch.randint(4, (size, size), device="cuda").float()


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_it_runs_on_the_current_stream(square, order):
    x, later = integers(64).permute(order), integers(64)
    square(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        x.copy_(later)
        assert_close(square(x), -(later @ later))


def test_its_memory_is_pytorchs_and_is_given_back(model_file):
    x = integers(2048)
    gc.collect()
    before = torch.cuda.memory_allocated()
    model = gauntlet.load(model_file(SQUARE))
    model(x)
    assert torch.cuda.memory_allocated() - before >= model.counters.memory_bytes >= x.nbytes
    del model
    assert torch.cuda.memory_allocated() == before


@pytest.mark.parametrize("size", [64, 1024])
def test_it_works_inside_a_callers_graph(square, size):
    x, graph = integers(size), torch.cuda.CUDAGraph()
    square(x)
    with torch.cuda.graph(graph):
        y = square(x) + 1
    for _ in range(2):
        x.copy_(integers(size))
        graph.replay()
        assert_close(y, 1 - x @ x)


@pytest.mark.parametrize("is_first_call", [True, False])
def test_compiling_inside_a_capture_is_refused(model_file, is_first_call):
    model, x = gauntlet.load(model_file(SQUARE), shapes="static"), integers(8)
    if not is_first_call:
        model(integers(16))
    capture = torch.cuda.graph(torch.cuda.CUDAGraph())
    with pytest.raises(gauntlet.InputError, match="before the capture"), capture:
        model(x + 1)
    assert_close(model(x)["y"], -(x @ x))


def test_host_and_device_must_match_the_model(model_file):
    x = integers(8)
    on_gpu = gauntlet.load(model_file(SQUARE))
    np.testing.assert_array_equal(on_gpu(x.cpu().numpy())["y"], -(x @ x).cpu().numpy())
    for given in (x, x, x.cpu(), x.cpu().pin_memory()):
        assert_close(on_gpu(given)["y"], -(given @ given))
    on_cpu = on_gpu.with_options(gpu="cpu")
    on_cpu(x.cpu())
    with pytest.raises(gauntlet.InputError, match="input 'x' is on GPU 0"):
        on_cpu(x)


def test_cupy_arrays_come_back_as_such(model_file):
    cupy = pytest.importorskip("cupy")
    model, x = gauntlet.load(model_file(SQUARE)), cupy.arange(16, dtype="float32").reshape(4, 4)
    for given in (x, x.T, x[::2, ::2]):
        y = model(given)["y"]
        assert isinstance(y, cupy.ndarray)
        np.testing.assert_array_equal(y.get(), -(given.get() @ given.get()))
