from xml.etree import ElementTree

import pytest
from areas import KERNELS, CannotJudgeError, DoesNotCompileError
from embedded import with_mutant
from kernel_coverage import Coverage, kernels_not_launched, report
from kernel_trials import failed_test
from main import judge
from mutants import mutants_of
from reach import Test as Seen
from reach import tests_that_reach as reaching
from score import write_junit

SOURCE = """// Sums 2 + 2 rows.

#include "a.h"

constexpr int kWidth = 32;

template <typename T>
void Sum(const T* x, T* out, int n) {
  float total[kWidth];

  if (n < 0) return;
  Store(out,
        x[n]);
}

void Other() { Say("a - b"); }
"""


def changes(statements):
    return [mutant.change for mutant in mutants_of("f.cc", f"void F() {{\n  {statements}\n}}\n")]


def named(change):
    return next(mutant for mutant in mutants_of("f.cuh", SOURCE) if change in mutant.change)


def test_only_code_is_changed():
    assert [(mutant.kind, mutant.change) for mutant in mutants_of("f.cuh", SOURCE)] == [
        ("constant", "constexpr int kWidth = [32 → 33];"),
        ("statement", "[if (n < 0) return; → ;]"),
        ("bound", "if (n [< → <=] 0) return;"),
        ("constant", "if (n < [0 → 1]) return;"),
        ("statement", "[Store(out, x[n]); → ;]"),
        ("index", "x[n[ → + 1]]);"),
    ]


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("return a * b;", ["return a [* → +] b;"]),
        ("return !a;", ["return [! → ]a;"]),
        ("return 0x7F;", ["return [0x7F → 0x7E];"]),
        ("return 0.25F;", ["return [0.25F → 0.5F];"]),
        ("return min(a, b);", ["return [min → max](a, b);"]),
        ("sum += x;", ["[sum += x; → ;]", "sum [+= → -=] x;"]),
        ("if (ready) Go();", ["[if (ready) Go(); → ;]"]),
        ('asm volatile("a; b");', ['[asm volatile("a; b"); → ;]']),
        ("const Tile tile(a);", []),
        ("std::vector<int> all = Make();", []),
    ],
)
def test_each_kind_of_change(statement, expected):
    assert changes(statement) == expected


def test_a_name_outlasts_changes_elsewhere():
    moved = mutants_of("f.cuh", "// More.\n" + SOURCE)
    assert [m.name for m in moved] == [m.name for m in mutants_of("f.cuh", SOURCE)]
    assert len({m.name for m in moved}) == len(moved)


@pytest.mark.parametrize("comment", ["  // Why.\n", "\n  // Why,\n  // at length.\n"])
def test_a_name_outlasts_comments(comment):
    commented = SOURCE.replace("return;\n", f"return;{comment}")
    assert [m.name for m in mutants_of("f.cuh", commented)] == [
        m.name for m in mutants_of("f.cuh", SOURCE)
    ]


@pytest.mark.parametrize("change", ["+ 1]", "[Store("])
def test_a_program_keeps_its_size_and_the_source_its_lines(change):
    program = b"\x7fELF\0" + SOURCE.encode() + b"\0rest"
    mutated = with_mutant(program, named(change))
    assert len(mutated) == len(program)
    assert mutated.endswith(b"\0rest")
    assert b"x[n]" not in mutated
    assert mutated.split(b"\n")[15] == b'void Other() { Say("a - b"); }'


def test_a_stale_program_is_refused():
    with pytest.raises(CannotJudgeError, match="has changed since"):
        with_mutant(SOURCE.replace("32", "16").encode(), named("+ 1]"))


def test_the_tests_that_ran_the_line_come_first_and_strangers_not_at_all():
    slow, quick, near, far, elsewhere = tests = [
        Seen("slow", 9, {"f.cuh": {11}}),
        Seen("quick", 1, {"f.cuh": {11, 12}}),
        Seen("near", 2, {"f.cuh": {8}}),
        Seen("far", 3, {"f.cuh": {16}}),
        Seen("elsewhere", 0, {"g.cuh": {11}}),
    ]
    assert reaching(named("<="), tests) == ([quick, slow], [near])
    assert reaching(named("33"), tests) == ([], [quick, near, far, slow])
    assert reaching(named("33"), [elsewhere]) == ([], [])


def test_a_crash_is_its_tests_and_a_program_that_never_started_is_nobodys():
    assert failed_test("[ RUN      ] A.B\n[       OK ] A.B\n[ RUN      ] A.C\n") == "A.C"
    assert failed_test("[ RUN      ] A.B\n[  FAILED  ] A.B (3 ms)\n[ RUN      ] A.C\n") == "A.B"
    with pytest.raises(CannotJudgeError):
        failed_test("error while loading shared libraries")


def test_a_mutant_that_does_not_compile_is_not_caught(tmp_path):
    def catcher(_, mutant):
        if mutant.kind == "statement":
            raise DoesNotCompileError
        return "A.B" if mutant.kind == "constant" else None

    score = judge("kernels", [(KERNELS, m) for m in mutants_of("f.cuh", SOURCE)], 3, catcher)
    assert (score.caught, score.survivors, score.not_compiled) == (2, [named("<=")], 1)
    write_junit([score], 7, tmp_path / "out.xml")
    report = ElementTree.parse(tmp_path / "out.xml")
    assert "f.cuh:11: if (n [< → <=] 0) return;" in report.findtext(".//failure")
    metric = report.find(".//property[@name='gauntlet.metric.percent_surviving']")
    assert float(metric.get("value")) == pytest.approx(100 / 3)


def test_a_new_kernel_is_missed_until_one_of_its_lines_runs():
    source = """inline int Twice(int x) { return 2 * x; }

template <typename T>
void Old(T* out) {
  out[threadIdx.x] = Twice(1);
}

void New(int* out) {
  AwaitPreviousKernel();
  *out = 0;
}
"""
    assert kernels_not_launched(source, set()) == [3, 8]
    assert kernels_not_launched(source, {5}) == [8]
    assert kernels_not_launched(source, {5, 10}) == []


def test_a_line_has_run_if_any_gpu_ran_it():
    coverage = Coverage()
    for gpu, ran, missed in (("t4", [1], [2, 4, 5, 9]), ("l4", [2], [1])):
        coverage.add(
            {
                "gpu": gpu,
                "kernels": {"scan": ["Scan<float>"]},
                "library_calls": {},
                "paths": [f"for:{gpu}"],
                "lines": {"a.cuh": {"ran": ran, "missed": missed}},
            }
        )
    lines = list(report(coverage))
    assert "  scan: Scan<float>  [l4 t4]" in lines
    assert "  for:t4  [t4]" in lines
    assert "  a.cuh: 2 of 5, not 4-5 9" in lines
