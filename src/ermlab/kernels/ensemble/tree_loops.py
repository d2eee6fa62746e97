"""Compiled loops that grow and evaluate oblivious trees, in which a level has one split for all.

Bit k of a leaf's number, from the highest, says whether a row is above the split of level k. While
a tree grows, node v has the children 2v and 2v + 1, and the root is 1.
"""

import numpy as np

from ermlab.core.arrays import Floats, Ints
from ermlab.core.jit import add_pair, helper, jit_reordered

SQUARED, POISSON, LOGISTIC, SOFTMAX = range(4)
NO_SPLIT = 255  # No bin lies above this one.

_ROW_SHARE = 0.6  # Of the rows that choose a tree's splits.
_PRIOR_ROWS = 2.0  # Each leaf has so many more rows with a gradient of 0.
_PRIOR_CURVATURE = 0.5  # The same for classes, whose curvature vanishes as they separate.
_GAIN_NOISE = 4.0  # In units of the gain of a useless split.
_MAX_STEP = 4.0  # Of a logarithm or a logit.
_BLOCK_ROWS = 256


@jit_reordered
def grow(
    trees: tuple[Ints, Ints, Floats],
    scores: Floats,
    bins: Ints,
    n_bins: Ints,
    Y: Floats,
    weights: Floats,
    columns: Ints,
    loss: int,
    rate: float,
    rng: np.random.Generator,
) -> None:
    """Fill in the splits' features and bins and the leaves of `trees`, and add them to `scores`.

    The first rows of `bins` have the labels `Y`, and the others are only scored. Tree t may split
    on ``columns[t]``. One random output chooses its splits, and each output gets a Newton step.
    """
    features, cuts, leaves = trees
    n_leaves, n_outputs = leaves.shape[1:]
    slopes, curvatures = np.empty(Y.shape), np.empty(Y.shape)
    sample, leaf = np.empty(len(Y), np.uint32), np.empty(len(bins), np.uint8)
    histograms = np.empty((n_leaves, columns.shape[1] * n_bins.max(), 2))
    for t in range(len(features)):
        _derivatives(slopes, curvatures, scores, Y, weights, loss)
        output, count, squares, total = int(rng.random() * n_outputs), 0, 0.0, 1e-12
        for i in range(len(Y)):
            sample[count] = i
            count += rng.random() < _ROW_SHARE
            squares += slopes[i, output] ** 2
            total += curvatures[i, output]
        ridge = _PRIOR_ROWS * total / len(Y) + (_PRIOR_CURVATURE if loss >= LOGISTIC else 0.0)
        pulls, noise = (slopes, curvatures, output), _GAIN_NOISE * squares / total
        splits, data = (features[t], cuts[t]), (bins, n_bins, columns[t])
        _choose_splits(splits, histograms, sample[:count], data, pulls, ridge, noise, rng)

        leaf[:] = 0
        for level in range(features.shape[1]):
            feature, cut = np.uint64(features[t, level]), cuts[t, level]
            for i in range(len(bins)):
                leaf[i] = 2 * leaf[i] + (bins[i, feature] > cut)
        limit = 1e30 if loss == SQUARED else _MAX_STEP
        for k in range(n_outputs):
            sums, steps = np.zeros((n_leaves, 2)), leaves[t, :, k]
            for i in range(len(Y)):
                add_pair(sums, np.int64(leaf[i]), slopes[i, k], curvatures[i, k])
            for j in range(n_leaves):
                steps[j] = rate * min(max(sums[j, 0] / (sums[j, 1] + ridge), -limit), limit)
            for i in range(len(bins)):
                scores[i, k] += steps[leaf[i]]


@jit_reordered
def add_trees(
    scores: Floats, inputs: Floats, features: Ints, thresholds: Floats, leaves: Floats
) -> None:
    """Add each tree's leaf to each row's scores."""
    columns = np.zeros((inputs.shape[1], _BLOCK_ROWS), np.float32)
    leaf = np.empty(_BLOCK_ROWS, np.uint32)
    for start in range(0, len(inputs), _BLOCK_ROWS):
        block = scores[start : start + _BLOCK_ROWS]
        for i in range(len(block)):
            for j in range(len(columns)):
                columns[j, i] = inputs[start + i, j]
        for t in range(len(features)):
            leaf[: len(block)] = 0
            for level in range(features.shape[1]):
                column, threshold = columns[features[t, level]], thresholds[t, level]
                for i in range(len(block)):
                    leaf[i] = 2 * leaf[i] + (column[i] > threshold)
            for k in range(block.shape[1]):
                for i in range(len(block)):
                    block[i, k] += leaves[t, leaf[i], k]


