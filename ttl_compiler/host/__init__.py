"""Private. Builds the C++ of a compiled folder against a host model of its kernel API, and runs it."""

from pathlib import Path

MODELS = Path(__file__).with_name("models")
