"""Compiles and times cases in PyTorch: peer.py LOCK_FILE.

Each line of its input is a case in JSON, which it answers with a line of times and sampled outputs.
Many peers can compile at once: they share the card through the lock, as Fuseboard's workers do.
"""

import fcntl
import gc
import importlib
import json
import os
import statistics
import sys
import time
import traceback
from contextlib import contextmanager, nullcontext

import torch
import torch_cases
from forms import both
from inputs import make_inputs
from samples import positions

RUNS = 35
# A form that is this many times slower than another gets a few runs only.
HOPELESS, FEW_RUNS = 2, 3
FORMATS = {"row_major": torch.contiguous_format, "channels_last": torch.channels_last}


class Card:
    """The lock of FUSEBOARD_GPU_LOCK. Within a turn, a further one changes nothing."""

    def __init__(self, path):
        self.file, self.is_held = open(path, "a"), False

    @contextmanager
    def turn(self, mode):
        if self.is_held:
            yield
            return
        fcntl.flock(self.file, mode)
        self.is_held = True
        try:
            yield
            torch.cuda.synchronize()
        finally:
            self.is_held = False
            fcntl.flock(self.file, fcntl.LOCK_UN)

    def alone(self):
        return self.turn(fcntl.LOCK_EX)

    def shared(self):
        return self.turn(fcntl.LOCK_SH)


def make_forms(case, device):
    """Their functions all give the outputs by id, in the layouts that the graph states."""
    inputs, facts = make_inputs(case["graph"], case["tensors"], device), case["facts"]
    outputs = [node for node in case["graph"]["nodes"] if node["op"] == "output"]
    layouts = {node["id"]: node.get("attrs", {}).get("layout") for node in outputs}
    module, name = case["function"].split(":")
    function = getattr(importlib.import_module(module), name)

    def laid_out(inner):
        def outer():
            found = inner()
            return {
                id: x.contiguous(memory_format=FORMATS[layouts[id]]) if layouts[id] else x
                for id, x in (found if isinstance(found, dict) else {"y": found}).items()
            }

        return outer

    if module == "torch_cases":
        torch_cases.prepare(inputs, facts)
        forms = both(lambda: function(inputs, facts))
    else:
        forms = function(inputs, facts)
    return [form._replace(function=laid_out(form.function)) for form in forms]


def sample(x):
    cells = x.float().flatten()[positions(x.numel())]
    return {"shape": list(x.shape), "cells": [float(f"{cell:.5g}") for cell in cells.tolist()]}


def capture(function):
    graph = torch.cuda.CUDAGraph()
    # torch.cuda.graph would collect garbage first, while other peers wait.
    graph.capture_begin()
    try:
        outputs = function()
    finally:
        graph.capture_end()
    return graph, outputs


def replay_us(graph, runs):
    cache = torch.cuda.get_device_properties().L2_cache_size
    flush = torch.empty(cache, dtype=torch.int32, device="cuda")
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(runs + 1)]
    for start, end in events:
        flush.zero_()
        start.record()
        graph.replay()
        end.record()
    torch.cuda.synchronize()
    return statistics.median(start.elapsed_time(end) * 1000 for start, end in events[1:])


def median_us(graph, best_us):
    first_us = replay_us(graph, FEW_RUNS)
    if first_us > HOPELESS * best_us:
        return first_us
    # As Fuseboard does, so that earlier work has not left the card at its power limit.
    busy = RUNS * first_us / 1e6
    time.sleep(min(8 * busy, 0.4) if busy > 0.01 else 0)
    return replay_us(graph, RUNS)


def time_form(card, form, has_convolution, best_us):
    if form.is_compiled:
        torch.compiler.reset()
        form = form._replace(function=torch.compile(form.function, dynamic=False, fullgraph=True))
    # The first call compiles, and has cuDNN time its convolutions.
    with card.alone() if has_convolution and not form.is_compiled else nullcontext():
        form.run()
    with card.shared():
        # Fuseboard's memory counts the libraries' workspaces, and PyTorch keeps cuBLAS's for good.
        torch._C._cuda_clearCublasWorkspaces()
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        graph, outputs = capture(form.run)
        memory = torch.cuda.max_memory_allocated() - before
        # These are now part of the graph's memory.
        torch._C._cuda_clearCublasWorkspaces()
    with card.alone():
        return median_us(graph, best_us), memory, outputs


def time_forms(card, forms, has_convolution):
    best_us = float("inf")
    answer = {"torch": torch.__version__, "forms": {}, "failures": []}
    # The likely winners go first, so that the others can be cut short.
    for form in sorted(forms, key=lambda form: not form.is_compiled):
        mode = "compiled" if form.is_compiled else "eager"
        try:
            us, memory, outputs = time_form(card, form, has_convolution, best_us)
        except Exception as error:
            traceback.print_exc()
            answer["failures"].append(f"{mode}, {form.name}: {str(error)[:300]}")
            continue
        answer["forms"][f"{mode}, {form.name}"] = us
        answer[mode] = min(us, answer.get(mode, us))
        if us < best_us:
            answer["peer memory"] = memory
            with card.shared():
                best_us, answer["outputs"] = us, {id: sample(x) for id, x in outputs.items()}
    return answer


def time_case(card, case):
    start = time.monotonic()
    has_convolution = any(node["op"].startswith("conv") for node in case["graph"]["nodes"])
    with card.shared():
        forms = make_forms(case, "cuda")
    return time_forms(card, forms, has_convolution) | {"seconds": time.monotonic() - start}


def set_up(card):
    from torch._inductor.runtime.benchmarking import benchmarker
    from torch._inductor.select_algorithm import extern_kernels

    importlib.import_module("torch._inductor.kernel.conv")
    # What PyTorch times in order to choose a kernel must not be disturbed either.
    benchmarker.benchmark_gpu = card.alone()(benchmarker.benchmark_gpu)
    extern_kernels.convolution = card.alone()(extern_kernels.convolution)
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high")
    torch.set_grad_enabled(False)
    # The default stream cannot be captured.
    torch.cuda.set_stream(torch.cuda.Stream())
    # Loads the libraries now, and not while it holds the lock.
    x = torch.ones(8, 8, 8, 8, device="cuda", dtype=torch.bfloat16)
    torch.conv2d(x, x @ x)


def main():
    # Whatever else prints goes to stderr.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    card = Card(sys.argv[1])
    set_up(card)
    for line in sys.stdin:
        print(json.dumps(time_case(card, json.loads(line))), file=answers, flush=True)
        torch.compiler.reset()
        gc.collect()
        with card.shared():
            torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
