"""A run's statistics as a page and as JSON."""
