"""Spreading seeds over devices, in tiles that fit a cache."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxmdp._base import Array

_SEEDS = PartitionSpec("seeds")
# XLA would split any lookup in a large table between threads, which costs more than the lookup.
ONE_CORE_EACH = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}


@dataclass(frozen=True)
class Layout:
    """`seeds`, padded to fill `tiles` tiles of `tile` seeds on each device of `mesh`."""

    seeds: int
    tile: int
    tiles: int
    mesh: Mesh

    @classmethod
    def of(cls, seeds: int, tile: int | None, cpu_tile: int, other_tile: int) -> "Layout":
        """By default, equal tiles of at most `cpu_tile` on a CPU, and `other_tile` elsewhere."""
        devices = jax.local_devices()[: -(-seeds // (tile or 1))]
        per_device = -(-seeds // len(devices))
        largest = tile or (cpu_tile if devices[0].platform == "cpu" else other_tile)
        tiles = -(-per_device // largest)
        return cls(
            seeds, tile or -(-per_device // tiles), tiles, Mesh(np.array(devices), ("seeds",))
        )

    def wave(self, most_seeds: int) -> "Layout":
        """The same tiles in equal waves, each with about `most_seeds` on a device, or fewer."""
        waves = -(-self.tiles // max(1, most_seeds // self.tile))
        tiles = -(-self.tiles // waves)
        return Layout(
            min(self.seeds, tiles * self.tile * self.mesh.size), self.tile, tiles, self.mesh
        )

    def indices(self) -> np.ndarray:
        """The seed in each slot; padding repeats the last."""
        slots = np.arange(self.tile * self.tiles * self.mesh.size, dtype=np.int32)
        return np.minimum(slots, self.seeds - 1)

    def spread(self, per_seed: Any) -> Any:
        """Pad leaves `[seeds, ...]` and place them on the devices."""
        padded = jax.tree.map(lambda leaf: leaf[self.indices()], per_seed)
        return jax.device_put(padded, NamedSharding(self.mesh, _SEEDS))

    def share(self, shared: Any) -> Any:
        """Copy leaves to every device."""
        return jax.device_put(shared, NamedSharding(self.mesh, PartitionSpec()))

    def gather(self, per_slot: Any) -> Any:
        """Bring leaves to the host and drop the padding."""
        return jax.tree.map(lambda leaf: leaf[: self.seeds], jax.device_get(per_slot))

    def map(self, function: Callable[[Any, Any], Any], per_slot: Any, shared: Any) -> Any:
        """`function(slot, shared)` for every slot. Call it under `jit`."""

        def on_device(slots: Any, shared: Any) -> Any:
            return jax.lax.map(
                lambda slot: function(slot, shared),
                slots,
                batch_size=self.tile if self.tile > 1 else None,
            )

        specs = (_SEEDS, PartitionSpec())
        sharded = jax.shard_map(
            on_device, mesh=self.mesh, in_specs=specs, out_specs=_SEEDS, check_vma=False
        )
        return sharded(per_slot, shared)


def as_key(key: Array) -> Array:
    """A typed key, from a key of either kind or an integer."""
    if isinstance(key, int | np.integer):
        return jax.random.key(key)
    typed = jnp.issubdtype(key.dtype, jax.dtypes.prng_key)
    return key if typed else jax.random.wrap_key_data(key)
