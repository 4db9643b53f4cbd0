"""The README's lines, as a user of the installed package writes them."""

import sys
import warnings
from pathlib import Path

import fuseboard
import numpy as np
import torch

assert Path(fuseboard.__file__).is_relative_to(sys.prefix)
model = torch.nn.Sequential(torch.nn.Linear(8, 4), torch.nn.GELU())
x = torch.randn(3, 8)
expected = model(x).detach().numpy()

with warnings.catch_warnings(record=True) as caught:
    fuseboard.show(model, (x,))
assert any("fuseboard-editor is not on the PATH" in str(warning.message) for warning in caught)

graph = fuseboard.export(model, (x,), "model.fuse.json")
assert graph._repr_png_().startswith(b"\x89PNG")
f = fuseboard.load("model.fuse.json")
np.testing.assert_allclose(f(input=x.numpy())["output"], expected, atol=1e-5)

device = "cuda" if torch.cuda.is_available() else "cpu"
if device == "cpu":
    print("The calls on a GPU are skipped: this PyTorch has none.")
model, x = model.to(device), x.to(device)
# The exported graph allows TF32.
torch.testing.assert_close(f(input=x)["output"], model(x), atol=2e-3, rtol=0)

warnings.simplefilter("error", fuseboard.FallbackWarning)
y = torch.compile(model, backend="fuseboard")(x)
torch.testing.assert_close(y, model(x), atol=1e-5, rtol=1e-7)
torch.testing.assert_close(
    *(torch.autograd.grad(z.sum(), list(model.parameters())) for z in (y, model(x)))
)
