"""Getting started with a model: `inspect`, files of data, and what is given but not used."""

import json
import re
import zipfile
from typing import Any

import numpy as np
import pytest
from onnx_models import check, engine, node, normal, verdicts, write_data, write_model
from project import Project

A, B = normal(1, 3), normal(2, 3)
VECTOR = ("float32", [3])


@pytest.fixture
def subtraction(project: Project) -> Project:
    nodes = [node("Sub", "a b/c", "y"), node("Neg", "y", "z")]
    inputs = [("a", *VECTOR), ("b/c", *VECTOR)]
    write_model(project.folder, nodes, inputs, [("y", *VECTOR), ("z", *VECTOR)])
    return project


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_arrays_of_archives_go_by_name_or_else_by_position(subtraction: Project, save: Any) -> None:
    case = subtraction.folder
    for sign, verdict in ((1, "passed"), (-1, "model")):
        folder = write_data(case, 0)
        save(folder / "inputs.npz", A, B)
        save(folder / "outputs.npz", A - B, B - A)
        save(case / "test_data_set_1.npz", **{"b/c": B, "a": A, "z": B - A, "y": sign * (A - B)})
        assert verdicts(subtraction) == [verdict]


def test_a_damaged_archive_is_named(subtraction: Project) -> None:
    path = subtraction.folder / "test_data_set_0.npz"
    np.savez(path, A, B)
    whole = path.read_bytes()
    for content, message in {
        whole[:200]: "not a .npz file, or cut off",
        whole.replace(A.tobytes(), B.tobytes()): "arr_0: it is damaged",
        b"": "not a .npz file",
    }.items():
        path.write_bytes(content)
        check(subtraction).expect(2, "test_data_set_0.npz", message)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a.npy", b"")
    check(subtraction).expect(2, "a.npy is encrypted, or compressed in a way")


@pytest.mark.parametrize(
    "name", ["output.npy", "output0.npy", "Output_0.npy", "Y.npy", "y.NPY", "golden.npy"]
)
def test_a_misnamed_expected_output_is_an_error(subtraction: Project, name: str) -> None:
    folder = write_data(subtraction.folder, 0, input_0=A, input_1=B, wrong=A)
    (folder / "wrong.npy").rename(folder / name)
    check(subtraction).expect(2, f"{name} is not used")


def test_data_that_is_not_used_is_named(subtraction: Project) -> None:
    write_data(subtraction.folder, 0, a=A, input_1=B, labels=np.arange(3), scale=A[:2])
    write_data(subtraction.folder, 1, a=A).rename(subtraction.folder / "TestDataSet1")
    check(subtraction).expect(
        0,
        "labels.npy, ",
        "scale.npy are not used",
        "TestDataSet1 is not used",
        "the model itself is not checked",
    )
    engine(subtraction, "check", "model.onnx").expect(0, "test_data_set_0 is not used")


@pytest.mark.parametrize(
    "flags, note",
    [
        ("--set=dtype=fp16 --exclude=y", "--exclude is not used"),
        ("--include=y", "--include is not used"),
        ("--keep-fp32=y", "--keep-fp32 is not used"),
        ("--set=dtype=fp16 --keep-fp32=wo", "keep-fp32 'wo' matches no layer"),
        ("--set=quant=fp8-row --exclude=wo", "exclude 'wo' matches no layer"),
        ("--error-budget=0.1", "--error-budget is not used"),
        ("--random-weights", "--random-weights is not used"),
        ("--reduce-to=elsewhere", "--reduce-to is not used"),
    ],
)
def test_a_flag_that_is_not_used_is_named(subtraction: Project, flags: str, note: str) -> None:
    check(subtraction, *flags.split()).expect(0, note)


def test_infer_asks_for_no_expected_outputs(subtraction: Project) -> None:
    write_data(subtraction.folder, 0, a=A, input_1=B, output_0=A)
    np.savez(subtraction.folder / "swapped.npz", **{"a": B, "b/c": A, "extra": A})
    outcome = engine(subtraction, "infer", ".", "test_data_set_0", "swapped.npz", "--out=o")
    outcome.expect(0, "swapped.npz:extra is not used")
    for number, y in enumerate((A - B, B - A)):
        assert (subtraction.folder / f"o/{number}/output_0.pb").read_bytes().endswith(y.tobytes())


