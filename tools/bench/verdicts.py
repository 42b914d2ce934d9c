"""Holds the measurements against the targets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from measurer import Measurement
from rows import Row

# "measured": the outputs agree, and no target applies. "unpaired": no peer was run.
Word = Literal["met", "measured", "unpaired", "MISSED", "DISAGREES", "FAILED"]


@dataclass(frozen=True)
class Verdict:
    row: Row
    word: Word
    gauntlet: float | None
    peer: float | None
    ratio: float | None
    error: float | None
    problems: list[str]

    @property
    def red(self) -> bool:
        return self.word in ("MISSED", "DISAGREES", "FAILED")


def total(row: Row, sides: Sequence[Mapping[str, Any]], figure: str = "") -> float | None:
    figure = figure or row.figure or row.metric
    if not all(side.get(figure) for side in sides):
        return None
    return sum(side[figure] for side in sides) / row.divisor


def judge(
    row: Row, measurements: Mapping[str, Measurement], *, with_peer: bool, with_targets: bool
) -> Verdict:
    own = [measurements[name] for name in row.workloads]
    gauntlet = total(row, [m.gauntlet for m in own])
    if row.is_from_python:
        gauntlet = total(row, [m.peer for m in own])
        rivals = [measurements[row.against_own]] if row.against_own else own
        peer = total(row, [m.peer for m in rivals], row.against_figure)
    elif row.against_figure:
        peer = total(row, [m.gauntlet for m in own], row.against_figure)
    elif row.against_own:
        peer = total(row, [measurements[row.against_own].gauntlet])
    else:
        peer = total(row, [m.peer for m in own])
    ratio = None
    if gauntlet and peer:
        ratio = peer / gauntlet if row.metric.endswith("_per_second") else gauntlet / peer
    error = max((m.error for m in own if m.error is not None), default=None)
    problems = [problem for name in sorted(row.needs) for problem in measurements[name].problems]

    word: Word
    if any(m.error is not None and not m.agrees for m in own):
        word = "DISAGREES"
    elif (gauntlet or row.is_from_python) and not problems and not with_peer:
        word = "unpaired"
    elif problems or ratio is None or not all(m.agrees for m in own):
        word, problems = "FAILED", problems or [f"{row.name}: not finished"]
    elif row.target is None or not with_targets:
        word = "measured"
    else:
        word = "met" if ratio <= row.target else "MISSED"
    return Verdict(row, word, gauntlet, peer, ratio, error, problems)