@helper
def _derivatives(
    slopes: Floats, curvatures: Floats, scores: Floats, Y: Floats, weights: Floats, loss: int
) -> None:
    """Write the weighted loss's negative gradient and its curvature in each score."""
    for i in range(len(Y)):
        top, total = scores[i, 0], 0.0
        if loss == SOFTMAX:
            for k in range(Y.shape[1]):
                top = max(top, scores[i, k])
            for k in range(Y.shape[1]):
                slopes[i, k] = np.exp(scores[i, k] - top)
                total += slopes[i, k]
        for k in range(Y.shape[1]):
            if loss == SQUARED:
                mean, curvature = scores[i, k], 1.0
            elif loss == POISSON:
                mean = np.exp(scores[i, k])
                curvature = (mean + max(mean, Y[i, k])) / 2  # Newton's own step would overshoot.
            else:
                mean = slopes[i, k] / total if loss == SOFTMAX else 1 / (1 + np.exp(-top))
                curvature = mean * (1 - mean)
            slopes[i, k], curvatures[i, k] = weights[i] * (Y[i, k] - mean), weights[i] * curvature


@helper
def _choose_splits(
    splits: tuple[Ints, Ints],
    histograms: Floats,
    sample: Ints,
    data: tuple[Ints, Ints, Ints],
    pulls: tuple[Floats, Floats, int],
    ridge: float,
    noise: float,
    rng: np.random.Generator,
) -> None:
    """Write the feature and the bin of each level. `sample` is sorted by node on the way."""
    (features, cuts), (bins, n_bins, columns) = splits, data
    offsets = np.zeros(len(columns) + 1, np.int64)
    for j in range(len(columns)):
        offsets[j + 1] = offsets[j] + n_bins[columns[j]]
    width, spare = offsets[-1], np.empty(len(sample), np.uint32)
    starts, stops = np.zeros(2 * len(histograms), np.int64), np.zeros(2 * len(histograms), np.int64)
    stops[1] = len(sample)
    for level in range(len(features)):
        first, gains = 1 << level, np.zeros(width)
        for left in range(first, 2 * first, 2):
            is_right = level > 0 and stops[left + 1] - starts[left + 1] < stops[left] - starts[left]
            node = left + is_right  # The larger sibling's sums are the parent's less these.
            own = histograms[node]
            _accumulate(own, sample[starts[node] : stops[node]], bins, columns, offsets, pulls)
            if level:
                sibling, parent = histograms[node ^ 1], histograms[node // 2]
                for b in range(width):
                    sibling[b, 0] = parent[b, 0] - own[b, 0]
                    sibling[b, 1] = parent[b, 1] - own[b, 1]
        for node in range(first, 2 * first):
            if stops[node] - starts[node] > 1:
                _add_gains(gains, histograms[node], offsets[1] - 1, ridge)

        best, feature, cut = 0.0, 0, NO_SPLIT
        for j in range(len(columns)):
            gain, place = 0.0, 0
            for b in range(offsets[j], offsets[j + 1] - 1):
                if gains[b] > gain:
                    gain, place = gains[b], b - offsets[j]
            if gain > 0 and (gain := gain + noise * rng.random()) > best:
                best, feature, cut = gain, columns[j], place
        features[level], cuts[level] = feature, cut

        for node in range(first, 2 * first if level + 1 < len(features) else 0):
            middle, n_above = starts[node], 0
            for place in range(starts[node], stops[node]):
                row = sample[place]
                sample[middle] = spare[n_above] = row
                is_above = bins[row, feature] > cut
                middle, n_above = middle + 1 - is_above, n_above + is_above
            for place in range(n_above):
                sample[middle + place] = spare[place]
            starts[2 * node], stops[2 * node] = starts[node], middle
            starts[2 * node + 1], stops[2 * node + 1] = middle, stops[node]


@helper
def _accumulate(
    sums: Floats,
    rows: Ints,
    bins: Ints,
    columns: Ints,
    offsets: Ints,
    pulls: tuple[Floats, Floats, int],
) -> None:
    """Write, for each bin of each column, the slopes and curvatures of the rows up to that bin."""
    slopes, curvatures, output = pulls
    for b in range(offsets[-1]):
        sums[b, 0] = sums[b, 1] = 0
    for row in rows:
        slope, curvature = slopes[row, output], curvatures[row, output]
        for j in range(len(columns)):
            add_pair(sums, offsets[j] + bins[row, np.uint64(columns[j])], slope, curvature)
    for j in range(len(columns)):
        slope = curvature = 0.0
        for b in range(np.uint64(offsets[j]), np.uint64(offsets[j + 1])):
            slope, curvature = slope + sums[b, 0], curvature + sums[b, 1]
            sums[b, 0], sums[b, 1] = slope, curvature


@helper
def _add_gains(gains: Floats, sums: Floats, last: int, ridge: float) -> None:
    """Add how much each split lowers a node's loss. Bin `last` holds the sums of all its rows."""
    slope, curvature = sums[last, 0], sums[last, 1]
    before, flat = slope * slope / (curvature + ridge), sums.ravel()
    for b in range(len(gains)):
        below, above = flat[2 * b + 1] + ridge, curvature - flat[2 * b + 1] + ridge
        after = flat[2 * b] ** 2 * above + (slope - flat[2 * b]) ** 2 * below
        gains[b] += after / (below * above) - before
