"""torch.compile(backend="gauntlet") against eager PyTorch, on a GPU if PyTorch has one."""

import copy
import ctypes
import gc
import math
import re
import sys
import warnings
import weakref
from pathlib import Path

import gauntlet
import gauntlet.torch
import pytest
import torch
from gauntlet.torch import _disk_cache, _marks, _watch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture(autouse=True)
def recording():
    torch.compiler.reset()
    torch.manual_seed(0)
    with (
        torch.no_grad(),
        torch.backends.cudnn.flags(enabled=True, allow_tf32=False),
        warnings.catch_warnings(),
        gauntlet.torch.record() as recording,
    ):
        warnings.simplefilter("error", gauntlet.FallbackWarning)
        yield recording


def compiled(function, **keywords):
    return torch.compile(function, backend="gauntlet", **keywords)


def randn(*shape):
    return torch.randn(shape, device=DEVICE)


def agree(actual, expected):
    assert_close(actual, expected, atol=1e-4, rtol=1e-4)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(16)
        self.q, self.k, self.out = (nn.Linear(16, 16) for _ in range(3))

    def forward(self, x):
        y = self.norm(x)
        q, k = (layer(y).unflatten(-1, (2, 8)).transpose(1, 2) for layer in (self.q, self.k))
        mixed = F.scaled_dot_product_attention(q, k, k, is_causal=True)
        return x + self.out(F.gelu(mixed.transpose(1, 2).flatten(2)))


def blocks(count):
    return nn.Sequential(*(Block() for _ in range(count))).to(DEVICE)


def convolutions():
    layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(8, 4, 1)
    layers[1].running_var.uniform_(0.5, 2)
    return nn.Sequential(*layers).eval().to(DEVICE)


def test_repeated_blocks_are_traced_once_and_sizes_stay_symbolic(recording):
    model = blocks(4)
    fast = compiled(model, fullgraph=True, dynamic=True)
    for batch, length in ((2, 5), (3, 9), (5, 4)):
        x = randn(batch, length, 16)
        agree(fast(x), model(x))
    assert (recording.graphs, recording.counters.compiles, recording.repeated_blocks) == (1, 1, 3)
    assert any(path.startswith("attention") for path in recording.reports[0].paths)


def test_blocks_that_are_compiled_apart_share_one_plan(recording):
    model, x = blocks(3), randn(2, 5, 16)
    expected = model(x)
    for block in model:
        block.compile(backend="gauntlet")
    for _ in range(2):
        agree(model(x), expected)
    assert (recording.counters.compiles, recording.counters.calls) == (1, 6)


CHANGES = {
    "in place": lambda layer: layer.weight.mul_(-2),
    "through data": lambda layer: layer.weight.data[1, 2].add_(3),
    "new data": lambda layer: setattr(layer.weight, "data", torch.randn_like(layer.weight)),
    "new parameter": lambda layer: setattr(layer, "bias", nn.Parameter(layer.bias + 1)),
    "state dict": lambda layer: layer.load_state_dict({"bias": -layer.bias}, strict=False),
}


def test_a_weight_that_changes_is_seen_with_no_new_plan(recording):
    model, x = blocks(1), randn(2, 5, 16)
    fast = compiled(model)
    for name, change in CHANGES.items():
        before = fast(x)
        # Its weight is merged with another, so the engine has a copy.
        change(model[0].q)
        assert not torch.allclose(model(x), before, atol=1e-3), name
        agree(fast(x), model(x))
    assert recording.counters.compiles == 1


def test_a_change_is_seen_by_every_graph_and_where_a_plan_used_the_values():
    model, x = convolutions(), randn(2, 3, 8, 8)
    graphs = compiled(model), compiled(lambda x: model(x) + 0)
    for _ in range(2):
        for fast in graphs:
            agree(fast(x), model(x))
        model[1].running_var.data.mul_(4)


