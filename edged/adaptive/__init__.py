"""Adaptive sampling: calls the start of each strand, and ejects those that are not wanted."""
