package(default_visibility = ["//:__subpackages__"])

# Small exported models with PyTorch's outputs. tools/models writes them.
filegroup(
    name = "cases",
    srcs = glob(["*/**"]),
)

[
    filegroup(
        name = model.split("/")[0],
        srcs = glob([model.split("/")[0] + "/**"]),
    )
    for model in glob(["*/model.onnx"])
]
