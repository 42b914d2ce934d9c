package(default_visibility = ["//:__subpackages__"])

# Full-size graphs without their weights. tools/models writes them.
filegroup(
    name = "full",
    srcs = glob(["*.onnx"]),
)

exports_files(glob(["*.onnx"]))
