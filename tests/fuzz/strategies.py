"""Inputs for the parsers. FUZZ_EXAMPLES=N tries N fresh ones for each test, in place of a fixed few."""

import copy
import os

import msgspec.inspect as shapes
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 0))

fuzz = settings(
    max_examples=EXAMPLES or 80,
    derandomize=not EXAMPLES,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

EDGES = [-1, 0, 2**31, 2**53, 2**63 - 1, 2**63, 2**64 - 1]
numbers = st.sampled_from(EDGES) | st.integers(-(2**63), 2**64 - 1)
scalars = st.none() | st.booleans() | numbers | st.floats() | st.text(max_size=8)
trees = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=5,
)
# What JSON can say, and neither msgpack nor UTF-8 can.
json_trees = trees | st.sampled_from([2**64, 10**400, "\ud83d", float("inf"), float("nan")])


def instances(kind):
    """Any value that a msgspec type admits."""
    return _of(shapes.type_info(kind))


def _of(shape):
    match shape:
        case shapes.StructType():
            return st.builds(shape.cls, **{field.name: _of(field.type) for field in shape.fields})
        case shapes.UnionType():
            return st.one_of(*map(_of, shape.types))
        case shapes.ListType():
            return st.lists(_of(shape.item_type), max_size=3)
        case shapes.TupleType():
            return st.tuples(*map(_of, shape.item_types))
        case shapes.DictType():
            return st.dictionaries(_of(shape.key_type), _of(shape.value_type), max_size=3)
        case shapes.LiteralType():
            return st.sampled_from(shape.values)
        case shapes.EnumType():
            return st.sampled_from(shape.cls)
        case shapes.IntType() if (shape.ge, shape.le) != (None, None):
            return st.integers(shape.ge, shape.le)
        case shapes.IntType():
            return numbers
        case shapes.FloatType():
            return st.floats(shape.ge, shape.le, allow_nan=False)
        case shapes.StrType():
            return st.text(min_size=shape.min_length or 0, max_size=12)
        case shapes.BytesType():
            return st.binary(max_size=12)
        case shapes.BoolType():
            return st.booleans()
        case shapes.NoneType():
            return st.none()
        case shapes.AnyType():
            return st.integers(0, 9) | st.text(max_size=8)
    raise NotImplementedError(shape)


def _places(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list | tuple) else ():
        if not isinstance(tree, tuple):
            yield tree, key
        yield from _places(tree[key])


@st.composite
def bent(draw, tree, values=trees):
    """The tree, with a part or two replaced or left out. It gets further into a parser than noise does."""
    tree = copy.deepcopy(tree)
    for _ in range(draw(st.integers(1, 2))):
        if places := list(_places(tree)):
            holder, key = places[draw(st.integers(0, len(places) - 1))]
            if draw(st.integers(0, 4)):
                holder[key] = draw(values)
            else:
                del holder[key]
    return tree


@st.composite
def damaged(draw, data):
    """The same bytes, with a stretch overwritten, cut out or put in."""
    start = draw(st.integers(0, len(data)))
    return data[:start] + draw(st.binary(max_size=6)) + data[start + draw(st.integers(0, 6)) :]
