"""The ways in which PyTorch may run a case."""

import operator
from collections.abc import Callable
from typing import NamedTuple


class Form(NamedTuple):
    name: str
    # Takes nothing, and returns the outputs by id, or one tensor for the output y.
    function: Callable
    is_compiled: bool
    # Calls the function, after that is compiled, and returns the outputs: for a backward pass.
    around: Callable = operator.call

    def run(self):
        return self.around(self.function)


def eager(function, name="plain"):
    return [Form(name, function, False)]


def compiled(function, name="plain"):
    return [Form(name, function, True)]


def both(function, name="plain"):
    return eager(function, name) + compiled(function, name)
