"""The ways in which PyTorch may run a case."""

from collections.abc import Callable
from typing import NamedTuple


class Form(NamedTuple):
    name: str
    # Takes nothing, and returns the outputs by id, or one tensor for the output y.
    function: Callable
    is_compiled: bool


def eager(function, name="plain"):
    return [Form(name, function, False)]


def compiled(function, name="plain"):
    return [Form(name, function, True)]


def both(function, name="plain"):
    return eager(function, name) + compiled(function, name)
