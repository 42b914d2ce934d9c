"""`python -m gauntlet` is the `gauntlet` command."""

from gauntlet._command import main

main()
