"""The everyday benchmark's families, as a skilled user of PyTorch would write them.

Each takes the inputs by id in `t`, and in `d` what was drawn. It may prepare weights, which is not
timed, and returns the forms that are worth trying. The fastest of them counts.
"""
