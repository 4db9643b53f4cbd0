"""A graph to be timed on both sides, from the fixed cases or from the everyday families."""

import hashlib
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from builder import Builder
from cases import CASES, write_graph
from families import FAMILIES, TRAINING

GRAPHS_PER_FAMILY = 2


@dataclass
class Job:
    name: str
    path: Path
    # The PyTorch function, as "module:name", and its `d`.
    function: str
    facts: dict
    # What the table says of it.
    dims: dict
    is_model: bool = False
    # Further arguments of `fuseboard run`.
    flags: tuple = ()

    def graph(self):
        return json.loads(self.path.read_text())

    def key(self):
        """Under which the peer's times are saved: they hold for this very graph alone."""
        text = self.path.read_text().replace(str(self.path.parent), "")
        return f"{self.name} {hashlib.sha256(text.encode()).hexdigest()[:16]}"


def fuseboard(build, *arguments, environment=None):
    """The command's report."""
    command = [build / "app/fuseboard", *arguments, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.stdout:
        return json.loads(done.stdout)
    message = f"fuseboard ended with {done.returncode}: {done.stderr}"
    return {"ok": False, "diagnostics": [{"message": message}]}


def case_job(name, folder, seed):
    path = write_graph(name, folder, seed)
    dims = json.loads(path.read_text())["dims"]
    return Job(name, path, f"torch_cases:{name}", dims, dims, not CASES[name].ranges)


def family_jobs(family, folder, seed, is_small=False):
    draw = (FAMILIES | TRAINING)[family]
    function = f"torch_{draw.__module__}:{family}"
    for index in range(GRAPHS_PER_FAMILY):
        builder, name = Builder(family, seed, index, is_small), f"{family}.{index + 1}"
        draw(builder)
        path = folder / f"{name}.fuse.json"
        path.write_text(json.dumps(builder.graph()))
        yield Job(name, path, function, builder.choices | builder.facts, builder.choices)
