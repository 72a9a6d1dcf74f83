"""Reading a grown sapling out into a tree's arrays, in the features' own values."""

from reference_impl.arrays import Flags, Floats, Integers
from reference_impl.jit import entry, inlined
from reference_impl.kernels.layout import COUNT, NONE, Bins, Record, Sapling

# Where a missing value goes at a split on a feature that had none in training.
AS_SCANNED, LARGER_CHILD, AS_ZERO, LOWEST, HIGHEST = 0, 1, 2, 3, 4


@inlined
def sends_missing_left(tree: Sapling, node: int, feature: Record, unseen: int) -> bool:
    """As learned, or by the rule for a feature that had no missing value."""
    split, left = tree.splits[node], tree.nodes[node]["left"]
    if feature["has_missing"] or unseen == AS_SCANNED:
        return split["missing_left"]
    if unseen == LARGER_CHILD:
        return tree.sums[left, COUNT] > tree.sums[left + 1, COUNT]
    if feature["is_categorical"]:
        return split["missing_left"] and unseen != AS_ZERO
    return split["threshold"] >= 0 if unseen == AS_ZERO else unseen == LOWEST


@inlined
def list_categories(members: Integers, of_bin: Floats, codes: Floats) -> None:
    """Write the categories of these bins, in ascending order."""
    for n_placed in range(len(members)):
        code, place = of_bin[members[n_placed]], n_placed
        while place > 0 and code < codes[place - 1]:
            codes[place] = codes[place - 1]
            place -= 1
        codes[place] = code


@entry
def read_splits(
    tree: Sapling,
    bins: Bins,
    unseen: int,
    features: Integers,
    lefts: Integers,
    rights: Integers,
    thresholds: Floats,
    gains: Floats,
    missing_left: Flags,
    n_codes: Integers,
    codes: Floats,
) -> None:
    """Fill the arrays, one entry a node. `n_codes` is NONE but at a categorical split."""
    for node in range(len(features)):
        split, left = tree.splits[node], tree.nodes[node]["left"]
        features[node] = lefts[node] = rights[node] = n_codes[node] = NONE
        thresholds[node] = gains[node] = 0.0
        missing_left[node] = False
        if left == NONE:
            continue
        feature = bins.features[split["feature"]]
        features[node], lefts[node], rights[node] = split["feature"], left, left + 1
        gains[node] = split["gain"]
        missing_left[node] = sends_missing_left(tree, node, feature, unseen)
        if feature["is_categorical"]:
            n_codes[node], of_bin = split["bin"], bins.edges[feature["first_edge"] :]
            list_categories(tree.members[node, : split["bin"]], of_bin, codes[node])
        else:
            thresholds[node] = split["threshold"]
