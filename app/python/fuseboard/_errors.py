"""What the package raises and warns of."""


class Error(RuntimeError):
    """A graph, a file or a device is at fault."""


class InputError(Error, ValueError):
    """An argument has the wrong name, shape, dtype or device. The message names it."""


class OutOfRangeError(Error, IndexError):
    """An index or an offset was out of range. On a GPU that was in an earlier call."""


class NotTunedError(Error):
    """The cache has no plan that this process can run."""


class FallbackWarning(UserWarning):
    """The torch.compile backend has left some ops to PyTorch."""
