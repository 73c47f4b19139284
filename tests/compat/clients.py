"""Calls in ELINA's conventions, and an oracle that shares nothing with the library."""

import ctypes
import itertools
from fractions import Fraction

import gmpy2
import numpy as np

exact = np.vectorize(Fraction, otypes=[object])


def sizes(*values):
    return (ctypes.c_size_t * len(values))(*values)


def addresses(matrix):
    return (matrix.ctypes.data + np.arange(len(matrix)) * matrix.strides[0]).astype(np.uintp)


def ends(interval):
    return interval.contents.inf.contents.val.dbl, interval.contents.sup.contents.val.dbl


def take_box(elina, box, size):
    lower, upper = np.array([ends(box[i]) for i in range(size)]).T
    elina.elina_interval_array_free(box, size)
    return lower, upper


def expression(elina, terms, constant=0.0):
    """A sparse expression from (dimension, coefficient) pairs; a pair of ends is an interval."""
    made = elina.elina_linexpr0_alloc(elina.ElinaLinexprDiscr.ELINA_LINEXPR_SPARSE, len(terms))
    elina.elina_linexpr0_set_cst_scalar_double(made, constant)
    for t, (dimension, value) in enumerate(terms):
        term = made.contents.p.linterm[t]
        term.dim = dimension
        if isinstance(value, tuple):
            elina.elina_coeff_set_interval_double(ctypes.pointer(term.coeff), *value)
        else:
            elina.elina_scalar_set_double(term.coeff.val.scalar, value)
    return made


def points(rng, lower, upper, count=12):
    """Exact points of a box: mostly corners."""
    share = np.clip(rng.uniform(-1, 2, (count, len(lower))), 0, 1)
    return exact(np.clip(lower + share * (upper - lower), lower, upper))


def assert_contains(box, values):
    assert all(
        float(lo) <= value <= float(hi)
        for lo, value, hi in zip(box[0], values, box[1], strict=True)
    )


def curve(function):
    """To 300 bits, which is far inside any slack that a double can show."""

    def apply(x):
        with gmpy2.context(precision=300):
            return Fraction(*map(int, function(gmpy2.mpfr(gmpy2.mpq(x))).as_integer_ratio()))

    return np.vectorize(apply, otypes=[object])


def relu(x):
    return np.maximum(x, 0)


def elu(alpha):
    return curve(lambda x: x if x > 0 else alpha * gmpy2.expm1(x))


sigmoid = curve(lambda x: 1 / (1 + gmpy2.exp(-x)))
tanh = curve(gmpy2.tanh)


def windows(x, shape, output, window, strides, top, left):
    """For each place of the output: (row in the window, column, channels there) for each cell."""
    image = x.reshape(shape)
    for y, z in itertools.product(range(output[0]), range(output[1])):
        cells = [
            (i, j, y * strides[0] + i - top, z * strides[1] + j - left)
            for i, j in itertools.product(range(window[0]), range(window[1]))
        ]
        yield [
            (i, j, image[a, b]) for i, j, a, b in cells if 0 <= a < shape[0] and 0 <= b < shape[1]
        ]


def convolve(x, filters, bias, *geometry):
    return np.concatenate(
        [
            sum(cell @ exact(filters[i, j]) for i, j, cell in cells) + exact(bias)
            for cells in windows(x, *geometry)
        ]
    )


def pool(x, is_max, *geometry):
    stacks = [np.array([cell for _, _, cell in cells]) for cells in windows(x, *geometry)]
    return np.concatenate([s.max(0) if is_max else s.sum(0) / len(s) for s in stacks])


class Poly:
    """An fppoly element. Calling a name on it passes the manager and the element first."""

    def __init__(self, elina, lower, upper, element=None):
        self.elina, self.man = elina, elina.fppoly_manager_alloc()
        self.element = element or elina.fppoly_from_network_input(
            self.man, 0, len(lower), np.array(lower, float), np.array(upper, float)
        )

    def __getattr__(self, name):
        return lambda *arguments: getattr(self.elina, name)(self.man, self.element, *arguments)

    def __del__(self):
        if "element" in vars(self):
            self.elina_abstract0_free()

    def dense(self, weights, bias, predecessor):
        weights = np.array(weights, float)
        self.handle_fully_connected_layer(
            addresses(weights), np.array(bias, float), *weights.shape, sizes(predecessor), 1
        )

    def box(self, layer):
        return take_box(self.elina, self.box_for_layer(layer), self.get_num_neurons_in_layer(layer))


class Zono(Poly):
    """A zonotope. `change` makes a destructive call, which must keep the handle."""

    def __init__(self, elina, lower, upper, element=None):
        self.elina, self.man = elina, elina.zonoml_manager_alloc()
        self.element = element or elina.zonotope_from_network_input(
            self.man, 0, len(lower), np.array(lower, float), np.array(upper, float)
        )

    def change(self, name, *arguments):
        result = getattr(self.elina, name)(self.man, True, self.element, *arguments)
        assert ctypes.addressof(result.contents) == ctypes.addressof(self.element.contents)

    def resize(self, name, dimensions, *arguments):
        change = self.elina.elina_dimchange_alloc(0, len(dimensions))
        self.elina.elina_dimchange_init(change, 0, len(dimensions))
        for i, dimension in enumerate(dimensions):
            change.contents.dim[i] = dimension
        self.change(f"elina_abstract0_{name}_dimensions", change, *arguments)
        self.elina.elina_dimchange_free(change)

    def dense(self, weights, bias):
        """Replaces all the dimensions, as ERAN does."""
        weights = np.array(weights, float)
        outputs, inputs = weights.shape
        self.resize("add", [inputs] * outputs, False)
        rows, bias = addresses(weights), np.array(bias, float)
        self.change("ffn_matmult_zono", inputs, rows, bias, outputs, 0, inputs)
        self.resize("remove", range(inputs))

    def box(self):
        size = self.elina_abstract0_dimension().realdim
        return take_box(self.elina, self.elina_abstract0_to_box(), size)
