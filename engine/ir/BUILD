package(default_visibility = [
    "//engine:__subpackages__",
    "//suites:__subpackages__",
])

cc_library(
    name = "ir",
    srcs = [
        "builder.cc",
        "composites.cc",
        "graph.cc",
        "infer_type.cc",
    ],
    hdrs = [
        "builder.h",
        "composites.h",
        "graph.h",
        "graph_error.h",
        "infer_type.h",
    ],
    deps = [
        "//engine/base:hash",
        "//engine/base:scalars",
        "//engine/base:status",
        "//engine/shape",
    ],
)
