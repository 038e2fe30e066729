"""Reading models and logs from files, and saving what is learned."""

from typing import TYPE_CHECKING

from jaxmdp._lazy import lazily

if TYPE_CHECKING:
    from jaxmdp.io.converters import from_mdptoolbox, from_quantecon, read_npz
    from jaxmdp.io.frames import to_frame, write_csv
    from jaxmdp.io.gym import from_gymnasium, to_gymnasium
    from jaxmdp.io.logs import read_log
    from jaxmdp.io.pomdp import ModelFile, read_pomdp
    from jaxmdp.io.resuming import resumable
    from jaxmdp.io.saved import load, read_header, save
    from jaxmdp.io.solutions import read_alpha, read_pg, write_alpha, write_pg
    from jaxmdp.io.writing import write_pomdp

__all__ = [
    "ModelFile",
    "from_gymnasium",
    "from_mdptoolbox",
    "from_quantecon",
    "load",
    "read_alpha",
    "read_header",
    "read_log",
    "read_npz",
    "read_pg",
    "read_pomdp",
    "resumable",
    "save",
    "to_frame",
    "to_gymnasium",
    "write_alpha",
    "write_csv",
    "write_pg",
    "write_pomdp",
]
__getattr__ = lazily(
    __name__,
    "pomdp",
    "logs",
    "writing",
    "converters",
    "gym",
    "solutions",
    "saved",
    "resuming",
    "frames",
)