def test_conflicting_sizes_get_the_dim_that_works(project: Project) -> None:
    nodes = [node("Conv", "x w", "c"), node("Flatten", "c", "f"), node("MatMul", "f head", "y")]
    image = ("x", "float32", ["batch", "channels", "height", "width"])
    weights = {"w": normal(1, 2, 3, 3, 3), "head": normal(2, 2 * 26 * 26, 4)}
    write_model(project.folder, nodes, [image], [("y", "float32", ["batch", 4])], weights)
    advice = re.search("--dim (.*) would work", check(project).expect(2).err)
    assert advice and "channels=3" in advice[1]
    check(project, "--dim", advice[1]).expect(0)
    engine(project, "inspect", ".").expect(0, "generated inputs need --dim " + advice[1])


def test_inspect_shows_a_model(project: Project) -> None:
    nodes = [node("MatMul", "x w", "h"), node("Relu", "h", "r"), node("NonZero", "r", "at", "find")]
    inputs, outputs = [("x", "float32", ["batch", 8])], [("at", "int64", [2, "found"])]
    write_model(project.folder, nodes, inputs, outputs, {"w": normal(1, 8, 16)})
    engine(project, "inspect", "model.onnx").expect(
        0, "x  f32[batch,8]", "at  i64[2,found]", "128 f32", "node 'find'", "Everything in it is"
    )
    facts = json.loads(engine(project, "inspect", ".", "--json").out)
    assert facts["operators"] == {"MatMul": 1, "NonZero": 1, "Relu": 1}
    assert (facts["parameters"], facts["weight_bytes"], facts["unsupported"]) == (128, 512, [])
    engine(project, "inspect", "absent.onnx").expect(2, "absent.onnx")


def test_inspect_lists_all_that_is_unsupported_at_once(project: Project) -> None:
    nodes = [
        node("acme.Mystery", "x", "a", "first"),
        node("com.microsoft.MatMulNBits", "a a a", "b", "second", weight_prepacked=1),
        node("com.microsoft.QGemm", "b", "c", "third", gamma=1),
        node("RandomUniformLike", "c", "y", "fourth"),
    ]
    square = ("float32", [2, 2, 2])
    write_model(project.folder, nodes, [("x", *square)], [("y", *square), ("x", "string", [1])])
    found = "\n".join(json.loads(engine(project, "inspect", ".", "--json").out)["unsupported"])
    for part in ("acme.Mystery", "weight_prepacked", "'gamma'", "'fourth'", "output 'x'"):
        assert part in found


@pytest.mark.parametrize(
    "place",
    ["test_data_set_0/outputs/0.npy", "outputs/y.npy", "y.npy", "test_dataset_0/output_0.npy"],
)
def test_a_misplaced_expected_output_is_an_error(subtraction: Project, place: str) -> None:
    write_data(subtraction.folder, 0, input_0=A, input_1=B)
    path = subtraction.folder / place
    path.parent.mkdir(exist_ok=True)
    np.save(path, A)
    check(subtraction).expect(2, f"{place} is not used, and there is no expected output")
    write_data(subtraction.folder, 0, y=A - B, z=B - A)
    check(subtraction).expect(0, "is not used")


def test_expected_outputs_may_be_wider_floats(subtraction: Project) -> None:
    y = A.astype(np.float64) - B
    for factor, verdict in ((1, "passed"), (0.99, "model"), (1e300, "model")):
        write_data(subtraction.folder, 0, input_0=A, input_1=B, y=y * factor, z=-y)
        assert verdicts(subtraction) == [verdict]


def test_check_and_bench_say_what_they_timed(project: Project) -> None:
    write_model(
        project.folder,
        [node("Neg", "x", "y")],
        [("x", "float32", ["n"])],
        [("y", "float32", ["n"])],
    )
    for number, size in enumerate([2, 5]):
        write_data(project.folder, number, x=normal(1, size), y=-normal(1, size))
    check(project).expect(0, "timed on test_data_set_1, with f32[5]")
    timed = json.loads(check(project, "--json").out)["results"][0]["timed_on"]
    assert timed == {"data_set": "test_data_set_1", "inputs": ["f32[5]"]}
    bench = ["bench", ".", "--seconds=0"]
    engine(project, *bench).expect(0, "test_data_set_0, the first of 2 data sets", "f32[2]")
    timed = json.loads(engine(project, *bench, "--dim=n=7", "--json").out)["timed_on"]
    assert timed == {"data_set": "generated inputs", "inputs": ["f32[7]"]}


def test_check_leaves_a_checkout_clean(subtraction: Project) -> None:
    subtraction.commit({".gitignore": ""})
    check(subtraction).expect(0)
    assert (subtraction.folder / ".gauntlet/results.db").exists()
    assert subtraction.git("status", "--porcelain") == ""
