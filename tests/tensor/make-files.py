"""Writes files/ with NumPy, PyTorch, safetensors and Pillow: what test-files.c reads.

Run it again only to add a file.
"""

from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from PIL import Image

folder = Path(__file__).parent / "files"
counting = np.arange(24).reshape(2, 3, 4)
signed = counting - 5

for version in (1, 2, 3):
    with open(folder / f"version{version}.npy", "wb") as file:
        np.lib.format.write_array(file, signed.astype("<f4"), (version, 0))
np.save(folder / "fortran.npy", np.asfortranarray(signed.astype("<f8")))
np.save(folder / "scalar.npy", np.float32(-5))

arrays = {code: signed.astype(code) for code in "<f2 >f2 >f4 >f8 i1 <i2 >i2 >i4 <i8 >i8".split()}
arrays |= {code: counting.astype(code) for code in "u1 <u2 >u2 <u4 >u4 <u8".split()}
arrays |= {
    "bool": counting % 2 == 1,
    "größe/重み": np.asfortranarray(signed.astype(">f4")),
    "complex": np.ones(2, np.complex64),
    "objects": np.array([1, "a"], object),
    "records": np.zeros(2, [("a", "f4")]),
    "empty": np.zeros((0, 3)),
    "huge": np.array([2**63], "u8"),
}
np.savez_compressed(folder / "compressed.npz", **arrays)
np.savez(folder / "stored.npz", signed.astype("f4"))

values = torch.from_numpy(signed)
safetensors.torch.save_file(
    {
        "bf16": values.bfloat16(),
        "e4m3": values.to(torch.float8_e4m3fn)[0].clone(),
        "e5m2": values.to(torch.float8_e5m2)[0].clone(),
        "i16": values.short(),
        "scalar": torch.tensor(-5.0),
    },
    folder / "torch.safetensors",
    {"format": "pt"},
)
torch.save(values, folder / "pickle.pt")

Image.fromarray((counting[..., :3] * 10).astype("u1")).save(folder / "rgb.png")
Image.fromarray((counting[0] * 10).astype("u1")).save(folder / "grey.png")
Image.new("RGB", (16, 8), (200, 100, 50)).save(folder / "flat.jpg", quality=95)
Image.fromarray(np.array([[0x1234, 0xFFFF]], "u2")).save(folder / "deep.png")
