"""Makes a matrix file's GPU models known to BUILD files, which cannot read files themselves."""

def _indent(line):
    return len(line) - len(line.lstrip())

def _block(lines, key):
    """Returns what follows `key:` on its line, then the lines that belong to it."""
    for start, line in enumerate(lines):
        name, colon, rest = line.partition(":")
        if not colon or name.strip().strip("\"'").lower() != key or _indent(line) != _indent(lines[0]):
            continue
        block = [rest] if rest.strip() else []
        for below in lines[start + 1:]:
            if _indent(below) <= _indent(line) and below.lstrip()[0] not in "-]}":
                break
            block.append(below)
        return block
    return []

def gpu_models(text):
    """The values of the `gpu` axis.

    Args:
      text: a matrix file in which `axes:` and `gpu:` each start a line.

    Returns:
      The values, in lower case.
    """
    lines = [(" " + line).partition(" #")[0].rstrip() for line in text.splitlines()]
    gpu = _block(_block([line for line in lines if line.strip() not in ["", "---"]], "axes"), "gpu")
    listing = "\n".join(_block(gpu, "values") or gpu)
    if "[" in listing:
        values = listing.partition("[")[2].partition("]")[0].split(",")
    else:
        values = [line.strip().removeprefix("-") for line in listing.splitlines()]
    return [value.strip().strip("\"'").lower() for value in values if value.strip()]

def _matrix_impl(ctx):
    models = gpu_models(ctx.read(ctx.attr.file))
    if not models:
        fail("%s has no `gpu:` line under `axes:`" % ctx.attr.file)
    ctx.file("BUILD")
    ctx.file("matrix.bzl", "MATRIX = %r\nGPUS = %r\n" % (str(ctx.attr.file), models))

_matrix = repository_rule(
    implementation = _matrix_impl,
    attrs = {"file": attr.label(mandatory = True)},
)

def gauntlet_matrix(file):
    """Names the matrix file for gauntlet_suite. Call it once, in WORKSPACE.

    Args:
      file: the label of the matrix file, which must be exported.
    """
    _matrix(name = "gauntlet_matrix", file = file)
