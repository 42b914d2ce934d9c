"""tools/gauntlet, with a stand-in for Bazel that copies in the programs that it is asked for."""

import shutil

from project import LISTED, ROOT, Project

BAZEL = f"""#!/bin/bash
program=${{*: -1}} && program=${{program#*:}}
[[ $* != *--check_up_to_date* ]] || exit 0
mkdir -p bazel-bin/tools/cli && ln -s "{ROOT}/tools/cli/$program" bazel-bin/tools/cli
"""


def test_the_log_of_a_run_needs_no_second_build(project: Project) -> None:
    project.matrix(LISTED, {"axes": {"gpu": ["cpu"]}})
    project.commit({"cases": "a:wrong", "tools/bazel": BAZEL})
    (project.folder / "tools/bazel").chmod(0o755)
    shutil.copy(ROOT / "tools/gauntlet", project.folder / "tools")
    project.call("tools/gauntlet", "run").expect(1, "gauntlet: building")
    assert project.call("tools/gauntlet", "log").expect(0, "a: failed", "wrong").err == ""
