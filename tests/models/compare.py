"""Imports a model's file, runs the graph, and compares its results with expected ones."""

import json
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]


class Refused(Exception):
    """The import named what it cannot do."""


class Wrong(Exception):
    """Anything else that is not a match."""


def call(fuseboard, *arguments):
    done = subprocess.run([fuseboard, *map(str, arguments), "--json"], capture_output=True)
    try:
        report = json.loads(done.stdout)
    except ValueError:
        raise Wrong(f"{arguments[0]} ended with {done.returncode}: {done.stderr[-300:]}") from None
    errors = [d["message"] for d in report["diagnostics"] if d["severity"] == "error"]
    return report, list(dict.fromkeys(errors)) or ["failed"] * bool(done.returncode)


def relative_error(found, expected):
    """As `fuseboard run --verify` measures it. A single value has the shape [1] in a graph."""
    found, expected = (np.atleast_1d(x).astype(np.float64) for x in (found, expected))
    if found.shape != expected.shape:
        raise Wrong(f"a result is {list(found.shape)}, and should be {list(expected.shape)}")
    finite = np.isfinite(expected)
    if not np.array_equal(found[~finite], expected[~finite], equal_nan=True):
        return np.inf
    # Scaled, so that no square overflows.
    largest = np.abs(expected[finite]).max(initial=0) or 1
    found, expected = found[finite] / largest, expected[finite] / largest
    gap = np.linalg.norm(found - expected)
    return np.nan_to_num(gap / (np.linalg.norm(expected) or 1), nan=np.inf)


@dataclass
class Imported:
    fuseboard: Path
    path: Path
    graph: dict = field(init=False)

    def __post_init__(self):
        self.graph = json.loads(self.path.read_text())
        self.path.write_text(json.dumps(self.graph | {"tf32": False}))

    def nodes(self, op):
        return [node for node in self.graph["nodes"] if node["op"] == op]

    def count_ops(self, nodes=None):
        """As if flattened. A causal sdpa also counts as "causal"."""
        counts = Counter()
        for node in self.graph["nodes"] if nodes is None else nodes:
            attrs = node.get("attrs", {})
            counts.update([node["op"]] + ["causal"] * attrs.get("causal", False))
            if node["op"] == "block":
                counts["repeat"] += "repeat" in attrs
                for _ in range(attrs.get("repeat", 1)):
                    counts += self.count_ops(self.graph["blocks"][attrs["block"]]["nodes"])
        return counts

    def count_written(self):
        return sum(len(g["nodes"]) for g in (self.graph, *self.graph.get("blocks", {}).values()))

    def run_by_name(self, inputs, device, *flags):
        """The dimensions follow from the shapes of the inputs."""
        given, saved = self.path.with_name("in.npz"), self.path.with_name("out.npz")
        flags, used = ["--device", device, "--quick", "--save", saved, *flags], {}
        for node in self.nodes("input"):
            if node["id"] in inputs:
                used[node["id"]] = array = np.atleast_1d(inputs[node["id"]])
                for extent, value in zip(node["attrs"]["shape"], array.shape, strict=True):
                    if extent in self.graph.get("dims", {}):
                        flags += ["--dim", f"{extent}={value}"]
        if used:
            np.savez(given, **used)
            flags += ["--inputs", given]
        _, errors = call(self.fuseboard, "run", self.path, *flags)
        if errors:
            raise Wrong(errors[0])
        with np.load(saved) as results:
            return dict(results)

    def results(self):
        return [node for node in self.nodes("output") if "updates" not in node.get("attrs", {})]

    def run(self, inputs, device="cpu"):
        found = self.run_by_name(inputs, device)
        return [found[node["id"]] for node in self.results()]

    def check(self, inputs, expected, limit=1e-4, device="cpu"):
        found = self.run(inputs, device)
        if len(found) != len(expected):
            raise Wrong(f"there are {len(found)} results, and should be {len(expected)}")
        errors = [relative_error(*pair) for pair in zip(found, expected, strict=True)]
        if max(errors) > limit:
            raise Wrong(f"result {np.argmax(errors)} has an error of {max(errors):.1e}")
        return max(errors)


def import_model(fuseboard, model, folder, *flags):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "model.fuse.json"
    _, errors = call(fuseboard, "import", model, "-o", path, *flags)
    if errors:
        named = all(" is not imported: " in error for error in errors)
        raise (Refused if named else Wrong)(" ".join(errors[:4]))
    return Imported(fuseboard, path)
