"""Derivatives against finite differences, with one compilation."""

import jax
import numpy as np


def checker(function):
    """A check of two orders of the scalar `function(point, *args)`, forward and reverse."""

    @jax.jit
    def slopes(point, direction, *args):
        return jax.jvp(lambda at: jax.value_and_grad(function)(at, *args), (point,), (direction,))

    def check(point, *args):
        direction = np.random.default_rng(0).normal(size=len(point))
        (_, gradient), changes = slopes(point, direction, *args)
        before, after = (slopes(point + h * direction, direction, *args)[0] for h in (-1e-5, 1e-5))
        np.testing.assert_allclose(gradient @ direction, changes[0], rtol=1e-8)
        for change, low, high in zip(changes, before, after, strict=True):
            np.testing.assert_allclose(change, (high - low) / 2e-5, rtol=1e-6, atol=1e-8)

    return check
