"""Runs a case in Fuseboard, and sets its time and its outputs beside the peer's."""

import math
import time

import samples
from jobs import fuseboard


def run_mode(options, job, engines, expected, environment, row):
    """Adds the mode's figures to the row, and returns its problems."""
    saved, start = job.path.with_suffix(".safetensors"), time.monotonic()
    flags = ["--device", options.device, "--engines", engines, *job.flags]
    flags += ["--save", saved] if expected else []
    report = fuseboard(options.build, "run", job.path, *flags, environment=environment)
    row["reports"][engines], row["seconds"] = report, time.monotonic() - start
    if not report["ok"]:
        return [diagnostic["message"] for diagnostic in report["diagnostics"]]
    row[engines], row["floor"] = report["time_us"]["median"], report.get("floor_us")
    problems = []
    if expected:
        row[f"{engines} error"], problems = samples.compare(
            saved, expected, job.facts.get("tolerance")
        )
        saved.unlink()
    if not all(g.get("verified") for g in report["groups"] if g["by"] not in ("view", "cpu")):
        problems.append("a group is not verified")
    return problems


def count_input_bytes(build, job):
    tensors = fuseboard(build, "check", job.path)["tensors"]
    kinds = [tensors[f"{n['id']}:y"] for n in job.graph()["nodes"] if n["op"] == "input"]
    return sum(math.prod(kind["shape"]) * (4 if kind["dtype"] == "f32" else 2) for kind in kinds)


def run_job(options, job, peer, environment):
    """The case's row of figures. `peer` is the peer's answer, which may be empty."""
    row = {"case": job.name, "dims": job.dims, "is_model": job.is_model, "reports": {}}
    row |= {key: peer[key] for key in ("eager", "compiled", "forms", "torch") if key in peer}
    if "peer memory" in peer and "by" in job.facts:
        row["peer memory"] = peer["peer memory"] + count_input_bytes(options.build, job)
    row["problems"] = [f"PyTorch failed: {failure}" for failure in peer.get("failures", [])]
    last = options.engines[-1]
    # Tuning a whole model takes long, so only the last mode does.
    for engines in [last] if job.is_model else options.engines:
        problems = run_mode(options, job, engines, peer.get("outputs"), environment, row)
        row["problems"] += [f"{engines}: {problem}" for problem in problems]
    if row.get("forms") and row.get(last):
        row["speed"] = min(row["forms"].values()) / row[last]
    return row
