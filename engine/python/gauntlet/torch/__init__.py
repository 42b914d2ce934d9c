"""What goes with `torch.compile(module, backend="gauntlet", options={...})`.

The back end itself needs no import: PyTorch finds it by its name. Its options are those of
`gauntlet.load`.
"""

from gauntlet.torch._recording import Fallback, Recording, record
from gauntlet.torch._sparse import SparseMatrix

__all__ = ["Fallback", "Recording", "SparseMatrix", "record"]
