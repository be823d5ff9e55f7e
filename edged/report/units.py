"""Numbers as people read them."""

_PREFIXES = ("", "k", "M", "G", "T")


def scaled(value: float, unit: str = "") -> str:
    """To three digits: 1234567, "b" -> 1.23 Mb."""
    value, step = float(f"{value:.3g}"), 0
    while value >= 1000 and step < len(_PREFIXES) - 1:
        value, step = value / 1000, step + 1
    return f"{value:.3g} {_PREFIXES[step]}{unit}".strip()


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return " ".join([f"{hours} h"] * bool(hours) + [f"{minutes} min"] * bool(minutes))
