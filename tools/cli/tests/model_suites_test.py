"""Users' models in the matrix: suites with `models`, and suites that call `check` themselves."""

import json
import shutil
import xml.etree.ElementTree as ET
from typing import Any

import pytest
from onnx_models import WITH_ENGINE, engine, node, normal, write_chain, write_data, write_model
from project import Project

X, W = normal(1, 8, 64), normal(2, 64, 64)


def write_matrix(project: Project, axes: dict[str, list[str]], /, **suite: Any) -> None:
    project.write({"gauntlet.yaml": json.dumps({"axes": axes, "suites": {"s": suite}})})


@pytest.fixture
def zoo(project: Project) -> Project:
    for name in ("a", "b c"):
        write_chain(project.folder / "models" / name, [W], [X])
    project.write({"models/README.md": "no model"})
    return project


def test_each_model_is_a_test_in_each_cell(zoo: Project) -> None:
    write_data(zoo.folder / "models/b c", 0, y=X @ W * 2)
    axes = {"gpu": ["cpu"], "quant": ["none", "int4-weight"]}
    write_matrix(zoo, axes, models=["models/*"], require=["y:cosine>=0.999"])
    results = json.loads(zoo.gauntlet("run", "--json").expect(1).out)["results"]
    found = {
        (result["cell"]["quant"], case["path"]): case.get("message", "").partition(":")[0]
        for result in results
        for case in result["cases"]
    }
    assert found == {
        ("none", "models/a"): "",
        ("none", "models/b c"): "the model is wrong",
        ("int4-weight", "models/a"): "the loss is too large",
        ("int4-weight", "models/b c"): "the model is wrong",
    }
    assert {"error", "cosine", "latency_ms", "peak_memory_bytes"} <= set(
        results[0]["cases"][0]["metrics"]
    )
    assert list(zoo.cases("--test", "models/a::*")) == ["models/a::outputs"]


def test_it_takes_every_axis_of_the_engine(zoo: Project) -> None:
    cell = json.loads(engine(zoo, "check", "models/a", "--set=gpu=cpu", "--json").out)["results"][
        0
    ]["cell"]
    write_matrix(
        zoo,
        {axis: [value] for axis, value in cell.items()},
        models="**/model.onnx",
        axes=list(cell),
    )
    assert list(zoo.statuses().values()) == ["passed", "passed"]


def test_a_model_that_hangs_or_does_not_load_spares_the_others(zoo: Project) -> None:
    zoo.write({"models/0 cut.onnx": "not a model"})
    tensor = ("float32", [1])
    write_model(
        zoo.folder / "models/1", [node("acme.Op", "x", "y")], [("x", *tensor)], [("y", *tensor)]
    )
    write_matrix(zoo, {"gpu": ["cpu"]}, models=["models/*", "absent/*"])
    messages = {id: case.get("message", "") for id, case in zoo.cases().items()}
    assert "not an ONNX model" in messages.pop("models/0 cut.onnx::outputs")
    assert "unsupported operator" in messages.pop("models/1::outputs")
    assert "matches no .onnx file" in messages.pop("absent/*::outputs")
    assert messages == {"models/a::outputs": "", "models/b c::outputs": ""}

    # Opening a recipe that is a FIFO never ends.
    zoo.call("mkfifo", "stuck").expect(0)
    write_matrix(
        zoo, {}, models="models/[ab]*", check_flags=["--recipe=stuck"], test_timeout="300ms"
    )
    assert ["timed out" in case["message"] for case in zoo.cases().values()] == [True, True]


def test_a_requirement_may_be_for_only_some_models_but_not_for_none(zoo: Project) -> None:
    tensor = ("float32", [1])
    write_model(
        zoo.folder / "models/c", [node("Neg", "x", "z")], [("x", *tensor)], [("z", *tensor)]
    )
    write_matrix(zoo, {}, models="models/*", require="z:top1>=1")
    assert set(zoo.statuses().values()) == {"passed"}
    write_matrix(zoo, {}, models="models/*", require="typo:top1>=1")
    zoo.gauntlet("run").expect(1, "matches no output; there are y, z")


@pytest.mark.parametrize(
    "absent, evidence", [("compile", "compiled"), ("interpret", "interpreted")]
)
def test_an_absent_gpu_does_as_the_suite_says(zoo: Project, absent: str, evidence: str) -> None:
    write_matrix(zoo, {"gpu": ["t4"]}, models="models/a", absent_gpu=absent)
    case = zoo.cases(CUDA_VISIBLE_DEVICES="")["models/a::outputs"]
    assert (case["status"], case["evidence"]) == ("passed", evidence)


@pytest.mark.parametrize(
    "axes, keys, message",
    [
        ({"qant": ["none"]}, {}, "did you mean 'quant'"),
        ({"size": ["s"]}, {"axes": ["size"]}, "unknown axis 'size'"),
        ({}, {"run": ["true"]}, "takes the place of 'run'"),
        ({}, {"require": ["y:cos>=1"]}, "is not OUTPUT:METRIC>=X"),
    ],
)
def test_a_mistake_in_the_suite_is_named(
    project: Project, axes: Any, keys: Any, message: str
) -> None:
    write_matrix(project, axes, models="m", **keys)
    project.call(WITH_ENGINE, "plan").expect(2, "gauntlet.yaml", message)


