"""A simulated MinKNOW inside the test, with a small genome and short strands."""

import csv
import threading
from concurrent.futures import ThreadPoolExecutor

from edged.simulate.flow_cell import EJECTED
from edged.simulate.live_run import LiveRun
from edged.simulate.minknow import SimulatedMinknow
from edged.simulate.molecules import Genome
from tests.support import need

STRAND_BASES = 2400
# A busy machine must not make a test's decisions late.
PATIENT = f"most_lag_seconds = 30\nlatest_seconds = 30\nreach_bases = {STRAND_BASES}\n"


def small_genome(channels):
    return Genome(channels, 0, genome_bases=100_000, strand_bases=STRAND_BASES, target_share=0.2)


class Sequencer:
    def __init__(self, folder, channels=16, signal_folder=None, **options):
        need("minknow_api"), need("mappy")
        self.folder, self.genome = folder, small_genome(channels)
        self.reference, self.bed_file = self.genome.write(folder)
        self._channels, self._signal_folder = channels, signal_folder
        self._player = ThreadPoolExecutor(1)
        self.minknow = SimulatedMinknow(self._start(), folder, **options)
        self.minknow.open()
        self.config = folder / "adaptive.toml"
        self.config.write_text(self.settings)

    @property
    def settings(self):
        return (
            f'[adaptive]\nreference = "{self.reference}"\nbed_file = "{self.bed_file}"\n'
            f'ca_certificate = "{self.minknow.certificate_path}"\ndevice = "cpu:1"\n'
            f"minknow_port = {self.minknow.port}\n{PATIENT}"
        )

    @property
    def ejected(self):
        """The reads of this run that the pores have really ejected."""
        return {name for name, (_, how) in self.live.ended_as.copy().items() if how == EJECTED}

    def is_on_target(self, read_id):
        start, end = map(int, self.live.ended_as[read_id][0][:-1].split("-"))
        return any(start < right and end > left for left, right in self.genome.targets)

    def end_run(self):
        self._stop.set()
        return self._playing.result()

    def next_run(self):
        self.end_run()
        self.minknow.live = self._start()

    def close(self):
        self.end_run()
        self.minknow.close()
        self._player.shutdown()

    def _start(self):
        self.live = live = LiveRun(self.genome, self._channels, 0, self._signal_folder)
        live.ended_as = {}
        self._stop = stop = threading.Event()
        self._playing = self._player.submit(live.play, 600, stop)
        return live


def decisions(output):
    tables = (path.read_text().splitlines() for path in output.glob("adaptive/*.tsv"))
    return [row for lines in tables for row in csv.DictReader(lines, delimiter="\t")]
