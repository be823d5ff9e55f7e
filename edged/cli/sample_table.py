"""The figures for each sample at the end of `basecaller`. Workers count; the client adds up."""

from base64 import b64decode, b64encode
from collections.abc import Mapping

from edged.report.samples import SampleCounts, SampleTally, add_into, table


class SampleTable(SampleTally):
    """A tally that can be sent, and kept for resuming, without its reference."""

    def lines(self) -> list[str]:
        return table(self)

    def stored(self) -> dict[str, str]:
        return {name: b64encode(each.stored()).decode() for name, each in self.samples.items()}

    def add_stored(self, stored: Mapping[str, str]) -> None:
        for name, text in stored.items():
            add_into(self.samples[name], SampleCounts.load(b64decode(text)))