@pytest.mark.parametrize("calls_check", [False, True])
def test_the_gate_sees_an_error_grow_and_a_failure_change(zoo: Project, calls_check: bool) -> None:
    axes = {"gpu": ["cpu"], "quant": ["int8-weight"]}
    if calls_check:
        each = f"'{WITH_ENGINE}' check \"$m\" --set gpu=cpu --set quant=int8-weight"
        write_matrix(zoo, axes, run=["sh", "-c", f"for m in models/*/; do {each}; done"])
    else:
        write_matrix(zoo, axes, models="models/*")
    touchy = W.copy()
    touchy[0] *= 20
    quiet = X * (normal(0, 64) != normal(0, 64)[0])
    for weight, wrong in ((W, X @ W * 1.1), (touchy, X[0])):
        write_chain(zoo.folder / "models/a", [weight], [quiet])
        write_data(zoo.folder / "models/b c", 0, y=wrong)
        zoo.commit()
        zoo.gauntlet("run").expect(1)
    zoo.gate().expect(1, "models/a", "error 0.00", "models/b c", "not f32[64]")


def test_deleting_the_expected_outputs_does_not_excuse_a_wrong_model(zoo: Project) -> None:
    write_matrix(zoo, {"gpu": ["cpu"]}, models="models/a")
    write_data(zoo.folder / "models/a", 0, y=X @ W)
    zoo.commit()
    zoo.gauntlet("run").expect(0)
    write_chain(zoo.folder / "models/a", [W / 2], [X])
    (zoo.folder / "models/a/test_data_set_0/y.npy").unlink()
    zoo.commit()
    zoo.gauntlet("run").expect(0)
    zoo.gate().expect(1, "without_expected_outputs 0 -> 1")


def test_fewer_models_or_a_looser_requirement_change_the_rules(zoo: Project) -> None:
    for glob, limit, weakenings in (
        ("models/a", 0.9, None),
        ("models/*", 0.99, []),
        ("models/a", 0.95, ["drops the models 'models/*'", "the requirement 'y:cosine>=0.99'"]),
    ):
        write_matrix(zoo, {}, models=glob, require=f"y:cosine>={limit}")
        zoo.commit()
        zoo.gauntlet("run").expect(0)
        if weakenings is not None:
            zoo.gate().expect(1 if weakenings else 0, *weakenings)


def test_junit_has_a_case_for_each_model_and_cell(zoo: Project) -> None:
    flags = ["--set=quant=none,nvfp4", "--require=y:error<=0.01", "--junit=out/r.xml"]
    engine(zoo, "check", "models/a", "models/b c", *flags).expect(1)
    cases = list(ET.parse(zoo.folder / "out/r.xml").iter("testcase"))
    assert [case.find("failure") is not None for case in cases] == [False, True, False, True]
    assert len({(case.get("classname"), case.get("name")) for case in cases}) == 4
    assert cases[0].find("properties/property[@name='gauntlet.metric.error']") is not None


def test_init_offers_the_models_that_it_finds(zoo: Project) -> None:
    shutil.copy(zoo.folder / "models/a/model.onnx", zoo.folder / "bare[{1}].onnx")
    zoo.gauntlet("init").expect(0)
    assert zoo.statuses() == {
        f"{model}::outputs": "passed" for model in ("bare[{1}].onnx", "models/a", "models/b c")
    }


def test_a_bundle_carries_the_models_and_the_engine(zoo: Project) -> None:
    write_matrix(zoo, {"gpu": ["cpu"]}, models="../models/*", directory="ci")
    zoo.write({"ci/empty": "", ".gitignore": "models"})
    engine(zoo, "bundle", "--out", "b.tar").expect(0)
    shutil.rmtree(zoo.folder / "models")
    zoo.call("sh", "-c", "tar xf b.tar && */run --out r.jsonl").expect(0, "Cases: 2 passed")


def test_a_bundle_carries_external_weights_of_any_name(project: Project) -> None:
    write_chain(project.folder / "m", [W], [X])
    tensor = ("float32", [8, 64])
    product = [node("MatMul", "x w", "y")]
    weights = {"w": W}
    write_model(
        project.folder / "m", product, [("x", *tensor)], [("y", *tensor)], weights, "a/b.bin"
    )
    write_matrix(project, {"gpu": ["cpu"]}, models="m")
    project.write({".gitignore": "*.bin", "m/a/other.bin": ""})
    engine(project, "bundle", "--out", "b.tar").expect(0, "name them): m/a/other.bin")
    shutil.rmtree(project.folder / "m")
    project.call("sh", "-c", "tar xf b.tar && */run --out r.jsonl").expect(0, "Cases: 1 passed")
