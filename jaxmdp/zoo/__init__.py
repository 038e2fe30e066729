"""Built-in families and POMDPs, as functions and by their command-line names."""

from collections.abc import Callable
from functools import partial

from jaxmdp.models import POMDP, Family
from jaxmdp.zoo.classics import inventory, machine_replacement, riverswim
from jaxmdp.zoo.families import li_hu, queue, trap
from jaxmdp.zoo.garnets import garnet, garnet_family
from jaxmdp.zoo.pomdps import LABELS, cheese, four_by_three, shuttle, tiger

FAMILIES: dict[str, Callable[[], Family]] = {
    "li-hu": li_hu,
    "trap": trap,
    "queue": queue,
    "riverswim": riverswim,
    "machine-replacement": machine_replacement,
    "inventory": inventory,
    "garnet": garnet_family,
    "garnet-10": partial(garnet_family, parameters=10),
}
POMDPS: dict[str, Callable[[], POMDP]] = {
    "cheese": cheese,
    "shuttle": shuttle,
    "4x3": four_by_three,
    "tiger": tiger,
}
# The discount that the literature pairs with all of these POMDPs.
DISCOUNT = 0.95

__all__ = [
    "DISCOUNT",
    "FAMILIES",
    "LABELS",
    "POMDPS",
    "cheese",
    "four_by_three",
    "garnet",
    "garnet_family",
    "inventory",
    "li_hu",
    "machine_replacement",
    "queue",
    "riverswim",
    "shuttle",
    "tiger",
    "trap",
]
