"""The release that `gauntlet --version` and the CMake config name."""

VERSION = "0.1.0"
