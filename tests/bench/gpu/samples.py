"""Compares the two sides' outputs on a sample of their cells, which is small enough to keep."""

import json
import math
import random

import numpy as np

CELLS = 2048
# Relative L2 error. Each side rounds to the result's dtype, and PyTorch also rounds on the way.
TOLERANCE, FP8_TOLERANCE = 0.02, 0.04


def positions(count):
    """In row-major order."""
    return sorted(random.Random(0).sample(range(count), min(count, CELLS)))


def from_e4m3(bits):
    bits = bits.astype(np.uint16)
    # An f16 with the same fields is 2^8 times smaller.
    values = (bits >> 7 << 15 | (bits & 0x7F) << 7).view(np.float16) * np.float32(256)
    return np.where(bits & 0x7F == 0x7F, np.nan, values)


# How each dtype of a safetensors file is stored, and how that becomes numbers.
FORMATS = {
    "F32": (np.float32, np.asarray),
    "F16": (np.float16, np.asarray),
    "BF16": (np.uint16, lambda bits: (bits.astype(np.uint32) << 16).view(np.float32)),
    "F8_E4M3": (np.uint8, from_e4m3),
}


def read_samples(path):
    """Touches only the sampled cells of a safetensors file. NumPy alone has no bf16 or FP8."""
    data = np.memmap(path, mode="r")
    start = 8 + int.from_bytes(data[:8], "little")
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if name != "__metadata__":
            (stored, decode), (first, end) = FORMATS[entry["dtype"]], entry["data_offsets"]
            cells = data[start + first : start + end].view(stored)
            yield name, entry, decode(cells[positions(len(cells))]).astype(float)


def compare(path, expected, tolerance=None):
    """The worst error of the outputs saved at `path`, and a message for each that differs."""
    worst, problems = 0.0, []
    for name, entry, found in read_samples(path):
        if name not in expected or expected[name]["shape"] != entry["shape"]:
            problems.append(f"PyTorch has no output {name} of shape {entry['shape']}")
            continue
        right = np.array(expected[name]["cells"])
        error = float(np.linalg.norm(found - right) / max(np.linalg.norm(right), 1e-30))
        error = math.inf if math.isnan(error) else error
        if error > (tolerance or (FP8_TOLERANCE if entry["dtype"] == "F8_E4M3" else TOLERANCE)):
            problems.append(f"{name} differs from PyTorch's by {error:.3g}")
        worst = max(worst, error)
    return worst, problems
