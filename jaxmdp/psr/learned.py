"""What a learner returns."""

from dataclasses import KW_ONLY, replace

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, matmul, pytree, take
from jaxmdp.psr.histories import StateHistories
from jaxmdp.psr.model import PSR
from jaxmdp.psr.trace import Trace


@pytree
class Spectrum:
    """The singular `values` of a whitened Hankel matrix; those under `cut` are taken for noise."""

    values: Array
    cut: Array


@pytree
class Learned:
    """A learner's result. From `learn`, every leaf has a leading axis of seeds.

    Attributes:
        psr: the model.
        interaction_steps: the steps of the system that were spent.
        converged: whether the rank stopped growing within `samples` and `max_rank`. If not,
            the system's rank may be higher.
        histories: the state histories, if the learner found them itself.
        spectrum: from the spectral learner.
        evidence: `[A, K, K]`, from a learner that reads a trace: for each action, the sum of
            v vᵀ over the prediction vectors v in which it was taken.
    """

    psr: PSR
    interaction_steps: Array
    converged: Array
    _: KW_ONLY
    histories: StateHistories | None = None
    spectrum: Spectrum | None = None
    evidence: Array | None = None

    @classmethod
    def from_trace(cls, psr: PSR, trace: Trace, converged: Array) -> "Learned":
        """The result for a `psr` of `trace`, with the part of the reward that binning lost."""
        before, event = psr.filter(trace)[:-1], jnp.maximum(trace.event, 0)
        action = jnp.where(trace.event < 0, -1, take(psr.alphabet.action, event))
        lost = (trace.reward - take(psr.alphabet.reward, event)).astype(before.dtype)

        def regress(one: Array) -> tuple[Array, Array]:
            own = jnp.where((action == one)[:, None], before, 0)
            evidence = matmul(own.T, before)
            ridge = jnp.eye(len(evidence), dtype=evidence.dtype)
            return evidence, jnp.linalg.solve(evidence + ridge, matmul(lost, own))

        evidence, extra = jax.lax.map(regress, jnp.arange(psr.num_actions, dtype=jnp.int32))
        psr = replace(psr, reward=psr.reward + extra)
        return cls(psr, trace.length, converged, evidence=evidence)

    @property
    def rank(self) -> Array:
        return self.psr.rank

    def seed(self, index: int) -> "Learned":
        """One seed's result."""
        return jax.tree.map(lambda leaf: leaf[index], self)

    def trimmed(self) -> "Learned":
        """The concrete result of a trace's learner, less the room that no seed's rank needs."""
        psr, k = self.psr, slice(int(self.rank.max()))
        rows = {
            name: getattr(psr, name)[..., k]
            for name in ("initial", "predictor", "reward", "recovery")
        }
        tests = None if psr.core_tests is None else psr.core_tests[..., k, :]
        psr = replace(psr, core_tests=tests, operator=psr.operator[..., k, k], **rows)
        return replace(self, psr=psr, evidence=self.evidence[..., k, k])  # type: ignore[index]
