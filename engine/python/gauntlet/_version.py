# The wheel's build writes the release here.
__version__ = "@VERSION@"
