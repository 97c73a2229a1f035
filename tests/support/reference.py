"""What an expression should give: NumPy and SciPy, with the departures that the manual lists."""

import ast
import warnings

import numpy as np
import scipy  # it loads ndimage on first use, which most files of tests are spared

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "float32", "float64"]
TYPES = ["bool", *INTEGERS, *FLOATS]


def astype(x, dtype):
    x, dtype = np.asarray(x), np.dtype(dtype)
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype)
    limits = np.iinfo(dtype)
    wide = np.where(np.isnan(x), 0, x).astype(np.float64)
    high, low = wide >= float(limits.max), wide <= float(limits.min)
    result = np.where(high | low, 0, wide).astype(dtype)
    result[high], result[low] = limits.max, limits.min
    return result


class Type:
    """Casts when called, and serves NumPy as a dtype."""

    def __init__(self, name):
        self.dtype = np.dtype(name)

    def __call__(self, x):
        return astype(x, self.dtype)


def _wide(x):
    return np.asarray(x).astype(np.float64).astype(np.longdouble)


def _rounded(x, dtype):
    return np.asarray(x).astype(np.float64).astype(dtype)


def _in_extended_precision(function):
    def rounded_once(*operands):
        dtype = function(*operands).dtype
        return _rounded(function(*(_wide(np.asarray(x).astype(dtype)) for x in operands)), dtype)

    return rounded_once


def _accumulating(function):
    def reduce(x, axis=None, dtype=None, **options):
        x = np.asarray(x)
        result = np.asarray(function(np.ones(1, x.dtype), dtype=dtype)).dtype
        if result.kind != "f":
            return function(x, axis=axis, dtype=dtype, **options)
        return _rounded(function(_wide(x), axis=axis, **options), result)

    return reduce


def _averaging(total, counts):
    def mean(x, axis=None, dtype=None, keepdims=False):
        x = np.asarray(x)
        result = np.mean(np.ones(1, x.dtype), dtype=dtype).dtype
        over = {"axis": axis, "keepdims": keepdims}
        return _rounded(total(x, dtype=np.float64, **over) / np.sum(counts(x), **over), result)

    return mean


total, nansum = _accumulating(np.sum), _accumulating(np.nansum)
mean = _averaging(total, lambda x: np.ones(x.shape, bool))
nanmean = _averaging(nansum, lambda x: ~np.isnan(x))


def tensordot(x, w, axes=2):
    x, w = np.asarray(x), np.asarray(w)
    result = np.result_type(x, w)
    if result.kind != "f":
        return np.tensordot(x, w, axes)
    return _rounded(np.tensordot(_wide(x.astype(result)), _wide(w.astype(result)), axes), result)


def _grouped(reduce):
    def by_group(x, labels, n=None, **options):
        x, labels = np.asarray(x), np.asarray(labels)
        groups = range(labels.max() + 1 if n is None else n)
        return np.stack([reduce(x[labels == k], axis=0, **options) for k in groups])

    return by_group


def _or_nan(extreme):
    return lambda x, axis: extreme(x, axis) if len(x) else np.full(x.shape[1:], np.nan, x.dtype)


def group_count(x, labels=None, n=None):
    if labels is None or np.ndim(labels) == 0:
        x, labels, n = x, x, labels or n
    return _grouped(np.sum)(np.ones(np.shape(x), np.int64), labels, n)


def label_sum(x, labels, n):
    labels = np.asarray(labels)
    return np.stack([total(x[..., labels == k], axis=-1) for k in range(n)], axis=-1)


def sparse_dot(x, data, indices, indptr):
    frames = _wide(x).reshape(len(x), int(np.prod(x.shape[1:])))
    data, indices = _wide(data), np.asarray(indices)
    rows = [
        (frames[:, indices[start:end]] * data[start:end]).sum(axis=1)
        for start, end in zip(indptr[:-1], indptr[1:])
    ]
    return np.stack(rows, axis=1).astype(np.float64)


def remove_stripes(x, size=21):
    """The median is of the values' ranks, in which NaN is last."""
    if x.size == 0:
        return x
    order = np.argsort(x, axis=0, kind="stable")
    levels, ranks = np.unique(np.take_along_axis(x, order, 0), return_inverse=True)
    half, result = size // 2, np.empty_like(x)
    edges = [(0, 0)] * (x.ndim - 1) + [(half, size - 1 - half)]
    padded = np.pad(ranks.reshape(x.shape), edges, mode="symmetric")
    windows = np.lib.stride_tricks.sliding_window_view(padded, size, axis=-1)
    np.put_along_axis(result, order, levels[np.sort(windows)[..., half]], 0)
    return result


def _stable(function):
    return lambda x, axis=-1, kind=None, stable=None: function(x, axis, kind="stable")


def remap(x, rows, columns, cval=0):
    """SciPy has no float16, so those frames are resampled as float64 and rounded once."""
    x, points = np.asarray(x), np.array(np.broadcast_arrays(rows, columns), np.float64)
    result = np.empty(x.shape[:-2] + points.shape[1:], x.dtype)
    for frame in np.ndindex(x.shape[:-2]):
        pixels = x[frame].astype(np.float64) if x.dtype == np.float16 else x[frame]
        flat = scipy.ndimage.map_coordinates(pixels, points.reshape(2, -1), order=1, cval=cval)
        result[frame] = flat.reshape(points.shape[1:])
    return result


def _ndimage(name):
    return lambda *arguments, **options: getattr(scipy.ndimage, name)(*arguments, **options)


