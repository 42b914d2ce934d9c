package(default_visibility = ["//:__subpackages__"])

# Cases from ONNX Runtime's quantizers, with its outputs. tools/models writes them.
filegroup(
    name = "quantized",
    srcs = glob(["*/**"]),
)
