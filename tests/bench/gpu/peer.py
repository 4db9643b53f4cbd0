"""Runs one case in PyTorch: peer.py CASE GRAPH CHECK_REPORT.

It compiles, prints a line, and then answers each line of its input with one of JSON: "time" with
the medians of eager and compiled, and a file of Fuseboard's outputs with their relative error.
So many peers can compile at once, and still be timed one at a time.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import torch
import torch_cases
from inputs import make_inputs
from safetensors.torch import load_file

RUNS = 35


def capture(function):
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        function()
    stream.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        outputs = function()
    return graph, outputs


def median_us(graph):
    cache = torch.cuda.get_device_properties().L2_cache_size
    flush = torch.empty(cache, dtype=torch.int32, device="cuda")
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(RUNS + 1)]
    # As Fuseboard does, so that earlier work has not left the card at its power limit.
    time.sleep(0.4)
    for start, end in events:
        flush.zero_()
        start.record()
        graph.replay()
        end.record()
    torch.cuda.synchronize()
    return statistics.median(start.elapsed_time(end) * 1000 for start, end in events[1:])


def worst_error(found, expected):
    def error(name):
        ours, theirs = found[name].to(expected[name].device).float(), expected[name].float()
        return ((ours - theirs).norm() / theirs.norm()).nan_to_num(torch.inf).item()

    return max(error(name) for name in expected)


def main():
    graph, report = (json.loads(Path(path).read_text()) for path in sys.argv[2:4])
    inputs, dims = make_inputs(graph, report["tensors"], "cuda"), graph["dims"]
    torch_cases.prepare(inputs, dims)
    function = getattr(torch_cases, sys.argv[1])
    compiled = torch.compile(function, dynamic=False)
    replays = {
        "eager": capture(lambda: function(inputs, dims)),
        "compiled": capture(lambda: compiled(inputs, dims)),
    }
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    print(json.dumps(torch.__version__), flush=True)

    for line in sys.stdin:
        if line == "time\n":
            answer = {name: median_us(replay) for name, (replay, _) in replays.items()}
        else:
            answer = worst_error(load_file(line.strip()), replays["compiled"][1])
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    with torch.no_grad():
        main()
