"""Times the benchmark's graphs in Fuseboard and in PyTorch. docs/performance.md has the method."""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import waiting
from cases import CASES, write_graph

HERE = Path(__file__).resolve().parent
SIZES = {"f32": 4, "i32": 4, "bf16": 2, "f8e4m3": 1}
# Relative L2 error. Each side rounds to the result's dtype, and PyTorch also rounds on the way.
TOLERANCES = {"f32": 0.02, "bf16": 0.02, "f8e4m3": 0.04}


class Peer:
    def __init__(self, name, graph, report):
        check = graph.with_suffix(".check")
        check.write_text(json.dumps(report))
        # A pool of compilers for each peer would take longer to start than it saves.
        environment = {"TORCHINDUCTOR_COMPILE_THREADS": "1", "OMP_NUM_THREADS": "1"} | os.environ
        command = [sys.executable, HERE / "peer.py", name, graph, check]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        )

    def read(self):
        """None if it failed, which it has then explained on stderr."""
        return json.loads(self.process.stdout.readline() or "null")

    def ask(self, question):
        print(question, file=self.process.stdin, flush=True)
        return self.read()


def fuseboard(options, *arguments):
    command = [options.build / "app/fuseboard", *arguments, "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)


def floor_us(name, graph, report):
    device = report["device"]
    if "peak_flops" not in device:
        return None
    inputs = [report["tensors"][f"{n['id']}:y"] for n in graph["nodes"] if n["op"] == "input"]
    kinds = [*inputs, *report["outputs"].values()]
    size = sum(math.prod(kind["shape"]) * SIZES[kind["dtype"]] for kind in kinds)
    flops = CASES[name].flops(SimpleNamespace(**graph["dims"]))
    return 1e6 * max(size / device["peak_bytes_per_s"], flops / device["peak_flops"])


def time_case(options, name, path, peer):
    graph = json.loads(path.read_text())
    row = {"case": name, "dims": graph["dims"], "problems": [], "reports": {}}
    if peer:
        row |= peer.ask("time")
    elif options.peer:
        row["problems"].append("PyTorch failed; --no-peer times Fuseboard alone")
    # Tuning a whole model takes long, so only the last mode does.
    for engines in options.engines if CASES[name].ranges else options.engines[-1:]:
        saved = path.with_suffix(".safetensors")
        flags = ["--device", options.device, "--engines", engines]
        report = fuseboard(options, "run", path, *flags, *(["--save", saved] if peer else []))
        row["reports"][engines] = report
        if not report["ok"]:
            row["problems"] += [f"{engines}: {d['message']}" for d in report["diagnostics"]]
            continue
        row[engines], row["floor"] = report["time_us"]["median"], floor_us(name, graph, report)
        if not all(g.get("verified") for g in report["groups"] if g["by"] not in ("view", "cpu")):
            row["problems"].append(f"{engines}: a group is not verified")
        if peer:
            error = row[f"{engines} error"] = peer.ask(saved)
            saved.unlink()
            if error > max(TOLERANCES[kind["dtype"]] for kind in report["outputs"].values()):
                row["problems"].append(f"{engines}: differs from PyTorch by {error:.3g}")
            row["speed"] = min(row["eager"], row["compiled"]) / row[engines]
    return row


def print_row(cells):
    def text(cell):
        if isinstance(cell, float):
            return f"{cell:.1f}" if cell < 100 else f"{cell:.0f}"
        return "" if cell is None else cell

    print("|", " | ".join(text(cell) for cell in cells), "|", flush=True)


def print_header(columns):
    print()
    print_row(columns)
    print("|---" * len(columns) + "|")


def time_cases(options, names, folder):
    paths = {name: write_graph(name, folder, options.seed) for name in names}
    peers, rows, last = {}, [], options.engines[-1]
    if options.peer:
        peers = {n: Peer(n, p, fuseboard(options, "check", p)) for n, p in paths.items()}
        versions = {name: peer.read() for name, peer in peers.items()}
        peers = {name: peer for name, peer in peers.items() if versions[name]}
        print("PyTorch", *{versions[name] for name in peers})

    times = ["eager", "compiled", *options.engines, "floor"]
    print_header(["case", *times, "speed", "memory", f"{last} runs on", "dimensions"])
    for name, path in paths.items():
        row = time_case(options, name, path, peers.get(name))
        report = row["reports"][last]
        groups = report.get("groups", [])
        memory = f"{report['memory'] / report['live_memory']:.2f}×" if "memory" in report else None
        runners = ", ".join(dict.fromkeys(g["by"] for g in groups if g["by"] != "view"))
        dims = " ".join(f"{dim}={extent}" for dim, extent in row["dims"].items())
        speed = f"{row['speed']:.2f}×" if "speed" in row else None
        print_row([name, *map(row.get, times), speed, memory, runners, dims])
        rows.append(row)
        if options.json:
            options.json.write_text(json.dumps(rows))
    for peer in peers.values():
        peer.process.stdin.close()

    print("\nTimes in µs on", json.dumps(rows[0]["reports"][last].get("device")))
    speeds = [row["speed"] for row in rows if "speed" in row and CASES[row["case"]].ranges]
    if speeds:
        mean = statistics.geometric_mean(speeds)
        print(f"{last}, {len(speeds)} cases: geometric mean {mean:.2f}×, least {min(speeds):.2f}×")
    return [f"{row['case']}, {problem}" for row in rows for problem in row["problems"]]


def measure_size(options):
    subprocess.run(["meson", "test", "-C", options.build, "--benchmark", "--verbose"], check=True)
    program = options.build / "app/fuseboard"
    subprocess.run([sys.executable, HERE.parent / "cpu.py", program], check=True)


def parse_options():
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"all, or some of: {', '.join(CASES)}")
    add("--engines", default="cudnn,fastest", help="the modes; speeds are those of the last")
    add("--seed", type=int, help="draws other shapes, and leaves out the whole models")
    add("--no-peer", dest="peer", action="store_false", help="leaves PyTorch out")
    add("--waiting", action="store_true", help="measures the waits after an edit instead")
    add("--size", action="store_true", help="measures large graphs and the CPU back end instead")
    add("--device", default="cuda", help="as for fuseboard run")
    add("--build", type=Path, default=HERE.parents[2] / "build", help="the build folder")
    add("--json", type=Path, metavar="FILE", help="also writes all figures and reports there")
    options = parser.parse_args()
    options.engines = options.engines.split(",")

    models = options.seed is None and not options.waiting
    known = [name for name, case in CASES.items() if case.ranges or models]
    for name in options.cases:
        if name not in known:
            parser.error(f"there is no case {name}; choose from {', '.join(known)}")
    return options, list(dict.fromkeys(options.cases)) or known


def main():
    options, names = parse_options()
    with tempfile.TemporaryDirectory(prefix="fuseboard-bench-") as folder:
        if options.size:
            measure_size(options)
        elif options.waiting:
            rows = {}
            print_header(["case, ms", *waiting.COLUMNS])
            for name, row in waiting.measure(options, names, Path(folder)):
                rows[name] = row
                print_row([name, *row.values()])
            if options.json:
                options.json.write_text(json.dumps(rows))
        elif problems := time_cases(options, names, Path(folder)):
            sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
