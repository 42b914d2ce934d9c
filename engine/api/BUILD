exports_files(
    ["tensor.h"],
    visibility = ["//engine/base:__pkg__"],
)
