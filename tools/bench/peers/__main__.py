"""python -m peers MODULE.FUNCTION JOB_FILE, as measurer.py starts it."""

import importlib
import os
import sys
from pathlib import Path

# Libraries print to stdout, from the moment that they are imported.
requests = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

module, function = sys.argv[1].split(".")
peer = getattr(importlib.import_module(f"peers.{module}"), function)
importlib.import_module("peers.job").Job(Path(sys.argv[2]), requests).run(peer)
