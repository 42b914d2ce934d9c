"""The mechanical changes that can be made to a C++ or CUDA file.

It relies on clang-format: a binary operator has a space on each side, and a template's bracket or
a pointer's star does not.
"""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

OPERATORS = {
    "+": "-",
    "-": "+",
    "*": "+",
    "/": "*",
    "%": "/",
    "+=": "-=",
    "-=": "+=",
    "*=": "+=",
    "/=": "*=",
    "|=": "&=",
    "&=": "|=",
    "^=": "&=",
    "&&": "||",
    "||": "&&",
    "==": "!=",
    "!=": "==",
    "<<": ">>",
    ">>": "<<",
    "&": "|",
    "|": "&",
    "^": "|",
}
BOUNDS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
WORDS = {"min": "max", "max": "min", "fmaxf": "fminf", "all_of": "any_of", "any_of": "all_of"}

NOT_CODE = re.compile(
    r"""//.*|/\*(?s:.*?)\*/|R"(\w*)\((?s:.*?)\)\1"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'"""
    r"|^#(?:.*\\\n)*.*",
    re.MULTILINE,
)
NUMBER = re.compile(r"(?<![\w.])(0x[\dA-Fa-f]+(?:p-?\d+)?|\d+(?:\.\d*)?(?:e-?\d+)?)([FUL]*)\b")
# A call, an assignment or a jump, alone or after its condition. Dropping a declaration, or a
# function's only `return`, would not compile.
STATEMENT = re.compile(
    r"^ +((?:if \((?:[^;{}]*)\)\s+(?:return\b|continue\b|break\b)"
    r"|(?:if \([^;{}]*?\)\s+)?(?!return\b|for\b|while\b|else\b|static_assert\b)"
    r"(?:asm volatile|\+\+|--|\*?[A-Za-z_][\w.:>-]*(?:<[^;{}]*?>|\[[^;]*?\])*)"
    r"(?:\(|\w| [-+*/|&^]?= ))(?:[^;{}]|\{[^;]*?\})*;)",
    re.MULTILINE,
)


def blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


@cache
def without_comments(source: str) -> str:
    """The code keeps its offsets."""
    return NOT_CODE.sub(lambda found: blank(found[0]) if found[0][0] == "/" else found[0], source)


@dataclass(frozen=True)
class Mutant:
    file: str
    source: str
    start: int
    end: int
    replacement: str
    kind: str

    @property
    def line(self) -> int:
        return self.source.count("\n", 0, self.start) + 1

    @property
    def mutated_source(self) -> str:
        """Its lines keep their numbers."""
        breaks = "\n" * self.source.count("\n", self.start, self.end)
        return self.source[: self.start] + self.replacement + breaks + self.source[self.end :]

    @property
    def change(self) -> str:
        """Such as `if (i [< → <=] count) return;`."""
        before = self.source[self.source.rfind("\n", 0, self.start) + 1 : self.start]
        after = self.source[self.end :].partition("\n")[0]
        middle = f"[{self.source[self.start : self.end]} → {self.replacement}]"
        return " ".join((before + middle + after).split())

    @property
    def name(self) -> str:
        """It lasts while the code of the changed line and of the one above it does."""
        bare = replace(self, source=without_comments(self.source))
        lines = bare.source[: self.start].split("\n")[:-1]
        above = [line.rstrip() for line in islice(filter(str.strip, reversed(lines)), 1)]
        return hashlib.sha256(f"{self.file}{above}{bare.change}".encode()).hexdigest()[:8]


def other_number(digits: str, suffix: str) -> str:
    if "p" in digits:
        return f"({digits}{suffix} * 2)"
    if digits.startswith("0x"):
        # Flips the lowest set bit. Flipping a float's last bit would go unnoticed.
        value = int(digits, 16)
        return f"0x{value ^ (value & -value or 1):X}{suffix}"
    return f"{int(digits) + 1 if digits.isdigit() else 2 * float(digits) or 1.0}{suffix}"


def changes_in(code: str) -> Iterator[tuple[int, int, str, str]]:
    for found in re.finditer(r"(?<=\S )[-+*/%&|^<>=!]{1,2}(?=\s)", code):
        for kind, table in (("operator", OPERATORS), ("bound", BOUNDS)):
            if found[0] in table:
                yield *found.span(), table[found[0]], kind
    for found in re.finditer(rf"\b({'|'.join(WORDS)})(?=[(<])", code):
        yield *found.span(), WORDS[found[0]], "operator"
    for found in re.finditer(r"!(?=[\w(])", code):
        yield *found.span(), "", "operator"
    for found in re.finditer(r"\b(true|false)\b", code):
        yield *found.span(), str(found[0] == "false").lower(), "constant"
    for found in NUMBER.finditer(code):
        yield *found.span(), other_number(found[1], found[2]), "constant"
    # An array's size is a number or a constant, and is left alone.
    for found in re.finditer(r"(?<=[\w\])]\[)(?!k[A-Z]|\d)[^\[\]\n]+(?=\])", code):
        yield found.end(), found.end(), " + 1", "index"
    for found in STATEMENT.finditer(code):
        if code[: found.start(1)].rstrip()[-1:] in ";{}" and is_droppable(found[1]):
            yield *found.span(1), ";", "statement"


def is_droppable(statement: str) -> bool:
    declares = re.match(r"(?!asm )[\w:]+(<[^;=]*>)?[*&]*\s+[\w\[]", statement)
    return not declares and all(statement.count(a) == statement.count(b) for a, b in ("()", "{}"))


def mutants_of(file: str, source: str) -> list[Mutant]:
    code = NOT_CODE.sub(lambda found: blank(found[0]), source)
    return [Mutant(file, source, *change) for change in sorted(changes_in(code))]
