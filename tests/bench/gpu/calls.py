"""Times `fuseboard.load` by PyTorch's events, beside the time that `fuseboard run` reports."""

import json
import os
import statistics
import sys
import time
from pathlib import Path

from jobs import case_job
from jobs import fuseboard as run_command
from tables import print_header, print_row

# Each takes about 100 µs or more.
CASES = ["linear", "fp8", "moe", "moe_layer", "softmax", "softmax_sink", "attention"]
CASES += ["slice_gate", "gpt2_block", "resnet18"]
RUNS, ROUNDS = 35, 10
MOST_RATIO, MOST_HOST_US = 1.05, 30


def first_input(fuseboard, path, device):
    """By its id, with the values that the graph fills it with."""
    graph = json.loads(path.read_text())
    node = next(node for node in graph["nodes"] if node["op"] == "input")
    alone = path.with_name("input.fuse.json")
    alone.write_text(json.dumps(graph | {"nodes": [node], "pins": {}}))
    return fuseboard.load(alone, device=device, quick=True)()


def device_us(torch, call, rest_us):
    """As the worker times: after a rest, and with the L2 cache flushed before each call."""
    flush = torch.empty(torch.cuda.get_device_properties().L2_cache_size, dtype=torch.int32).cuda()
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(RUNS)]
    time.sleep(min(8 * RUNS * rest_us / 1e6, 0.4))
    for start, end in events:
        flush.zero_()
        start.record()
        call()
        end.record()
    torch.cuda.synchronize()
    return statistics.median(start.elapsed_time(end) * 1000 for start, end in events)


def host_us(torch, call):
    """The medians of the first round and of all. A longer round would fill the stream's queue."""
    times = []
    for _ in range(ROUNDS):
        for _ in range(RUNS):
            start = time.perf_counter()
            call()
            times.append((time.perf_counter() - start) * 1e6)
        torch.cuda.synchronize()
    return statistics.median(times[:RUNS]), statistics.median(times)


def measure(options, names, folder):
    """Returns the problems."""
    sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "app/python"))
    os.environ["FUSEBOARD_BUILD"] = str(options.build)
    import fuseboard
    import torch

    engines, problems = options.engines[-1], []
    print_header(["case", "run", "load", "ratio", "host", "host at first", "first call, s"])
    for name in names:
        path = case_job(name, folder, options.seed).path
        flags = "--device", options.device, "--engines", engines
        report = run_command(options.build, "run", path, *flags)
        if not report["ok"]:
            problems += [f"{name}: {diagnostic['message']}" for diagnostic in report["diagnostics"]]
            continue
        inputs = first_input(fuseboard, path, options.device)
        start, f = time.monotonic(), fuseboard.load(path, engines=engines)

        def call(f=f, inputs=inputs):
            f(**inputs)

        call()
        first_s, run = time.monotonic() - start, report["time_us"]["median"]
        (early, host), load = host_us(torch, call), device_us(torch, call, run)
        f.check()
        print_row([name, float(run), load, f"{load / run:.3f}", host, early, first_s])
        if load > MOST_RATIO * run or host > MOST_HOST_US:
            problems.append(f"{name}: over {MOST_RATIO} times, or {MOST_HOST_US} µs on the host")
    return problems
