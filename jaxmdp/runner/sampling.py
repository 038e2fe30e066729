"""Fast draws from rows of probabilities."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, apart, bisect, pytree

_WHOLE = np.uint32(2**31)


def stream_of(key: Array) -> tuple[Array, Array]:
    """A stream of keys: two words, from which `words_at` derives the key of any step."""
    first, second = jax.random.bits(key, (2,), jnp.uint32)
    return first, second


def words_at(stream: tuple[Array, Array], position: Array) -> tuple[Array, Array]:
    """The data of `jax.random.fold_in(stream, position)`, elementwise.

    This is Threefry-2x32 written out. JAX's own runs on a CPU as a loop through memory,
    which costs more than all the rest of a step.
    """
    schedule = (*stream, stream[0] ^ stream[1] ^ np.uint32(0x1BD11BDA))
    left, right = stream[0], stream[1] + position.astype(jnp.uint32)
    for group in range(1, 6):
        for shift in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            left = left + right
            right = (right << shift | right >> (32 - shift)) ^ left
        left, right = left + schedule[group % 3], right + schedule[(group + 1) % 3] + group
    return left, right


def key_of(words: tuple[Array, Array]) -> Array:
    # Held as one value, or XLA would compute the whole hash anew for each word.
    pair = apart(jax.lax.complex(*(word.view(jnp.float32) for word in words)))
    data = jnp.concatenate([part.view(jnp.uint32)[None] for part in (pair.real, pair.imag)])
    return jax.random.wrap_key_data(data, impl="threefry2x32")


def uniform_of(word: Array) -> Array:
    """A float32 in (0, 1) from a uniform uint32."""
    return ((word >> 9).astype(jnp.float32) + 0.5) / 2**23


def gamma(stream: tuple[Array, Array], shape: Array) -> Array:
    """float32 gamma variables, by Marsaglia and Tsang's method. JAX's own are slow on a CPU."""
    position = jnp.arange(shape.size, dtype=jnp.int32).reshape(shape.shape)
    centre = shape + (shape < 1) - 1 / 3

    def attempt(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        drawn, number = carry
        first, second = map(uniform_of, words_at(stream, position + number * shape.size))
        normal = jnp.sqrt(jnp.float32(2)) * jax.lax.erf_inv(2 * first - 1)
        shift = normal * jax.lax.rsqrt(9 * centre)
        excess = shift * (3 + shift * (3 + shift))
        accepted = jnp.log(second) < normal**2 / 2 + centre * (3 * jnp.log1p(shift) - excess)
        return jnp.where((drawn == 0) & accepted, centre * (1 + excess), drawn), number + 1

    start = jnp.zeros_like(centre), jnp.int32(1)
    drawn, _ = jax.lax.while_loop(
        lambda carry: (carry[0] == 0).any() & (carry[1] < 64), attempt, start
    )
    smaller = uniform_of(words_at(stream, position)[0]) ** (1 / shape)
    return jnp.maximum(drawn * jnp.where(shape < 1, smaller, 1), np.finfo(np.float32).tiny)


def random_words(key: Array) -> tuple[Array, Array]:
    """Two independent uniform uint32 from `key`, at a fraction of the cost of `jax.random.bits`.

    A derived key is already a hash. A one-to-one scramble keeps it uniform, and also spreads
    out keys made straight from small integers.
    """
    data = jax.random.key_data(key)
    return _scramble(data[1]), _scramble(data[0] ^ data[1] * np.uint32(0x27D4EB2F))


def _scramble(word: Array) -> Array:
    word = (word + np.uint32(0x9E3779B9)) * np.uint32(0x85EBCA6B)
    return (word ^ (word >> 15)) * np.uint32(0xC2B2AE35)


@pytree
class Sampler:
    """Rows of probabilities as cumulative integer weights `[rows, K]` out of 2³¹.

    Unlike a float32 running sum, these keep a small probability wherever it stands in its
    row, and never give a zero one a chance.
    """

    cumulative: Array

    @classmethod
    def of(cls, probability: Array) -> "Sampler":
        """A sampler over the last axis of `probability`, with the other axes flattened."""
        rows = probability.reshape(-1, probability.shape[-1])
        weight = jnp.round(rows * float(_WHOLE)).astype(jnp.uint32)
        likeliest = jnp.arange(rows.shape[1]) == jnp.argmax(rows, -1, keepdims=True)
        rounding = _WHOLE - weight.sum(-1, keepdims=True, dtype=jnp.uint32)
        return cls(jnp.cumsum(weight + jnp.where(likeliest, rounding, 0), -1, dtype=jnp.uint32))

    def draw(self, row: Array, word: Array) -> Array:
        """The column that a uniform uint32 `word` picks in `row`."""
        width = self.cumulative.shape[1]
        return bisect(self.cumulative.reshape(-1), row * width, width - 1, word >> 1)
