"""What `generate` and `check` make of a decoder's outputs, its tables and its mask."""

from collections.abc import Mapping, Sequence

import numpy as np
import pytest
from onnx_models import Array, engine, node, normal, write_model
from project import ROOT, Outcome, Project

IDS, POSITIONS, WIDTH = 24, 10, 32
WORDS, PLACES, HEAD = normal(1, IDS, WIDTH), normal(2, POSITIONS, WIDTH), normal(3, WIDTH, IDS)
HEADS = {"lm": HEAD, "other": -HEAD, "classes": HEAD[:, :2], "none": np.eye(WIDTH, dtype="f")}
PACKED: dict[str, Array] = {
    "codes": np.ones((WIDTH, 1, 16), np.uint8),
    "scales": np.ones(WIDTH, np.float32),
}
EXPORTS = ROOT / "suites/generation/models"
# As in OPT, whose positions start at the table's third row.
LOOK_UP = [node("Add", "positions two", "rows"), node("Gather", "places rows", "place", "lookup")]
# As in GPT-Neo, which cuts its causal mask from one of fixed size.
CUT = [
    node("Shape", "present", "length", start=1, end=2),
    node("Slice", "places zero length", "cut"),
    node("Add", "present cut", "placed", "join"),
    node("ReduceMax", "placed one", "place"),
]


def write_decoder(
    project: Project, outputs: Mapping[str, str], placing: Sequence[bytes] = tuple(LOOK_UP)
) -> None:
    """`outputs` gives the head of each output."""
    numbers: dict[str, Array] = {"zero": np.array([0]), "one": np.array([1]), "two": np.array([2])}
    write_model(
        project.folder,
        [
            node("Gather", "words input_ids", "word", "embed"),
            node("Concat", "past word", "present", axis=1),
            *placing,
            node("Add", "word place", "x"),
            *[node("MatMul", f"x {head}", name) for name, head in outputs.items()],
        ],
        [
            ("input_ids", "int64", ["b", "s"]),
            ("positions", "int64", ["b", "s"]),
            ("past", "float32", ["b", "p", WIDTH]),
        ],
        [(name, "float32", ["b", "s", HEADS[head].shape[1]]) for name, head in outputs.items()]
        + [("present", "float32", ["b", "t", WIDTH])],
        {"words": WORDS, "places": PLACES, **HEADS, **PACKED, **numbers},
    )


def generate(project: Project, *flags: str, prompt: str = "5,6", tokens: int = 4) -> Outcome:
    sizes = ("--prompt", prompt, "--tokens", str(tokens))
    return engine(project, "generate", ".", "--set=gpu=cpu", *sizes, *flags)


def greedy(head: Array, count: int = 4) -> list[str]:
    tokens = [5, 6]
    for _ in range(count):
        tokens.append(int(np.argmax((WORDS[tokens[-1]] + PLACES[len(tokens) + 1]) @ head)))
    return [str(token) for token in tokens[2:]]


@pytest.mark.parametrize(
    "outputs",
    [
        {"last_hidden_state": "none", "lm_out": "lm"},
        {"a": "other", "lm_logits": "lm"},
        {"router_logits": "classes", "b": "lm"},
        {"hidden_states": "other", "b": "lm"},
    ],
)
def test_logits_are_found_by_name_and_width(project: Project, outputs: dict[str, str]) -> None:
    write_decoder(project, outputs)
    assert generate(project).out.split() == greedy(HEAD)


@pytest.mark.parametrize("outputs", [{"last_hidden_state": "none"}, {"logits": "classes"}])
def test_a_model_with_no_lm_head_is_refused(project: Project, outputs: dict[str, str]) -> None:
    write_decoder(project, outputs)
    generate(project).expect(2, "no output looks like logits: the token table has 24 ids")


def test_doubt_is_settled_by_naming_the_output(project: Project) -> None:
    write_decoder(project, {"a": "lm", "b": "other"})
    generate(project).expect(2, "several outputs could be the logits")
    assert generate(project, "--logits", "b").out.split() == greedy(-HEAD)
    generate(project, "--logits", "present").expect(2, "no output 'present' could be logits")


def test_an_id_past_the_token_table_is_named(project: Project) -> None:
    write_decoder(project, {"logits": "lm"})
    generate(project, prompt="5,23").expect(0)
    for quant in ("none", "auto"):
        refused = generate(project, f"--set=quant={quant}", prompt="5,24")
        refused.expect(2, "token 1 of sequence 0 is 24, and the model's ids go from 0 to 23")


def test_every_position_of_the_table_serves_and_no_more(project: Project) -> None:
    write_decoder(project, {"logits": "lm"})
    assert generate(project, tokens=7).out.split() == greedy(HEAD, 7)
    generate(project, tokens=8).expect(2, "needs 9 positions, and the model has 8: node 'lookup'")


def test_a_length_that_the_graph_cannot_take_gives_the_limit(project: Project) -> None:
    write_decoder(project, {"logits": "lm"}, CUT)
    generate(project, tokens=8).expect(0)
    refused = generate(project, tokens=30)
    refused.expect(2, "a capacity of 32 tokens is more than the model's 10 positions")
    assert refused.err.count("model.onnx") == 1


@pytest.mark.parametrize("prompt", ["5,,6", ",5", "5,", "5, ,6"])
def test_a_missing_id_is_refused(project: Project, prompt: str) -> None:
    write_decoder(project, {"logits": "lm"})
    generate(project, prompt=prompt).expect(2, "a comma has no token id")


@pytest.mark.parametrize("flag", ["--prompt-chunk", "--capacity"])
def test_a_size_of_zero_is_refused(project: Project, flag: str) -> None:
    write_decoder(project, {"logits": "lm"})
    generate(project, flag, "0").expect(2, flag + ": '0' is not a whole number from 1 on")


def test_an_accuracy_level_is_noted(project: Project) -> None:
    sizes = {"K": WIDTH, "N": WIDTH, "block_size": 32, "accuracy_level": 4}
    product = node("com.microsoft.MatMulNBits", "word codes scales", "place", **sizes)
    write_decoder(project, {"logits": "lm"}, [product])
    generate(project).expect(0, "accuracy_level")


def test_layers_that_prompts_skip_are_not_missed(project: Project) -> None:
    flags = ("--prompt=5,6,7", "--tokens=2", "--set=gpu=cpu", "--set=quant=auto")
    outcome = engine(project, "generate", str(EXPORTS / "llama.onnx"), *flags)
    outcome.expect(0)
    assert "lacks" not in outcome.err


@pytest.mark.parametrize("flags", [(), ("--dim=past=5,sequence=3",)])
@pytest.mark.parametrize("name", ["llama", "llama_torchscript", "bloom"])
def test_a_generated_mask_covers_past_and_tokens(
    project: Project, name: str, flags: tuple[str, ...]
) -> None:
    model = str(EXPORTS / f"{name}.onnx")
    engine(project, "check", model, "--set=gpu=cpu", *flags).expect(0, "passed")


def test_generated_sizes_keep_indices_in_range(project: Project) -> None:
    static = ("check", str(EXPORTS / "llama_static.onnx"), "--set=gpu=cpu")
    engine(project, *static).expect(0, "generated with --dim sequence=24", "passed")
