"""Reading models and logs from files, and saving agents."""

from jaxmdp.io.logs import read_log
from jaxmdp.io.pomdp import ModelFile, read_pomdp
from jaxmdp.io.saved import load, save

__all__ = ["ModelFile", "load", "read_log", "read_pomdp", "save"]
