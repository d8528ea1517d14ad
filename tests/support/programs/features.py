"""What a generated program may contain, beyond 32-bit integers, assignments and `if`."""

import enum


class Feature(enum.Flag):
    LOOPS = enum.auto()
    SWITCHES = enum.auto()
    RETURNS = enum.auto()
    FUNCTIONS = enum.auto()
    STRUCTS = enum.auto()
    ARRAYS = enum.auto()
    VECTORS = enum.auto()
    FLOATS = enum.auto()
    MATRICES = enum.auto()
    NARROW = enum.auto()  # 8- and 16-bit types
    WIDE = enum.auto()  # 64-bit types
    SHARED = enum.auto()  # and barriers
    ATOMICS = enum.auto()
    SPEC_CONSTANTS = enum.auto()
    SUBGROUPS = enum.auto()  # the results then depend on the subgroup size


EVERYTHING = ~Feature(0)
DEFAULT = EVERYTHING & ~Feature.SUBGROUPS
