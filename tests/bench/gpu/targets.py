"""What the scripts share that hold a few graphs against a target each."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from jobs import fuseboard

RUNS = 50


def parse_options(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[3] / "build")
    parser.add_argument("--engines", default="fastest")
    parser.add_argument("--cpu", action="store_true", help="try small graphs, without a peer")
    return parser.parse_args()


def time_us(options, graph):
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(graph, file)
        file.flush()
        how = ["--device", "cpu"] if options.cpu else ["--engines", options.engines]
        report = fuseboard(options.build, "run", file.name, *how)
    if not report["ok"]:
        sys.exit(report["diagnostics"][0]["message"])
    return report["time_us"]["median"]


def peer_us(function):
    import peer
    import torch

    with torch.cuda.stream(torch.cuda.Stream()):
        function()
        return peer.replay_us(peer.capture(function)[0], RUNS)


def judge(options, rows):
    """Prints each name, time, peer's time and target as it comes. Returns the exit code."""
    has_missed = False
    for name, own, other, target in rows:
        print(f"{name:24}{own:9.1f} µs{other:9.1f} µs{other / own:7.2f}× of {target}×", flush=True)
        has_missed |= other / own < target
    return int(has_missed and not options.cpu)
