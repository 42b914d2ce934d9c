package(default_visibility = ["//:__subpackages__"])

# Cases of ONNX Runtime's own operators, with its outputs. tools/models writes them.
filegroup(
    name = "ort_operators",
    srcs = glob(["*/**"]),
)