def test_a_change_through_numpy_or_in_inference_mode_is_seen():
    with torch.inference_mode():
        model, x = blocks(1), randn(2, 5, 16)
        fast = compiled(model)
        fast(x)
        model[0].q.weight.neg_()
        agree(fast(x), model(x))
    model, x = blocks(1).cpu(), x.cpu().clone()
    array, fast = model[0].k.weight.detach().numpy(), compiled(model)
    fast(x)
    array[3] += 1
    agree(fast(x), model(x))


RESIZES = {
    "tensor": lambda tensor: tensor.resize_(64),
    "storage": lambda tensor: [tensor.untyped_storage().resize_(size) for size in (0, 32)],
    "out": lambda tensor: torch.ones(64, out=tensor.resize_(0)),
}


def test_a_weight_can_be_resized_after_a_call():
    model, x = convolutions(), randn(2, 3, 8, 8)
    fast, variance = compiled(model), model[1].running_var
    for number, resize in enumerate(RESIZES.values()):
        fast(x)
        variance.untyped_storage().resize_(32)
        fast(x)
        resize(variance)
        variance.resize_(8).data.fill_(number + 2)
        agree(fast(x), model(x))


@pytest.mark.parametrize("how", ["shared", "numpy", "no safe mark"])
def test_one_element_of_a_weight_that_cannot_be_marked_is_seen(how, monkeypatch):
    model, x = nn.Sequential(nn.Conv2d(8, 32, 3), nn.BatchNorm2d(32)).eval(), torch.ones(1, 8, 4, 4)
    if how == "shared":
        model.share_memory()
    elif how == "numpy":
        model[0].weight.detach().numpy()
    else:
        monkeypatch.setattr("gauntlet.torch._marks._safe_way", lambda: None)
        model, x = model.to(DEVICE), x.to(DEVICE)
    fast = compiled(model)
    for row in range(1, 4):
        fast(x)
        model[0].weight.data[row, 2, 1, 1] = -9
        agree(fast(x), model(x))


def test_a_weight_whose_memory_is_freed_is_named():
    model, x = convolutions(), randn(2, 3, 8, 8)
    fast = compiled(model)
    fast(x)
    model[0].weight.untyped_storage().resize_(0)
    with pytest.raises(gauntlet.InputError, match=r"0\.weight has been freed"):
        fast(x)


def test_marking_is_safe_with_this_pytorch():
    # Otherwise every call would read all the weights.
    assert _marks.mark(randn(4))


def test_addresses_are_read_natively_with_this_pytorch():
    assert isinstance(_watch.key_of((randn(4),)), bytes)


def test_a_weight_that_moves_in_its_storage_or_is_written_behind_its_mark_is_seen():
    model, x = convolutions().cpu(), torch.randn(2, 3, 8, 8)
    values = torch.rand(16) + 0.5
    address = values.data_ptr()
    fast, variance = compiled(model), model[1].running_var
    for start in (0, 8):
        variance.data = values[start : start + 8]
        agree(fast(x), model(x))
    ctypes.c_float.from_address(address + 8 * 4).value = 50
    torch.autograd.graph.increment_version(variance)
    agree(fast(x), model(x))


def test_a_weight_keeps_its_mark_as_the_input_of_another_graph():
    model, x = convolutions(), randn(2, 3, 8, 8)
    compiled(model)(x)
    compiled(lambda x: x + 1)(model[1].running_var)
    assert _marks.is_marked(model[1].running_var)


def test_a_weight_that_changes_at_every_call_becomes_an_input(recording):
    model, x = convolutions(), randn(2, 3, 8, 8)
    fast = compiled(model)
    for _ in range(10):
        model[0].weight.add_(0.1)
        agree(fast(x), model(x))
    assert recording.counters.compiles <= 5


