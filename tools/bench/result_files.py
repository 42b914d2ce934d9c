"""The verdicts as a table for people, as JUnit XML for `gauntlet ingest`, and whole as JSON."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from xml.etree import ElementTree

from measurer import Measurement
from verdicts import Verdict

JSON_VERSION = 1


def quantity(metric: str, value: float | None) -> str:
    if value is None:
        return "-"
    if metric.endswith("_bytes"):
        return f"{value / 2**20:,.0f} MiB"
    if metric.endswith("_per_second"):
        return f"{value:,.0f} /s"
    if value < 0.1:
        return f"{value * 1e3:.3g} us"
    return f"{value:.3g} ms" if value < 999.5 else f"{value / 1e3:.3g} s"


def table(verdicts: Sequence[Verdict], measurements: Mapping[str, Measurement]) -> str:
    lines = [["Row", "Gauntlet", "Peer", "Ratio", "Target", "Verdict", "Error", "Peer is"]]
    for verdict in verdicts:
        row = verdict.row
        sides = [quantity(row.metric, side) for side in (verdict.gauntlet, verdict.peer)]
        ratio, target, error = (
            "-" if number is None else f"{number:.3g}"
            for number in (verdict.ratio, row.target, verdict.error)
        )
        lines.append([row.name, *sides, ratio, target, verdict.word, error, row.peer])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    notes = [
        f"{name}, {kind}: {note}"
        for name, measurement in measurements.items()
        for kind in ("fallbacks", "simulated")
        for note in measurement.gauntlet.get(kind, [])
    ]
    notes += [
        f"{name}: the peer ran without CUDA graphs; log.txt says why"
        for name, measurement in measurements.items()
        if measurement.peer.get("cudagraph_skips")
    ]
    notes += [problem for verdict in verdicts for problem in verdict.problems]
    notes += [f"device: {m.gauntlet['device']}" for m in measurements.values() if m.gauntlet]
    notes += [f"peer: {m.peer['libraries']}" for m in measurements.values() if m.peer]
    return "\n".join([*text, "", *dict.fromkeys(notes), ""])


def test_case(verdict: Verdict, measurement: Measurement, suite: str) -> ElementTree.Element:
    row, figures = verdict.row, measurement.gauntlet
    metrics = {
        row.metric: verdict.gauntlet,
        f"peer_{row.metric}": verdict.peer,
        "ratio_to_peer": verdict.ratio,
        "error": verdict.error,
    }
    properties = {
        "suite": suite,
        "cell": f"gpu={figures['gpu']}" if figures else "",
        "device": figures.get("device", ""),
        "driver": figures.get("driver", ""),
        "libraries": measurement.peer.get("libraries", ""),
        "kernels": ", ".join(figures.get("paths", [])),
        "fallbacks": "; ".join(figures.get("fallbacks", [])),
        "simulated": ", ".join(figures.get("simulated", [])),
    } | {f"metric.{name}": repr(value) for name, value in metrics.items() if value is not None}
    case = ElementTree.Element("testcase", name=row.name)
    listed = ElementTree.SubElement(case, "properties")
    for name, value in properties.items():
        if value or name == "cell":
            ElementTree.SubElement(listed, "property", name=f"gauntlet.{name}", value=value)
    if verdict.word == "unpaired":
        ElementTree.SubElement(case, "skipped", message="no peer was run")
    elif verdict.red:
        message = "; ".join(verdict.problems) or (
            f"{verdict.ratio:.3g} times {row.peer}, above the target of {row.target}"
        )
        # A tool's last words may hold colour codes, which XML cannot.
        ElementTree.SubElement(case, "failure", message=re.sub(r"[\x00-\x1f]", " ", message))
    return case


def write_results(
    out: Path, verdicts: Sequence[Verdict], measurements: Mapping[str, Measurement], suite: str
) -> None:
    """Each file is replaced whole, so that a run that is killed leaves its last state."""
    junit = ElementTree.Element("testsuite")
    junit.extend(test_case(v, measurements[v.row.workloads[0]], suite) for v in verdicts)
    ElementTree.indent(junit)
    whole = {
        "version": JSON_VERSION,
        "rows": [asdict(verdict) for verdict in verdicts],
        "workloads": {name: asdict(measurement) for name, measurement in measurements.items()},
    }
    for name, text in (
        ("results.xml", ElementTree.tostring(junit, "unicode")),
        ("results.json", json.dumps(whole, indent=1)),
        ("table.txt", table(verdicts, measurements)),
    ):
        draft = out / f"{name}.tmp"
        draft.write_text(text, "utf-8")
        draft.replace(out / name)
