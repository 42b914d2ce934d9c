"""Finding the layers that cost accuracy, `--keep-fp32`, and `quant=auto`."""

import json
import re
import shlex

import numpy as np
import pytest
from onnx_models import Array, cases_of, check, engine, normal, verdicts, write_chain
from project import Outcome, Project

# Its layers are large enough for the cost model to find a scheme quicker.
AUTO = {"gpu": "l4", "dtype": "fp16", "quant": "auto"}


def rotation(seed: int, size: int = 64) -> Array:
    return np.linalg.qr(normal(seed, size, size))[0]


def kept_in(project: Project, recipe: str) -> list[str]:
    return sorted(re.findall('keep-fp32 +"(.*)"', project.read(recipe)))


@pytest.fixture
def two_touchy_layers(project: Project) -> Project:
    """The layers before fc2 and fc6 shrink one feature, and those grow it by large weights."""
    weights = [rotation(seed) for seed in range(8)]
    for layer, factor in ((2, 300), (6, 100)):
        weights[layer - 1][:, 0] /= factor
        weights[layer][0] *= factor
    write_chain(project.folder, weights, [normal(seed, 8, 64) for seed in (10, 11)])
    return project


def test_the_costliest_layers_are_named_in_order(two_touchy_layers: Project) -> None:
    outcome = check(two_touchy_layers, "--require=y:error<=0.03", quant="int8-weight").expect(1)
    assert re.search(r"cost most.*: 'fc2' [\d.]+, 'fc6' [\d.]+\n", outcome.out), outcome.out


def test_auto_keeps_just_those_and_its_recipe_repeats_it(two_touchy_layers: Project) -> None:
    project, flags = two_touchy_layers, ["--require=y:error<=0.03", "--set=quant=int8-weight"]
    assert verdicts(project, *flags, "--keep-fp32=fc2") == ["loss"]
    outcome = check(project, *flags, "--keep-fp32=auto", "--json")
    best = json.loads(outcome.out)["recommendations"][0]
    assert kept_in(project, best["recipe"]) == ["fc2", "fc6"]
    assert "auto" not in best["repeat"]
    again = project.call(*shlex.split(best["repeat"]), "--json")
    assert cases_of(again)[0]["metrics"]["error"] == cases_of(outcome)[0]["metrics"]["error"]


def test_a_recipe_that_nobody_asked_for_may_go_unsaved(two_touchy_layers: Project) -> None:
    two_touchy_layers.write({".gauntlet/recipes": "a file in the folder's place"})
    check(two_touchy_layers, "--keep-fp32=auto", dtype="fp16").expect(
        0, "the recipe was not saved", "--set gpu=cpu --keep-fp32 auto\n"
    )


def test_auto_mends_layers_that_overflow_on_different_data(project: Project) -> None:
    weights = [np.eye(64) for _ in range(6)]
    for layer, feature in ((1, 0), (3, 1)):
        weights[layer][feature, feature] = 1e4
        weights[layer + 1][feature, feature] = 1e-4
    inputs = [normal(seed, 4, 64) for seed in (1, 2)]
    inputs[0][0, 0] = inputs[1][0, 1] = 100
    write_chain(project.folder, weights, inputs)
    check(project, "--keep-fp32=auto", "--save-recipe=r", dtype="fp16").expect(0, "--recipe r")
    assert kept_in(project, "r") == ["fc1", "fc2", "fc3", "fc4"]
    assert verdicts(project, "--recipe=r", dtype="fp16") == ["passed"]


def test_auto_says_when_no_layers_are_needed_or_enough(two_touchy_layers: Project) -> None:
    flags = ["--keep-fp32=auto", "--set=dtype=fp16"]
    check(two_touchy_layers, *flags).expect(0, "no layer needs it")
    check(two_touchy_layers, *flags, "--require=y:max_abs<=0").expect(
        1, "no set of layers is enough"
    )


@pytest.mark.parametrize("setting", ["quant=int4-weight", "dtype=bf16"])
def test_a_setting_that_is_left_no_layer_is_not_recommended(project: Project, setting: str) -> None:
    write_chain(project.folder, [rotation(1), rotation(2)], [normal(3, 8, 64)])
    check(project, "--keep-fp32=auto", f"--set={setting}", "--require=y:error<=1e-5").expect(
        1, "no set of layers is enough", "none can ship"
    )


def write_wide_layers(project: Project, inputs: list[Array]) -> None:
    write_chain(project.folder, [normal(seed, 640, 640) / 25 for seed in (1, 2)], inputs)


def decisions(outcome: Outcome) -> str:
    return "\n".join(json.loads(outcome.expect(0).out)["results"][0]["decisions"])


def error_with_recipe(project: Project) -> float:
    outcome = check(project, "--recipe=r", "--json", dtype="fp16")
    return float(np.max(cases_of(outcome)[0]["metrics"]["error"]))


def test_quant_auto_reports_on_held_out_samples_and_keeps_its_promise(project: Project) -> None:
    write_wide_layers(project, [normal(seed, 2, 640) for seed in range(100, 130)])
    (project.folder / "samples").mkdir()
    for seed in range(8):
        np.savez(project.folder / f"samples/{seed}.npz", x=normal(seed, 2, 640))
    tuning = ["--samples=samples", "--save-recipe=r", "--json"]
    said = decisions(check(project, *tuning, "--error-budget=0.03", **AUTO))
    assert "tuned on 6 samples; on 2 others that were held out, output 'y' has error" in said
    assert "int8-dynamic, fp8-row, fp8-tensor\n" in said and "fp8-weight" in said
    assert 0.005 < error_with_recipe(project) <= 0.03

    said = decisions(check(project, *tuning, "--require=y:cosine>=0.95", **AUTO))
    assert "has cosine" in said and "int4-weight" in project.read("r")
    assert verdicts(project, "--recipe=r", "--require=y:cosine>=0.95", dtype="fp16") == ["passed"]


def test_held_out_samples_overrule_a_choice_that_only_the_others_allow(project: Project) -> None:
    inputs = [normal(seed, 2, 640) for seed in range(8)]
    inputs[7] *= 1000
    write_wide_layers(project, inputs)
    flags = ["--require=y:max_abs<=20", "--save-recipe=r", "--json"]
    assert "those rejected" in decisions(check(project, *flags, **AUTO))
    assert verdicts(project, "--recipe=r", flags[0], dtype="fp16") == ["passed"]


def test_with_too_few_samples_it_claims_nothing(project: Project) -> None:
    write_wide_layers(project, [normal(seed, 2, 640) for seed in range(2)])
    said = decisions(check(project, "--json", **AUTO))
    assert "2 samples, too few to hold any out" in said and "has error" not in said
    arguments = ["infer", ".", "test_data_set_0", "--out=o", "--set=quant=auto"]
    engine(project, *arguments).expect(0, "nothing is claimed", "none on this device")
