"""Puts a GoogleTest suite under the matrix: see docs/bazel.md."""

load("@gauntlet_matrix//:matrix.bzl", "GPUS", "GPUS_ARE_HIDDEN", "MATRIX", "POOLS", "SUITE_GPUS")
load("@rules_cc//cc:defs.bzl", "cc_binary")
load(":cells_test.bzl", "cells_test")

_LOCAL_VARIABLES = ["CUDA_VISIBLE_DEVICES", "GAUNTLET_CUDA_PATH", "LD_LIBRARY_PATH"]

def _placement(gpu):
    """The attributes that say where a model's test runs, and whether it may see a GPU there."""
    if gpu == "cpu":
        return {"tags": []}
    pool = {"gpu": gpu} if POOLS == None else POOLS.get(gpu, {})
    attributes = {
        # A remote worker's paths and devices differ from this machine's.
        "env_inherit": _LOCAL_VARIABLES if POOLS == None else [],
        "exec_properties": {"test." + key: value for key, value in pool.items()},
    }
    if GPUS_ARE_HIDDEN or not pool:
        return attributes | {"env": {"CUDA_VISIBLE_DEVICES": ""}, "tags": ["gpu"]}

    # A GPU and its driver are inputs that Bazel cannot see, so no result that may use one is cached.
    return attributes | {"gpu_libraries": [Label("@gauntlet_libs//:gpu_libraries")], "tags": ["gpu", "external"]}

def gauntlet_suite(
        name,
        except_gpus = [],
        tags = [],
        size = "large",
        matrix = MATRIX,
        gpus = None,
        shard_count = None,
        timeout = None,
        models = None,
        **kwargs):
    """The binary NAME, and a test NAME_GPU for each GPU model that the matrix file gives it.

    Each test runs the binary once per cell of its model: on the device if it is there, and else
    interpreted or only compiled, as the suite's `absent_gpu` says.

    Args:
      name: also the suite's key in the matrix file.
      except_gpus: models of the suite's `axes` that a condition leaves no cell.
      tags: added to each test.
      size: of each test.
      matrix: a matrix file other than the workspace's.
      gpus: that other file's GPU models.
      shard_count: of each test, whose cells are divided among that many processes.
      timeout: of each test.
      models: for a suite with `models`, the files of its models. It then has no binary of its own.
      **kwargs: passed to cc_binary: srcs, deps with a GoogleTest main, data.
    """
    if models == None:
        cc_binary(name = name, testonly = True, **kwargs)
    else:
        native.filegroup(name = name, testonly = True, srcs = models, **kwargs)
    for gpu in gpus or SUITE_GPUS.get(name, GPUS):
        if gpu in except_gpus:
            continue
        placement = _placement(gpu)
        cells_test(
            name = "%s_%s" % (name, gpu),
            binary = name if models == None else Label("//tools/cli:gauntlet"),
            data = [] if models == None else [name],
            gpu = gpu,
            matrix = matrix,
            shard_count = shard_count,
            size = size,
            suite = name,
            timeout = timeout,
            **(placement | {"tags": tags + ["gpu-" + gpu] + placement["tags"]})
        )