def _windowed(function, spread):
    """`spread` filters a mask with the same windows, to something positive where one holds it."""

    def filtered(x, *arguments, **options):
        if x.size == 0:
            return x
        if x.dtype.kind != "f" or not np.isnan(x).any():
            return function(x, *arguments, **options)
        result = function(np.where(np.isnan(x), 0, x), *arguments, **options)
        touched = spread(np.isnan(x).astype(np.float64), *arguments, **options | {"cval": 0})
        result[touched > 0] = np.nan
        return result

    return filtered


def _spread_by_weights(mask, weights, *arguments, **options):
    return scipy.ndimage.correlate1d(mask, np.ones(len(weights)), *arguments, **options)


def label_frames(mask, connectivity=1):
    structure = scipy.ndimage.generate_binary_structure(2, connectivity)
    labels = np.zeros(mask.shape, "int32")
    for frame in np.ndindex(mask.shape[:-2]):
        labels[frame] = scipy.ndimage.label(mask[frame] != 0, structure)[0]
    return labels


def blobs(x, mask, connectivity=1):
    rows = [np.zeros((0, 5))]
    for frame, labels in enumerate(label_frames(np.broadcast_to(mask, x.shape), connectivity)):
        index, image = np.arange(1, labels.max() + 1), np.float64(x[frame])
        pixels, sums = (scipy.ndimage.sum_labels(w, labels, index) for w in (labels > 0, image))
        centres = np.reshape(scipy.ndimage.center_of_mass(image, labels, index), (-1, 2))
        rows.append(np.column_stack([np.full(len(index), frame), pixels, sums, centres]))
    return np.concatenate(rows)


AS_IN_NUMPY = """abs sqrt floor ceil rint minimum maximum clip where isnan isfinite nan_to_num
    nan inf pi min max any all count_nonzero argmin argmax nanmin nanmax median transpose arange
    flatnonzero isinf ravel array trunc round sign square power deg2rad rad2deg logical_and
    logical_or logical_not swapaxes squeeze flip diff concatenate stack roll pad linspace zeros
    ones full zeros_like ones_like full_like
    cumsum nancumsum""".split()
TRANSCENDENTAL = "exp log log2 log10 log1p sin cos tan tanh arctan2 hypot".split()
FOURIER = """fft ifft rfft irfft fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn fftshift ifftshift
    fftfreq rfftfreq""".split()
BY_ORDER = "percentile quantile nanmedian nanpercentile nanquantile searchsorted interp".split()
BOX_FILTERS = ["median_filter", "uniform_filter", "maximum_filter", "minimum_filter"]

BUILT_IN = {
    **{name: Type(name) for name in TYPES},
    **{name: getattr(np, name) for name in AS_IN_NUMPY},
    **{name: getattr(np.fft, name) for name in FOURIER},
    **{name: _in_extended_precision(getattr(np, name)) for name in TRANSCENDENTAL},
    **{name: _accumulating(getattr(np, name)) for name in ["var", "std", "nanvar", "nanstd"]},
    **{name: _windowed(_ndimage(name), _ndimage("maximum_filter")) for name in BOX_FILTERS},
    "gaussian_filter": _windowed(_ndimage("gaussian_filter"), _ndimage("gaussian_filter")),
    "correlate1d": _windowed(_ndimage("correlate1d"), _spread_by_weights),
    "astype": astype,
    "len": len,
    "sum": total,
    "nansum": nansum,
    "mean": mean,
    "nanmean": nanmean,
    "tensordot": tensordot,
    **{name: getattr(np.linalg, name) for name in "eigh eigvalsh inv solve lstsq".split()},
    "matmul": np.matmul,
    "eye": np.eye,
    "dot": lambda x, w: tensordot(x, w, 1),
    "flatten": np.ravel,
    "group_sum": _grouped(total),
    "group_mean": _grouped(mean),
    "group_nanmean": _grouped(nanmean),
    "group_nansum": _grouped(nansum),
    **{f"group_{f.__name__}": _grouped(_or_nan(f)) for f in [np.min, np.max, np.nanmin, np.nanmax]},
    **{
        f"group_{f.__name__}": _grouped(_accumulating(f))
        for f in [np.var, np.std, np.nanvar, np.nanstd]
    },
    "group_count": group_count,
    "group_nancount": _grouped(lambda x, axis: np.sum(~np.isnan(x), axis)),
    "label_sum": label_sum,
    "sparse_dot": sparse_dot,
    "sort": _stable(np.sort),
    "argsort": _stable(np.argsort),
    "take_along_axis": lambda arr, indices, axis=-1: np.take_along_axis(arr, indices, axis),
    "remove_stripes": remove_stripes,
    "remap": remap,
    "label_frames": label_frames,
    "blobs": blobs,
    "nonzero": np.nonzero,
    "argwhere": np.argwhere,
    **{name: getattr(np, name) for name in BY_ORDER},
    "histogram": lambda x, bins, range: np.histogram(x, bins, range)[0],
}


class _MethodsAsFunctions(ast.NodeTransformer):
    """x.sum() becomes the built-in sum(x), so that methods follow the departures too."""

    def visit_Call(self, node):
        self.generic_visit(node)
        method = node.func
        if not isinstance(method, ast.Attribute) or method.attr in ("reshape", "transpose"):
            return node
        function = ast.Name(f"_{method.attr}", ast.Load())
        return ast.Call(function, [method.value, *node.args], node.keywords)


class Names(dict):
    """Arrays by name, with lets in any order, in front of the built-in names."""

    def __init__(self, arrays, let=None):
        super().__init__(arrays)
        self.let = let or {}

    def __missing__(self, name):
        if name not in self.let:
            return BUILT_IN[name.removeprefix("_")]
        self[name] = self.evaluate(self.let[name])
        return self[name]

    def evaluate(self, text):
        tree = ast.fix_missing_locations(_MethodsAsFunctions().visit(ast.parse(text, mode="eval")))
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return eval(compile(tree, "<expression>", "eval"), {}, self)
