"""The stages in order, from files to calls."""
