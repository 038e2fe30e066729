"""Reading models and logs from files, and saving what is learned."""

from typing import TYPE_CHECKING

from jaxmdp._lazy import lazily

if TYPE_CHECKING:
    from jaxmdp.io.logs import read_log
    from jaxmdp.io.pomdp import ModelFile, read_pomdp
    from jaxmdp.io.resuming import resumable
    from jaxmdp.io.saved import load, save
    from jaxmdp.io.solutions import write_alpha, write_pg
    from jaxmdp.io.writing import write_pomdp

__all__ = [
    "ModelFile",
    "load",
    "read_log",
    "read_pomdp",
    "resumable",
    "save",
    "write_alpha",
    "write_pg",
    "write_pomdp",
]
__getattr__ = lazily(__name__, "pomdp", "logs", "writing", "solutions", "saved", "resuming")
