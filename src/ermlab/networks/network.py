"""A sparse ReLU network of any depth (Mücke and Steinwart, Definition 3.1)."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ermlab.core.arrays import Array, Floats, as_array
from ermlab.core.blocks import slices
from ermlab.core.domain import Domain
from ermlab.core.errors import InputError
from ermlab.core.files import PathLike, write_file
from ermlab.core.validation import as_floats, check_number
from ermlab.networks import algebra, output_grid
from ermlab.networks.active_boxes import ActiveBoxes
from ermlab.networks.inputs import check_dtype, check_inputs, stretch, stretch_to_cover
from ermlab.networks.layers import corners_of_boxes, forward_pass
from ermlab.networks.multipliers import fold_constants
from ermlab.networks.perceptron import Perceptron, check_layers
from ermlab.networks.round_trip import with_origin
from ermlab.networks.rounding import as_steps, bound_underflow
from ermlab.networks.stages import Stages

MAX_DENSE_BYTES = 2**30
_MAX_ACTIVATIONS = 2**21  # The most that a forward pass holds at once, unless one row has more.
_CHECKED_ROWS, _CHECKED_WEIGHTS = 64, 2**23  # An ONNX graph is run on at most this many of each.
_MAX_UNINDEXED_PRODUCTS = 2**20  # A forward pass this small takes about a millisecond.

# Indexes are kept outside their networks, so that copies and pickles do not carry them.
_INDEXES: "WeakKeyDictionary[ReluNetwork, ActiveBoxes | Stages | None]" = WeakKeyDictionary()


@dataclass(frozen=True, eq=False, repr=False)
class ReluNetwork(algebra.Weights):
    """Any number of affine layers, with a ReLU between each two.

    Get one from a fitted model by `to_network`, or from weights by `ReluNetwork.from_layers`.
    Networks of any depths can be added, and scaled or shifted by a number: ``2 * net + other - 1``.
    The weights of a twin's network contain its training inputs and labels, in every export too.

    A method's `X` is array-like, of shape (rows, features). A data frame must have the columns
    `feature_names`, if there are any, in that order.

    Attributes
    ----------
    layers : tuple of (weight, bias) pairs, from the first hidden layer to the output layer
        Each weight is a SciPy CSR array of shape (out, in). Inputs are in raw feature units.
    grid : OutputGrid
        The grid of values on which the output weights lie; see `resolution` and `on_grid`.
    tolerance : float
        The largest possible difference between the output and that of the original model. If
        there is a `domain`, it holds for the inputs in that; see `tolerance_at`. A classifier's
        MLP is compared by its logits.
    n_collisions : int
        How many distinct training inputs were lost because they round to the same point of
        `dtype` as another. The network returns the mean of all labels at such a point.
    classes : array or None
        For a classifier, the class of each output.
    feature_names : tuple of str or None
        The columns of the data frame that the original model was fitted on.
    domain : Domain or None
        For an MLP or given weights, the inputs from ``domain.low`` to ``domain.high``.
    """

    n_collisions: int = 0
    classes: Array | None = None
    feature_names: tuple[str, ...] | None = None
    domain: Domain | None = None

    __array_ufunc__ = None  # So that a NumPy number times a network reaches `__rmul__`.

    @classmethod
    def from_layers(
        cls,
        layers: Iterable[tuple[Any, ArrayLike]],
        *,
        classes: ArrayLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> "ReluNetwork":
        """Return the network with copies of these weights, and a ReLU after all but the last layer.

        Its `tolerance` bounds the distance from exact arithmetic, on inputs within ±4.

        Parameters
        ----------
        layers : (weight, bias) pairs
            Each weight is an array, a tensor or a sparse matrix of shape (out, in), as in PyTorch.
            A single pair z gets the hidden layer relu(z), relu(−z).
        classes : array-like, optional
            The class of each output. Several outputs have the classes 0, 1, and so on by default.
        dtype : "float32" or "float64", optional
            By default float32 if all the weights are, and otherwise float64.
        """
        checked = check_layers(layers)
        source, bias = Perceptron(tuple(as_steps(checked)), None), checked[-1][1]
        labels = None if len(bias) == 1 else np.arange(len(bias))
        if classes is not None:
            labels = as_array(classes, "classes").copy()
            if labels.shape != bias.shape or len(set(labels.tolist())) < max(2, len(bias)):
                raise InputError(
                    f"classes must name each of two or more outputs once; got {classes!r} for "
                    f"{len(bias)}. Give the last layer a unit for each class."
                )
        domain = source.default_domain()
        dtype = check_dtype(bias.dtype if dtype is None else dtype, domain.magnitude)
        return cls(**vars(source.weights(domain, dtype, dtype)), classes=labels, domain=domain)

    def __repr__(self) -> str:
        return (
            f"ReluNetwork(n_features={self.n_features}, hidden_widths={self.hidden_widths}, "
            f"n_parameters={self.n_parameters}, dtype={self.dtype}, "
            f"resolution={self.resolution:.3g})"
        )

    @property
    def resolution(self) -> float:
        """The step of the grid on which the output weights lie, a power of two."""
        return self.grid.step

    @property
    def on_grid(self) -> bool:
        """Whether the output has the same bits in any order of summation, and so in any export."""
        return self.grid.exact

    @property
    def n_features(self) -> int:
        """The number of inputs."""
        return self.layers[0][0].shape[1]

    @property
    def hidden_widths(self) -> tuple[int, ...]:
        """The number of units in each hidden layer."""
        return tuple(len(bias) for _, bias in self.layers[:-1])

    @property
    def n_parameters(self) -> int:
        """The number of stored weights and biases."""
        return sum(weight.nnz + len(bias) for weight, bias in self.layers)

    @property
    def n_dense_parameters(self) -> int:
        """The number of weights and biases of the same network with fully connected layers."""
        return sum(len(bias) * (weight.shape[1] + 1) for weight, bias in self.layers)

    def snap(self, y: ArrayLike) -> Floats:
        """Return labels rounded to the output grid, in the network's dtype.

        Parameters
        ----------
        y : array-like of numbers
        """
        return as_floats(output_grid.snap(as_floats(y, "y"), self.resolution), "y", self.dtype)

    def tolerance_at(self, X: ArrayLike) -> Floats:
        """Return the tolerance at each row. Beyond `domain` it grows in proportion to distance."""
        inputs = check_inputs(X, self.n_features, self.feature_names, np.dtype(np.float64))
        return self.tolerance * stretch(self.domain, inputs)

    def predict(self, X: ArrayLike) -> Floats:
        """Return the same bits as `forward`, from only the boxes that are active at each row.

        The result has one number per row or, for a classifier, one score per row and class.
        The first large call indexes the boxes, so do not change `layers` in place after it.
        A row on the slope of a ramp takes the forward pass. Units that are not boxes, such as an
        MLP's, are all computed.
        """
        inputs = self._check(X)
        is_small = len(inputs) * self.n_parameters <= _MAX_UNINDEXED_PRODUCTS
        if is_small or (index := self._index()) is None:
            outputs = self._forward_in_blocks(inputs)
        else:
            outputs, on_slope = index(inputs)
            outputs[on_slope] = self._forward_in_blocks(inputs[on_slope])
        return outputs[:, 0] if self.classes is None else outputs

    def forward(self, X: ArrayLike) -> Floats:
        """Round `X` to the network's dtype and pass it through every unit of `layers`.

        It takes a few rows at a time, so memory is bounded. `predict` is the fast way to the same
        result.
        """
        outputs = self._forward_in_blocks(self._check(X))
        return outputs[:, 0] if self.classes is None else outputs

    def predict_classes(self, X: ArrayLike) -> Array:
        """Return the class with the highest score for each row of `X`."""
        if self.classes is None:
            raise InputError("predict_classes needs the network of a classifier; use predict.")
        return self.classes[self.predict(X).argmax(axis=1)]

    def __add__(self, other: "ReluNetwork | float") -> "ReluNetwork":
        if isinstance(other, ReluNetwork):
            return self._add(other)
        return self._affine(1, other) if isinstance(other, Real) else NotImplemented

    def __mul__(self, factor: float) -> "ReluNetwork":
        return self._affine(factor, 0) if isinstance(factor, Real) else NotImplemented

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "ReluNetwork":
        return -1 * self

    def __sub__(self, other: "ReluNetwork | float") -> "ReluNetwork":
        if isinstance(other, ReluNetwork):
            return self._add(-other)
        if isinstance(other, Real):
            return self._affine(1, -check_number(other, "A shift"))
        return NotImplemented

    def __rsub__(self, other: float) -> "ReluNetwork":
        return self._affine(-1, other) if isinstance(other, Real) else NotImplemented

    def __truediv__(self, divisor: float) -> "ReluNetwork":
        return self._affine(algebra.reciprocal(divisor), 0)

    def pad(self, hidden_widths: Sequence[int]) -> "ReluNetwork":
        """Return the same function, bit for bit, in a wider or a deeper architecture.

        New layers come last, and copy the activations before them. Other new units are all zeros.

        Parameters
        ----------
        hidden_widths : sequence of int
            The new widths. Each must be at least the present one or, for a new layer, the last of
            the present ones.
        """
        return replace(self, layers=algebra.pad(self.layers, hidden_widths))

    def to_torch(self, *, dense: bool = False) -> Any:
        """Return a trainable `torch.nn.Module` from (batch, features) to (batch, outputs).

        A twin's module keeps its training and test errors under SGD and Adam, also with a small
        weight decay. For that, each layer's `weight` and `bias` are its parameters `raw_weight`
        and `raw_bias` times fixed multipliers. Gradients and `requires_grad` belong to those
        parameters. You can edit `weight` and `bias` in place, and an edited entry becomes an
        ordinary parameter. docs/twins.md has the limits.

        The weights of a twin's module contain its training inputs and labels.

        Parameters
        ----------
        dense : bool
            By default only the weights in `layers` exist. If true, it is a `Sequential` of
            `Linear` layers with ReLUs between, which may take at most 1 GiB.
        """
        net = self._exportable(dense=dense)
        from ermlab.networks.torch_export import SparseNetwork, dense_network

        layers = fold_constants(net.layers)
        module = (dense_network if dense else SparseNetwork)(layers, net.domain)
        return with_origin(module, layers, net)

    def to_onnx(self, path: PathLike, *, dense: bool = False) -> None:
        """Write an ONNX graph from X, of shape (batch, features), to Y, of shape (batch, outputs).

        The graph is first run on a few rows, and refused if it differs from `forward`.
        Feature names and classes go into its metadata as JSON. The graph of a twin contains its
        training inputs and labels, so share the file only as you would share those.

        Parameters
        ----------
        path : str or path
        dense : bool
            By default the file's size follows the stored weights. If true, the graph has only Gemm
            and Relu nodes, and may take at most 1 GiB.
        """
        layers = self._exportable(dense=dense).layers
        from ermlab.networks.onnx_export import require_outputs, serialize

        classes = None if self.classes is None else self.classes.tolist()
        names = {"inputs": self.feature_names, "classes": classes}
        metadata = {key: json.dumps(value, default=str) for key, value in names.items() if value}
        graph = serialize(layers, metadata, dense=dense)
        rows = corners_of_boxes(
            layers, min(_CHECKED_ROWS, _CHECKED_WEIGHTS // self.n_parameters + 1)
        )
        if self.domain is not None:
            rows = rows.clip(self.domain.low, self.domain.high).astype(self.dtype)
        # Off the grid, the order of summation changes the last digits.
        slack = 0 if self.on_grid else np.sqrt(np.finfo(self.dtype).eps) * self.grid.reach
        require_outputs(graph, rows, self._forward(rows.T).T, slack, dense=dense)
        write_file(path, graph)

    def _affine(self, factor: Any, shift: Any) -> "ReluNetwork":
        net = algebra.affine(self, factor, shift)
        if self.domain is None or factor == 0:
            return net
        # Unlike a box, an MLP's unit can be large enough to magnify a weight that underflows.
        lost = bound_underflow(self.layers, float(factor), self.domain)
        return replace(net, tolerance=net.tolerance + lost)

    def _add(self, other: "ReluNetwork") -> "ReluNetwork":
        names = self.feature_names or other.feature_names
        classes = [None if net.classes is None else net.classes.tolist() for net in (self, other)]
        for what, ours, theirs in [
            ("dtype", self.dtype.name, other.dtype.name),
            ("number of features", self.n_features, other.n_features),
            ("classes", *classes),
            ("feature names", names, other.feature_names or names),
        ]:
            if ours != theirs:
                raise InputError(
                    f"Networks add only with the same {what}; got {ours} and {theirs}."
                )
        growth = stretch_to_cover(other.domain, self.domain)
        grid = replace(other.grid, reach=growth * other.grid.reach)
        total = algebra.add(self, replace(other, grid=grid, tolerance=growth * other.tolerance))
        n_collisions = self.n_collisions + other.n_collisions
        domain = self.domain or other.domain
        return replace(total, n_collisions=n_collisions, feature_names=names, domain=domain)

    def _exportable(self, *, dense: bool) -> "ReluNetwork":
        """Return the network with at least one unit per layer. Refuse too large a dense form."""
        size = self.n_dense_parameters * self.dtype.itemsize
        if dense and size > MAX_DENSE_BYTES:
            raise InputError(
                f"A dense network may take {MAX_DENSE_BYTES / 2**30:g} GiB; with hidden widths "
                f"{self.hidden_widths} this one would need {size / 2**30:,.2f} GiB. "
                "Export the sparse form, or fit on fewer rows."
            )
        return self.pad([max(width, 1) for width in self.hidden_widths])

    def _index(self) -> ActiveBoxes | Stages | None:
        if self not in _INDEXES:
            _INDEXES[self] = ActiveBoxes.index(self.layers) or Stages.index(self.layers)
        return _INDEXES[self]

    def _forward_in_blocks(self, inputs: Floats) -> Floats:
        outputs = np.empty((len(inputs), len(self.layers[-1][1])), self.dtype)
        step = max(1, _MAX_ACTIVATIONS // max(*self.hidden_widths, self.n_features))
        for rows in slices(len(inputs), step):
            outputs[rows] = self._forward(inputs[rows].T).T
        return outputs

    def _forward(self, columns: Floats) -> Floats:
        return forward_pass(self.layers, columns)

    def _check(self, X: ArrayLike) -> Floats:
        return check_inputs(X, self.n_features, self.feature_names, self.dtype)
