"""Portable memory for AI agents. `__init__.pyi` has each call, and `reports` what they return."""

from . import reports as reports
from ._native import *  # noqa: F403
from ._native import VERSION as __version__  # noqa: F401
from .reports import HotmemError as HotmemError