def test_weights_are_neither_copied_nor_kept_alive(recording):
    model = nn.ModuleList(nn.Linear(1024, 1024, device=DEVICE) for _ in range(2))
    fast = compiled(lambda model, x: model[0](x) * model[1](x))
    fast(model, randn(2, 1024))
    cublas_workspace = 2**25 if DEVICE == "cuda" else 0
    assert recording.counters.memory_bytes < cublas_workspace + model[0].weight.nbytes / 4
    storage = weakref.ref(model[0].weight.untyped_storage())
    del model
    gc.collect()
    assert storage() is None


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))

    def forward(self, x, cache, position):
        old = self.total.clone()
        self.total += x.sum(0)
        cache.index_copy_(0, position, x[:1])
        x[:, 1].mul_(2)
        return old, x[0], self.total


def test_mutations_and_aliases_are_as_in_eager_mode():
    ours, theirs = Counter().to(DEVICE), Counter().to(DEVICE)
    fast = compiled(ours, fullgraph=True)
    given = randn(3, 2).T, randn(4, 3), torch.tensor([2], device=DEVICE)
    copies = copy.deepcopy(given)
    for _ in range(2):
        results = fast(*given)
        agree((results, given, ours.total), (theirs(*copies), copies, theirs.total))
    assert results[1].data_ptr() == given[0].data_ptr() and results[2] is ours.total


def test_each_thing_that_needs_the_wrappers_of_aot_autograd_has_them():
    x = randn(2, 3)
    version = x._version
    compiled(lambda x: x.mul_(2) + 1)(x)
    assert x._version > version
    compiled(lambda x: x.t_() + 1)(x)
    assert x.shape == (3, 2)
    doubled, row = compiled(lambda x: ((y := x * 2), y[1]))(randn(2, 3))
    assert row._base is doubled

    def left_to_pytorch(weight):
        with torch.no_grad():
            return weight.erfc()

    with torch.enable_grad(), pytest.warns(gauntlet.FallbackWarning, match="erfc"):
        assert not compiled(left_to_pytorch)(randn(2).requires_grad_()).requires_grad


def test_a_plain_graph_is_called_with_no_wrapper():
    fast, x, files = compiled(blocks(1)), randn(2, 5, 16), set()
    fast(x)
    sys.setprofile(lambda frame, *_: files.add(Path(frame.f_code.co_filename).name))
    fast(x)
    sys.setprofile(None)
    assert "_runner.py" in files and "aot_autograd.py" not in files


def test_layouts_types_and_numbers():
    def function(image, ids, count, scale):
        y = F.avg_pool2d(image, 2) * scale
        halves = torch.cat([ids, image[0, 0, 0].half()]) * 1e-9 * 1e9
        return y, y[:, 1], ids / 2 + count, (ids > 1).sum(), torch.arange(count + 9), halves.isnan()

    fast = compiled(function, fullgraph=True)
    image = randn(2, 3, 4, 4).contiguous(memory_format=torch.channels_last)
    ids = torch.arange(8, device=DEVICE)[::2]
    for count, scale in ((3, 0.5), (-4, 1.5), (7, 2.5)):
        actual, expected = fast(image, ids, count, scale), function(image, ids, count, scale)
        assert_close(actual, expected, check_stride=True)
    actual[0].zero_()
    assert not actual[1].any()


