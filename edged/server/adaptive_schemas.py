"""What the API gives about adaptive sampling."""

from edged.adaptive.messages import State
from edged.core.settings import Mode
from edged.server.schema_bases import Answer


class AdaptiveStatus(Answer):
    state: State
    message: str
    ejecting: bool
    mode: Mode
    targets: str
    """The name of the BED file, or else of the reference."""
    lag_seconds: float | None
    """From a chunk's being sequenced to its decision, for 95% of those of the last 20 s."""
    for_every_run: bool
    """The settings switch ejection on. Otherwise it lasts for one run."""
    strands: int | None
    unwanted_strands: int | None
    ejections: int | None
    enrichment: float | None
    simulated: bool | None


class ChannelGroup(Answer):
    channels: int
    wanted_strands: int
    wanted_bases: int
    """Estimated from each strand's start and duration."""
    bases_a_channel: float | None


class Histogram(Answer):
    bin: float
    counts: list[int]
    median: float | None
    p95: float | None


class TargetDepth(Answer):
    name: str
    depth: float
    dropped: bool


class AdaptiveFigures(Answer):
    run_id: str
    simulated: bool
    mode: Mode
    reference: str
    regions: str | None
    model: str
    dry_run: bool
    """Ejection was never on in this run."""
    strands: int
    unwanted_strands: int
    """On the sampled channels, ejected or not."""
    ejections: int
    outcomes: dict[str, int]
    """MinKNOW's answers to the ejections."""
    reasons: dict[str, int]
    called_samples: int
    enrichment: float | None
    """Wanted bases a sampled channel, over those a control channel."""
    enrichment_margin: float | None
    """The share by which chance alone may put that off: two standard errors."""
    sampled: ChannelGroup
    control: ChannelGroup
    decision_seconds: Histogram
    ejected_bases: Histogram
    goal_depth: float | None
    target_count: int
    dropped_targets: int
    targets: list[TargetDepth]
    """Up to 200, with those that lack most first."""


class Adaptive(Answer):
    status: AdaptiveStatus | None
    """Null unless the settings name targets."""
    figures: AdaptiveFigures | None
    """Of the latest run that was sampled since edged started."""
