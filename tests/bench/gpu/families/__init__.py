"""The everyday benchmark's graphs. Each family has a namesake in torch_families."""

from . import attention, language, memory, products, training, vision

FAMILIES = {
    family.__name__: family
    for area in (language, attention, vision, products, memory)
    for family in area.FAMILIES
}
TRAINING = {family.__name__: family for family in training.FAMILIES}
