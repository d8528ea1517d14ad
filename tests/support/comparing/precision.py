"""How far a device may be from `reference` on an ALU op: Vulkan's table of precision.

A rule takes the limits of the float type, the right result and the sources, all as float64 arrays,
and gives the error allowed. Outside an op's domain that is infinite. An op with no rule is exact.
"""

import numpy as np

# Vulkan defines these by formulas whose error depends on cancellation. So their inputs are small
# multiples of a quarter, which cancel exactly and make each choice inside them certain.
ON_QUARTERS = {
    "fmod", "frem", "flrp", "fsmoothstep", "fdot2", "fdot3", "fdot4", "flength", "fdistance",
    "fnormalize", "fcross", "ffaceforward", "freflect", "frefract", "cube_face_index_amd",
    "cube_face_coord_amd", "matrix_times_vector", "vector_times_matrix", "matrix_times_matrix",
    "determinant", "matrix_inverse",
}  # fmt: skip

# The ops that SignedZeroInfNanPreserve covers, and those whose definitions name NaN.
_KEEP_SPECIALS = (
    "fadd", "fsub", "fmul", "fneg", "f2f", "feq", "fne", "flt", "fge", "fis", "nmin", "nmax",
    "nclamp", "fquantize2f16", "transpose",
)  # fmt: skip


class Limits:
    def __init__(self, dtype):
        info, self.is_half = np.finfo(dtype), np.dtype(dtype) == np.float16
        self.tiny, self.max = float(info.tiny), float(info.max)
        self.exact_eps = float(info.eps)
        self.eps = max(self.exact_eps, 2.0**-23)  # a double need only do as well as a float
        self.sine = 2.0**-7 if self.is_half else 2.0**-11
        self.log = 2.0**-7 if self.is_half else 2.0**-21
        self.arctangent = (5 if self.is_half else 4096) * self.eps


def _where(domain, error=0.0):
    return np.where(domain, error, np.inf)


def _ulps(count):
    return lambda f, r, *_: count * f.eps * abs(r)


def _formula(f, r, *_):
    return 16 * f.eps * np.maximum(abs(r).max(axis=1, keepdims=True), 1)


def _exp(f, r, x):
    return (3 + 2 * abs(x)) * f.eps * abs(r)


def _log(f, r, x):
    return _where(x > 0, np.maximum(3 * f.eps * abs(r), f.log))


def _sine(f, r, x):
    return _where(abs(x) <= np.pi, f.sine)


def _arcsine(f, r, x):
    return _where(abs(x) <= 1, f.arctangent * abs(r) + 8 * f.eps / np.sqrt(1 - x * x + f.eps))


def _hyperbolic(f, r, x):
    return _where(np.exp(abs(x)) < f.max, 2 * _exp(f, np.maximum(abs(r), 1), x))


def _remainder(f, r, x, y):
    return _where((y != 0) & (x % y != 0), _formula(f, r))


def _refract(f, r, incident, normal, eta):
    k = 1 - eta * eta * (1 - (incident * normal).sum(axis=1, keepdims=True) ** 2)
    return _where(abs(k) > 0.25, 8 * _formula(f, r))


def _power(f, r, x, y):
    log = np.log2(x)
    drift = abs(y) * _log(f, log, x)  # of the exponent. Once that is large, any result will do.
    return _where((x > 0) & (drift < 1), _exp(f, r, y * log) + abs(r) * drift)


RULES = dict.fromkeys(ON_QUARTERS, _formula) | {
    "fdiv": lambda f, r, x, y: _where((y != 0) & (abs(y) <= 1 / f.tiny), 3 * f.eps * abs(r)),
    "fmod": _remainder,
    "frem": _remainder,
    "ffma": lambda f, r, x, y, z: _where(abs(x * y) < f.max, f.exact_eps * (abs(x * y) + abs(r))),
    "fsqrt": _ulps(5),
    "frsq": _ulps(2),
    "fradians": _ulps(4),
    "fdegrees": _ulps(4),
    "fexp": _exp,
    "fexp2": _exp,
    "flog": _log,
    "flog2": _log,
    "fpow": _power,
    "fsin": _sine,
    "fcos": _sine,
    "ftan": lambda f, r, x: _sine(f, r, x) * (2 + abs(r)) / np.maximum(abs(np.cos(x)) - f.sine, 0),
    "fasin": _arcsine,
    "facos": _arcsine,
    "fatan": lambda f, r, x: f.arctangent * abs(r),
    "fatan2": lambda f, r, y, x: _where((x != 0) & (y != 0), f.arctangent * abs(r)),
    "fsinh": _hyperbolic,
    "fcosh": _hyperbolic,
    "ftanh": _hyperbolic,
    "fasinh": lambda f, r, x: _where(
        x * x < f.max, _log(f, r, 1) + 16 * f.eps * (1 + (x < 0) * x * x)
    ),
    "facosh": lambda f, r, x: _where(
        x * x < f.max, _log(f, r, x) + 8 * f.eps * x / np.sqrt(x * x - 1)
    ),
    "fatanh": lambda f, r, x: _log(f, r, 1) + 4 * f.eps,
    "fsmoothstep": lambda f, r, low, high, x: _where(low < high, _formula(f, r)),
    "frefract": _refract,
    "unpack_snorm_4x8": _ulps(3),
    "unpack_unorm_4x8": _ulps(3),
    "unpack_snorm_2x16": _ulps(3),
    "unpack_unorm_2x16": _ulps(3),
}


