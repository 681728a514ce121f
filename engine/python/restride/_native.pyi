# The signatures are those of `../src/`. Only the public functions call these, through a backend.
from typing import Any

def __getattr__(name: str) -> Any: ...
