"""Small JAX helpers that every layer uses."""

from jaxmdp._base.arrays import (
    add_at,
    apart,
    as_float,
    bisect,
    entry,
    first_index,
    flat_index,
    matmul,
    sum_rows,
    take,
)
from jaxmdp._base.batching import any_in_batch, map_in_batches, map_tiles, only_if, seldom, select
from jaxmdp._base.checks import check_choice, check_count, check_leaves, check_range, is_concrete
from jaxmdp._base.compiling import program
from jaxmdp._base.pytrees import Array, pytree, static

__all__ = [
    "Array",
    "add_at",
    "any_in_batch",
    "apart",
    "as_float",
    "bisect",
    "check_choice",
    "check_count",
    "check_leaves",
    "check_range",
    "entry",
    "first_index",
    "flat_index",
    "is_concrete",
    "map_in_batches",
    "map_tiles",
    "matmul",
    "only_if",
    "program",
    "pytree",
    "seldom",
    "select",
    "static",
    "sum_rows",
    "take",
]
