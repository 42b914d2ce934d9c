"""Steps that spell out what the engine's passes look for, as exporters do, and near misses."""

import math

import numpy as np
from graph import Value
from operators import convolution
from writer import Size, Writer, fixed, is_finite, is_fixed, is_never_empty, require


def masked(w: Writer, scores: Value) -> Value:
    shape = [size if w.chance(0.7) else fixed(1) for size in scores.shape]
    if w.chance(0.2):
        return w.op("Add", scores, w.input(shape))
    fill = w.scalar(w.random.choice([-np.inf, float(np.finfo(w.dtype).min), -1e4, -2]))
    if w.chance(0.3):
        return w.op("Add", scores, w.op("Where", w.flags(shape), w.scalar(0), fill))
    return w.op("Where", w.flags(shape), *w.random.sample([scores, fill], 2))


def heads(w: Writer, batch: Size, count: int, length: Size, size: int) -> Value:
    if w.chance(0.5):
        return w.pick_or_input([batch, fixed(count), length, fixed(size)])
    tokens = w.pick_or_input([batch, length, fixed(count), fixed(size)])
    return w.op("Transpose", tokens, perm=[0, 2, 1, 3])


def attention(w: Writer) -> Value:
    batch, keys, count, size = (
        w.size(),
        w.size(),
        w.random.randint(1, 3),
        w.random.choice([1, 8, 12]),
    )
    q, k, v = (heads(w, batch, count, length, size) for length in (w.size(), keys, keys))
    if w.chance(0.3):
        q = w.op("Mul", q, w.scalar(0.5))
    scores = w.op("MatMul", q, w.op("Transpose", k, perm=[0, 1, 3, 2]))
    if w.chance(0.6):
        scores = w.op("Div", scores, w.scalar(math.sqrt(size)))
    for _ in range(w.random.choice([0, 1, 1, 2])):
        scores = masked(w, scores)
    weights = spelled_softmax(w, scores, -1)
    if w.chance(0.4):
        # The engine skips a row whose keys are all masked, and so any infinity in their values.
        require(is_finite(v))
        weights = w.op("Where", w.op("IsNaN", weights), w.scalar(0), weights)
    return w.op("MatMul", weights, v)


def spelled_softmax(w: Writer, x: Value, axis: int) -> Value:
    if not is_finite(x) or w.chance(0.7):
        return w.op("Softmax", x, axis=axis)
    axes = w.constant([axis])
    weights = w.op("Exp", w.op("Sub", x, w.op("ReduceMax", x, axes)))
    return w.op("Div", weights, w.op("ReduceSum", weights, axes))


def attention_operator(w: Writer) -> Value:
    batch, queries, keys = w.size(), w.size(), w.size()
    q = heads(w, batch, w.random.choice([2, 4]), queries, 8)
    operands = [q, heads(w, batch, 2, keys, 8), heads(w, batch, 2, keys, 8)]
    if w.chance(0.5):
        operands.append(w.input([queries, keys]))
    require(all(is_finite(value) and is_never_empty(value) for value in operands))
    cap = w.random.choice([0.0, 0.0, 2.0])
    return w.op("Attention", *operands, is_causal=w.random.randint(0, 1), softcap=cap)


def spelled_norm(w: Writer) -> Value:
    x = w.pick(lambda value: value.rank > 0)
    axes = w.constant([-1] if w.chance(0.8) else [w.axis(x)])
    if w.chance(0.6):
        x = w.op("Sub", x, w.op("ReduceMean", x, axes))
    squares = w.op("Pow", x, w.scalar(2)) if w.chance(0.5) else w.op("Mul", x, x)
    variance = w.op("Add", w.op("ReduceMean", squares, axes), w.scalar(w.random.choice([1e-3, 0])))
    if w.chance(0.5):
        return w.op("Div", x, w.op("Sqrt", variance))
    return w.op("Mul", x, w.op("Pow", variance, w.scalar(-0.5)))


def has_fixed_width(value: Value) -> bool:
    return value.rank > 0 and is_fixed(value.shape[-1])


def norm_operator(w: Writer) -> Value:
    x = w.pick(lambda value: has_fixed_width(value) and is_finite(value))
    name = w.random.choice(["LayerNormalization", "RMSNormalization"])
    return w.op(name, x, w.weight(x.shape[-1][:1]), epsilon=1e-3)


def spelled_gelu(w: Writer) -> Value:
    x = w.pick()
    if w.chance(0.5):
        curve = w.op("Erf", w.op("Div", x, w.scalar(w.random.choice([math.sqrt(2)] * 3 + [1.5]))))
    else:
        cubic = w.op("Add", x, w.op("Mul", w.op("Pow", x, w.scalar(3)), w.scalar(0.044715)))
        curve = w.op("Tanh", w.op("Mul", cubic, w.scalar(math.sqrt(2 / math.pi))))
    return w.op("Mul", w.op("Mul", x, w.scalar(0.5)), w.op("Add", curve, w.scalar(1)))


def linear_layers(w: Writer) -> Value:
    x = w.pick(has_fixed_width)
    for _ in range(w.random.randint(1, 3)):
        width = w.fixed_size()[0]
        y = w.op("MatMul", x, w.weight([x.shape[-1][0], width]))
        if w.chance(0.6):
            y = w.op("Add", y, w.weight([width]))
        if w.chance(0.4):
            y = w.op("Relu", y)
    return y


def convolution_and_norm(w: Writer) -> Value:
    y = convolution(w)
    channels = y.shape[1][0]
    if w.chance(0.5):
        name = w.random.choice(["Mul", "Div", "Sub"])
        return w.op(name, y, w.weight([channels] + [1] * (y.rank - 2)))
    variance = w.constant(w.numbers.choice([0, 0.5, 1, 1e4], channels), w.dtype)
    statistics = [w.weight([channels]) for _ in range(3)]
    require(all(map(is_finite, statistics)))
    return w.op("BatchNormalization", y, *statistics, variance)


def shuffles(w: Writer) -> Value:
    x = w.pick(is_never_empty)
    for _ in range(w.random.randint(2, 4)):
        count = math.gcd(*(array.size for array in x.arrays))
        piles = w.random.choice([n for n in range(1, 34) if count % n == 0])
        x = w.op("Transpose", w.op("Reshape", x, w.constant([piles, -1])))
    return x


STEPS = [
    *(attention, attention, attention_operator, spelled_norm, norm_operator, spelled_gelu),
    *(linear_layers, convolution_and_norm, shuffles),
]
