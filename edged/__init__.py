"""Live nanopore basecalling for the field."""

__version__ = "0.1.0"
