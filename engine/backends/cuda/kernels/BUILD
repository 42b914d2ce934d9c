exports_files(
    ["sort.cuh"],
    visibility = ["//tools/manual:__pkg__"],
)

# Each header as {"path", R"(text)"}, for NVRTC to include from memory.
genrule(
    name = "headers",
    srcs = glob(["*.cuh"]) + ["//engine/base:device_headers"],
    outs = ["headers.inc"],
    cmd = """
for file in $(SRCS); do
  printf '{"engine/%s", R"gauntlet(' "$${file##*engine/}"
  cat "$$file"
  printf ')gauntlet"},\\n'
done >$@
""",
    visibility = ["//engine/backends/cuda/lower:__pkg__"],
)
