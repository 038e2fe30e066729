"""The lean of an estimate towards θ with a low optimal cost."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, check_range, pytree, static

_SCALES = {"power": 1.0, "log": 4.0, "concave": 2.5}
# Below this share of the span of J*, the root gives way to a line, which has a slope at 0.
_KNEE = 1e-3


@pytree
class Bias:
    """α(t) J*(θ) of Li and Hu's eq. 5.

    Attributes:
        penalty: `[G]`, J* on the grid, rescaled to [0, 1] so that the cost's unit does not matter.
        scale, exponent: α is `scale` t^`exponent`, or with no exponent `scale` log t.
        concave: whether it is the square root of a saving that counts. A small saving is then
            still worth a few trials, as it is when it will be made at every step.
    """

    penalty: Array
    scale: Array
    exponent: Array | None
    concave: bool = static()

    @classmethod
    def of(
        cls, penalty: Array, scale: Array | None, exponent: Array | None, concave: bool
    ) -> "Bias":
        if scale is None:
            scale = _SCALES["power" if exponent is not None else "concave" if concave else "log"]
        check_range("bias", scale, 0, np.inf, "[)")
        if exponent is not None:
            check_range("exponent", exponent, 0, 1, "()")
            exponent = jnp.float32(exponent)
        return cls(np.float32(penalty), jnp.asarray(scale, jnp.float32), exponent, bool(concave))

    def weight(self, steps: Array) -> Array:
        # A power by exp and log, since XLA would not vectorise it.
        growth = jnp.log(jnp.maximum(steps, 1).astype(jnp.float32))
        return self.scale * (growth if self.exponent is None else jnp.exp(self.exponent * growth))

    def worth(self, saving: Array) -> Array:
        """What a `saving` of penalty adds to the log-likelihood, for each unit of `weight`."""
        return saving * jax.lax.rsqrt(abs(saving) + _KNEE) if self.concave else saving
