"""equivalent.toml names only mutants that the checkout's sources still have."""

from areas import KERNELS, OTHERS
from main import known_equivalent


def test_no_entry_is_stale() -> None:
    names = {mutant.name for area in (KERNELS, *OTHERS) for mutant in area.mutants()}
    stale = {name: why for name, why in known_equivalent().items() if name not in names}
    assert not stale, "their lines changed: remove each, or find its new name with --list"
