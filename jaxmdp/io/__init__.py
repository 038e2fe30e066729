"""Reading models from files."""

from jaxmdp.io.pomdp import Labels, ModelFile, read_pomdp

__all__ = ["Labels", "ModelFile", "read_pomdp"]