def _signed(x):
    return x.view(f"i{x.itemsize}")


def _is_no_tie(x, scale):
    return (abs(x * scale % 1 - 0.5) > 0.01).all(axis=1, keepdims=True)


# Where a driver may do as it likes, beyond each op's own `undefined`. Sources come as they are.
_DRIVER_DOMAINS = {
    "fclamp": lambda x, low, high: low <= high,
    "nclamp": lambda x, low, high: low <= high,
    "uclamp": lambda x, low, high: low <= high,
    "iclamp": lambda x, low, high: _signed(low) <= _signed(high),
    "imod": lambda x, y: (_signed(x) >= 0) & (_signed(y) >= 0),
    "irem": lambda x, y: (_signed(x) >= 0) & (_signed(y) >= 0),
    "ldexp": lambda x, n: abs(_signed(n).astype(int)) < np.finfo(x.dtype).maxexp - 1,
    "vector_extract": lambda x, i: i < x.shape[1],
    "vector_insert": lambda x, _, i: i < x.shape[1],
    "pack_snorm_4x8": lambda x: _is_no_tie(x, 127),
    "pack_unorm_4x8": lambda x: _is_no_tie(x, 255),
    "pack_snorm_2x16": lambda x: _is_no_tie(x, 32767),
    "pack_unorm_2x16": lambda x: _is_no_tie(x, 65535),
}


def _is_subnormal(x):
    """The smallest normal number counts, since it may have been one before it was rounded."""
    return (x != 0) & (abs(x) <= np.finfo(x.dtype).tiny)


def _binds_drivers(case, sources, expected):
    """Where Vulkan says what the result is."""
    kind, binds = case.op, np.ones(expected.shape, bool)
    for x in [*sources, expected]:
        if x.dtype.kind == "f":
            usual = ~_is_subnormal(x) & (np.isfinite(x) | kind.name.startswith(_KEEP_SPECIALS))
            binds &= usual if kind.has_evaluator else usual.all(axis=1, keepdims=True)
    if kind.name in _DRIVER_DOMAINS:
        binds &= _DRIVER_DOMAINS[kind.name](*sources)
    if kind.undefined:
        bits = [x.view(f"u{x.itemsize}").astype(object) for x in sources]
        binds &= ~np.vectorize(kind.undefined, [bool])(case.width, *bits)
    return binds


def judge(case, sources, expected, actual, is_ours):
    """Two masks over the results: those that were held to something, and those that are wrong."""
    rule, is_float = RULES.get(case.op.name), expected.dtype.kind == "f"
    same = expected == actual
    with np.errstate(all="ignore"):
        if is_ours and rule is None:
            if is_float:
                same &= np.signbit(expected) == np.signbit(actual)
                same |= np.isnan(expected) & np.isnan(actual)
            if case.op.name == "pack_half_2x16":  # the bits of a NaN are the device's own
                same |= np.isnan(sources[0]).any(axis=1, keepdims=True)
            return np.ones(same.shape, bool), ~same
        held = _binds_drivers(case, sources, expected)
        if is_float:
            same |= np.isnan(expected) & np.isnan(actual)
        if rule is not None:
            limits, right = Limits(expected.dtype), expected.astype(np.float64)
            allowed = rule(limits, right, *[x.astype(np.float64) for x in sources])
            held &= abs(right) + allowed < limits.max
            same |= abs(actual - right) <= allowed + limits.tiny
    return held, held & ~same
