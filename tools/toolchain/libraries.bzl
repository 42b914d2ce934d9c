"""The libraries of the `build` environment that Gauntlet uses."""

def _library(headers, links = [], deps = [], defines = []):
    return struct(headers = headers, links = links, deps = deps, defines = defines)

# Headers are patterns under include/. A link that ends in * is every library that starts so.
LIBRARIES = {
    "absl": _library(["absl/**"], links = ["absl_*"]),
    "cli11": _library(["CLI/**"]),
    "crypto": _library(["openssl/**"], links = ["crypto"]),
    "curl": _library(["curl/**"], links = ["curl"]),
    "expat": _library(["expat*.h"], links = ["expat"]),
    "gtest": _library(["gtest/**", "gmock/**"], links = ["gmock", "gtest"]),
    "gtest_main": _library([], links = ["gmock_main"], deps = [":gtest"]),
    "httplib": _library(["httplib.h"]),
    "json": _library(["nlohmann/**"]),
    "onnx": _library(
        ["onnx/**", "google/**", "utf8_*.h"],
        links = ["onnx", "onnx_proto", "protobuf"],
        deps = [":absl"],
        defines = ["ONNX_ML=1", "ONNX_NAMESPACE=onnx"],
    ),
    "prometheus": _library(["prometheus/**"], links = ["prometheus-cpp-core"]),
    "re2": _library(["re2/**"], links = ["re2"], deps = [":absl"]),
    "sqlite": _library(["sqlite3.h"], links = ["sqlite3"]),
    "xxhash": _library(["xxhash.h"], links = ["xxhash"]),
    "yaml": _library(["yaml-cpp/**"], links = ["yaml-cpp"]),
    "zlib": _library(["zconf.h", "zlib.h"], links = ["z"]),
}
