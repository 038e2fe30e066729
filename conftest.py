"""Tests run on two CPU devices, so that sharding is always exercised."""

from pathlib import Path

import jax
import pytest

jax.config.update("jax_num_cpu_devices", 2)


@pytest.fixture(autouse=True)
def _room_for_programs():
    """Each compiled kernel maps memory, and XLA crashes at Linux's limit of 65,530 maps."""
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 35_000:
        jax.clear_caches()