def test_arithmetic_on_symbolic_sizes(recording):
    def function(x):
        for _ in range(2):
            missing = max(math.ceil(x.shape[1] / 4) * 4 - x.shape[1], 0)
            x = F.avg_pool1d(F.pad(x, (missing // 2, missing - missing // 2), value=0.5), 2)
        return x / math.sqrt(x.shape[1]), x.shape[1]

    fast = compiled(function, fullgraph=True, dynamic=True)
    for length in (21, 26, 37):
        x = randn(2, length)
        agree(fast(x), function(x))
    assert recording.counters.compiles == 1


def test_operators_that_the_exporter_lacks_or_gets_wrong():
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True, device=DEVICE).eval()

    def function(x, padding):
        y = layer(x, src_key_padding_mask=padding)
        y[y > 1] = 0
        y[0, :2] = x[1, 0]
        return y, y.var(-1), layer.self_attn(x, x, x), x.to(torch.float8_e5m2).float()

    x, padding = randn(2, 5, 16), torch.tensor([[0] * 5, [0, 0, 0, 1, 1]], device=DEVICE).bool()
    agree(compiled(function, fullgraph=True)(x, padding), function(x, padding))


def decomposed(x):
    return torch.linalg.qr(x.sin())[1].abs() + x.cos() + torch.rand_like(x)


def test_what_cannot_be_compiled_runs_in_pytorch_with_one_warning(recording):
    fast = compiled(decomposed)
    with pytest.warns(gauntlet.FallbackWarning) as caught:
        for x in (randn(3, 3), randn(4, 4)):
            torch.manual_seed(1)
            actual = fast(x)
            torch.manual_seed(1)
            agree(actual, decomposed(x))
    (message,) = [str(each.message) for each in caught if each.category is gauntlet.FallbackWarning]
    assert "aten.linalg_qr at" in message and "aten.rand" in message and __file__ in message
    assert recording.counters.calls == 4
    torch.compiler.reset()
    with pytest.raises(Exception, match=r"fullgraph=True.*linalg_qr"):
        compiled(decomposed, fullgraph=True)(x)


def test_a_refusal_at_the_first_call_splits_the_graph_then(recording, monkeypatch):
    def function(x):
        x += 1
        return x.sum().topk(1)[0] * x

    # ONNX has no TopK of a scalar. Without this, the trial import would find that out earlier.
    monkeypatch.setattr("gauntlet.torch._translator._refusal_of_engine", lambda *_: None)
    fast, x = compiled(function), randn(3)
    ours = x.clone()
    with pytest.warns(gauntlet.FallbackWarning, match="aten.topk"):
        for _ in range(2):
            agree((fast(ours), ours), (function(x), x))
    assert recording.counters.calls == 4


def test_gradients_run_in_pytorch():
    model, x = blocks(1), randn(2, 5, 16)
    with torch.enable_grad():
        with pytest.warns(gauntlet.FallbackWarning, match="gradients"):
            (actual,) = torch.autograd.grad(compiled(model)(x).sum(), model[0].q.weight)
        agree(actual, torch.autograd.grad(model(x).sum(), model[0].q.weight)[0])
        torch.compiler.reset()
        with pytest.raises(Exception, match=r"fullgraph=True.*gradients"):
            compiled(model, fullgraph=True)(x)


def test_bad_options_and_indices_raise():
    with pytest.raises(Exception, match="quant='fp9'"):
        compiled(lambda x: x + 1, options={"quant": "fp9"})(randn(2))
    table = nn.Embedding(4, 2)
    for index in (4, -1):
        with pytest.raises(IndexError):
            compiled(table)(torch.tensor([index]))


INDEXED = {
    "gather": lambda x, i: x.gather(1, i[None]),
    "scatter": lambda x, i: x.scatter(1, i[None], 9.0),
    "scatter_add": lambda x, i: x.scatter_add(-1, i[None], x[:, :1]),
    "scatter_reduce": lambda x, i: x.scatter_reduce(1, i[None], x[:, :1], "amax"),
    "index_add": lambda x, i: x.index_add(1, i, x[:, :1]),
    "index_copy": lambda x, i: x.index_copy(1, i, x[:, :1]),
    "index_select": lambda x, i: x.index_select(1, i),
    "max_unpool": lambda x, i: F.max_unpool1d(x[None, :, :1], i[None, None], 3),
    "cross_entropy": lambda x, i: F.cross_entropy(x, i),
    "ignoring the count": lambda x, i: F.cross_entropy(x, i, ignore_index=3),
    "of pixels": lambda x, i: F.cross_entropy(x[..., None, None], i[:, None, None]),
}


@pytest.mark.parametrize("name", INDEXED)
def test_a_negative_index_raises_where_it_does_in_eager_mode(name):
    function, x = INDEXED[name], torch.randn(1, 3)
    fast = compiled(function, fullgraph=True)
    agree(fast(x, torch.tensor([2])), function(x, torch.tensor([2])))
    with pytest.raises((IndexError, RuntimeError)):
        function(x, torch.tensor([-1]))
    with pytest.raises(IndexError):
        fast(x, torch.tensor([-1]))


def test_a_negative_index_is_taken_where_it_is_in_eager_mode():
    def function(x, i):
        return x[i], x.index_fill(1, i, 2), F.cross_entropy(x, i, ignore_index=-1)

    x, i = randn(2, 3), torch.tensor([-1, 1], device=DEVICE)
    agree(compiled(function, fullgraph=True)(x, i), function(x, i))


UNARY = (
    *(torch.expm1, torch.log1p, torch.sign, torch.sgn, torch.sinh, torch.cosh, torch.tanh),
    *(torch.asinh, torch.acosh, torch.atanh, torch.erfc, torch.signbit, torch.logit),
    *(torch.sigmoid, torch.exp2, torch.log2, torch.log10, torch.frac, torch.trunc, torch.rsqrt),
    *(F.logsigmoid, F.softplus, F.mish, F.silu, F.elu, F.selu, F.celu, torch.special.entr),
    lambda x: F.softplus(x, 2, 1),
    lambda x: x // 0.1,
    lambda x: x % 0.1,
    lambda x: x % math.tau,
    lambda x: 7 % x,
    lambda x: x.fmod(0.1),
)
BINARY = (
    *(torch.logaddexp, torch.hypot, torch.xlogy, torch.special.xlog1py),
    *(torch.fmod, torch.remainder, torch.floor_divide, torch.atan2, torch.copysign),
    *(torch.fmax, torch.fmin),
    # Eager mode itself is inexact at (-1, -1).
    lambda a, b: torch.logaddexp2(a, 2 * b),
    lambda a, b: torch.div(a, b, rounding_mode="floor"),
    lambda a, b: torch.div(a, b, rounding_mode="trunc"),
    lambda a, b: torch.stack([a, b]).logsumexp(0),
    lambda a, b: torch.stack([a, b]).logcumsumexp(0),
)


def test_extreme_values_are_those_of_eager_mode():
    def function(x, a, b):
        return [each(x) for each in UNARY] + [each(a, b) for each in BINARY]

    sizes = torch.tensor([0, 1e-10, 1e-5, 0.1, 0.6, 1, 4, 20, 80, 200, 1e6, 1e25, math.inf])
    x = torch.cat([sizes, -sizes, torch.tensor([math.nan])])
    a, b = torch.cartesian_prod(x, x).T.contiguous()
    with pytest.warns(gauntlet.FallbackWarning) as caught:
        actual = [each.cpu() for each in compiled(function)(*(t.to(DEVICE) for t in (x, a, b)))]
    wrong = []
    for index, (ours, theirs) in enumerate(zip(actual, function(x, a, b), strict=True)):
        is_right = torch.isclose(ours, theirs, rtol=2e-5, atol=1e-37, equal_nan=True)
        if not is_right.all():
            given = x if index < len(UNARY) else torch.stack([a, b], 1).expand(*ours.shape, 2)
            found = (each[~is_right][:4].tolist() for each in (given, ours, theirs))
            wrong.append(f"{index} {(*UNARY, *BINARY)[index].__name__}: {list(found)}")
    assert not wrong, "\n".join(wrong)
    # Without MKL, eager mode's own erf is inexact near 0 in float32.
    erf = compiled(lambda x: x.erf())(x.to(DEVICE)).cpu()
    assert_close(erf, x.double().erf().float(), rtol=2e-5, atol=0, equal_nan=True)
    left = {name for each in caught for name in re.findall(r"aten\.(\w+)", str(each.message))}
    assert left == {"erfc", "fmax", "fmin", "logcumsumexp"}


def test_a_layer_is_quantized_by_the_name_of_its_module():
    model, x = nn.Sequential(nn.Linear(64, 64), nn.Linear(64, 64)).to(DEVICE), randn(4, 64)
    actual = compiled(model, options={"quant": "fp8-weight", "include": ["1.*"]})(x)
    scales = model[1].weight.abs().amax(1, keepdim=True) / 448
    rounded = (model[1].weight / scales).to(torch.float8_e4m3fn).float() * scales
    agree(actual, F.linear(model[0](x), rounded, model[1].bias))
    assert (actual - model(x)).abs().max() > 1e-3


def test_an_equal_quantizer_compiles_nothing(recording):
    x, weight = randn(16, 64), randn(32, 64)
    fast = compiled(lambda q: q.linear(x, weight) - F.linear(x, weight), fullgraph=True)
    loss = fast(gauntlet.Quantizer("fp8-tensor"))
    fast(gauntlet.Quantizer("FP8-tensor", pow2=False))
    assert recording.graphs == recording.counters.compiles == 1
    assert 0.1 < loss.std() < fast(gauntlet.Quantizer("nvfp4")).std() / 2
    assert recording.graphs == 2
    agree(gauntlet.Quantizer("fp8-tensor").linear(x, weight) - x @ weight.T, loss)


def test_a_sparse_matrix_is_part_of_one_graph(recording):
    dense = randn(3, 9) * (randn(3, 9) > 0.5)
    matrix = gauntlet.torch.SparseMatrix(dense.to_sparse_csr())

    def function(matrix, x, y):
        flat = torch.outer(x, y).flatten()
        return matrix @ flat, torch.mm(matrix, flat[:, None]), x @ matrix, matrix.sum(0)

    fast, x, y = compiled(function, fullgraph=True), randn(3), randn(3)
    for _ in range(2):
        agree(fast(matrix, x, y), function(dense, x, y))
        agree(function(matrix, x, y), function(dense, x, y))
        matrix.nonzeros *= 2
        dense *= 2
    assert (recording.graphs, len(recording.reports)) == (1, 1)


def test_a_cuda_graph_is_captured_only_for_sizes_that_stay(recording):
    options = {"cudagraph": "on"} | ({"gpu": "t4", "interpret": True} if DEVICE == "cpu" else {})
    layer = nn.Linear(8, 8, device=DEVICE)
    fast = compiled(lambda x: layer(x).tanh(), dynamic=True, options=options)
    for rows in (2, 3, 4, 2, 3, 4, 5, 5, 5, 5):
        x = randn(rows, 8)
        agree(fast(x), layer(x).tanh())
    assert (recording.counters.captures, recording.counters.replays) == (1, 1)


def test_translations_and_recipes_are_kept_on_disk_and_damage_is_harmless(tmp_path):
    model, x = blocks(1), randn(2, 5, 16)

    def counts():
        torch.compiler.reset()
        gc.collect()
        options = {"cache_directory": tmp_path, "quant": "auto"}
        with gauntlet.torch.record() as recording:
            assert_close(compiled(model, options=options)(x), model(x), atol=0.1, rtol=0.1)
        is_tuned = any("tuned" in line for line in recording.reports[0].decisions)
        return recording.translations, is_tuned

    translations, is_tuned = counts()
    assert translations > 0 and is_tuned
    assert counts() == (0, False)
    for file in (tmp_path / "torch").iterdir():
        file.write_bytes(file.read_bytes()[:-1])
    assert counts() == (translations, True)


def test_the_first_format_of_the_cache_is_read():
    stored = Path(__file__).with_name("cache_entry_1").read_bytes()
    assert _disk_cache.decode(stored) == b'{"fc/MatMul": "fp8-row"}'
    assert _disk_cache.decode(stored.replace(b"cache 1", b"cache 2")) is None
