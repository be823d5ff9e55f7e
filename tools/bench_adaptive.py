"""Adaptive sampling on recorded signal, and beside a daemon that has files to call.

python -m tools.bench_adaptive decisions MODEL READS.pod5 WHOLE_CALLS.fastq REFERENCE.fasta
python -m tools.bench_adaptive unmapped MODEL READS.pod5 TRUE_READS.fasta
python -m tools.bench_adaptive priority MODEL READS.pod5
"""

import argparse
import csv
import json
import statistics
import subprocess
import tempfile
import threading
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import mappy

from edged.adaptive import rules
from edged.adaptive.calling import open_caller
from edged.analysis.alignment import Aligner
from edged.core.types import Call
from edged.networks.store import ModelStore
from edged.simulate.flow_cell import CHUNK_SECONDS, EJECTED
from edged.simulate.live_run import LiveRun
from edged.simulate.minknow import SimulatedMinknow
from edged.simulate.molecules import Genome, Recording
from edged.simulate.pod5_writer import write_pod5
from edged.simulate.scenario import recorded_reads
from tools.rig import EDGED, Rig


def sample(live: LiveRun, seconds: float, folder: Path, *flags: object) -> tuple[Any, Any]:
    """The real command against the run. Returns the truth's figures, and the command's own."""

    def play() -> dict[str, Any]:
        live.has_listener.wait(120)
        return live.play(seconds, threading.Event())

    with closing(SimulatedMinknow(live, folder)) as minknow, ThreadPoolExecutor(1) as pool:
        minknow.open()
        playing = pool.submit(play)
        own = ("--minknow-port", minknow.port, "--ca-certificate", minknow.certificate_path)
        common = ("adaptive", "--eject", "--json", "-x", "cpu", "-o", folder)
        printed = subprocess.check_output([*EDGED, *map(str, (*common, *own, *flags))])
        return playing.result(), json.loads(printed)


def decisions(options: argparse.Namespace, folder: Path) -> None:
    """The target is the reference's first half, and another caller's whole reads are the truth."""
    aligner, reads = Aligner(options.reference), recorded_reads((options.reads,))
    left_bases, ends = sum(aligner.contigs.values()) // 2, {}
    for contig, bases in aligner.contigs.items():
        if left_bases > 0:
            ends[contig] = min(bases, left_bases)
        left_bases -= bases
    (folder / "half.bed").write_text("".join(f"{name}\t0\t{end}\n" for name, end in ends.items()))
    truths = {
        name: "on target" if hits[0].start < ends.get(hits[0].contig, 0) else "off target"
        for name, sequence, _ in mappy.fastx_read(str(options.calls))
        if (hits := aligner.align(sequence))
    }
    channels = options.channels or len(reads)
    live = LiveRun(Recording(reads), channels)
    ended_as: dict[str, tuple[str, str]] = {}
    live.ended_as = ended_as
    flags = ("--model", options.model, "--reference", options.reference, "--state", folder)
    more = ("--bed-file", folder / "half.bed", "--reach-bases", options.reach_bases)
    truth, own = sample(live, options.seconds, folder, *flags, *more, "--control-percent", 0)

    with next(folder.glob("adaptive/*.tsv")).open() as table:
        rows = {row["read_id"]: row for row in csv.DictReader(table, delimiter="\t")}
    first_plays: dict[str, tuple[str, ...]] = {}
    for read_id, (name, reason) in ended_as.items():
        row = rows.get(read_id, {"decision": "keep", "reason": "shorter than a chunk"})
        fate = "ejected in time" if reason == EJECTED else "sequenced"
        outcome = (truths.get(name, "maps nowhere"), row["decision"], row["reason"], fate)
        first_plays.setdefault(name, outcome)
    print(f"{len(first_plays)} of {len(reads)} reads, the first time that each was played:")
    for words, count in sorted(Counter(first_plays.values()).items()):
        print(f"{count:5}  {', '.join(words)}")
    rate = 512 * own["called_samples"] / channels / truth["seconds"]
    print(f"All {own['strands']} strands: {own['reasons']}")
    print(f"95% decided within {own['decision_seconds']['p95']} s of their latest chunk")
    print(f"512 channels would need {rate / 1e6:.2f} M samples/s")


def unmapped(options: argparse.Namespace, folder: Path) -> None:
    """How often a piece would be taken to be foreign to its own read's true sequence."""
    store, reads = ModelStore(folder), recorded_reads((options.reads,))
    indexes = {
        name: mappy.Aligner(seq=sequence, preset="map-ont")
        for name, sequence, _ in mappy.fastx_read(str(options.truth))
    }
    reads = [read for read in reads if read.read_id in indexes]
    chunk_samples = round(CHUNK_SECONDS * reads[0].run.sample_rate_hertz)
    with closing(open_caller(store.add(options.model), store, "cpu")) as caller:
        for samples in (chunk_samples, 2 * chunk_samples, 3 * chunk_samples):
            pieces = [
                replace(read, signal=read.signal[start : start + samples])
                for read in reads
                for start in range(0, len(read.signal) - samples, samples)
            ]
            calls = [call for call in caller.call(pieces) if isinstance(call, Call)]
            lost = [
                call for call in calls if not any(indexes[call.read.read_id].map(call.sequence))
            ]
            print(
                f"{samples} samples: {len(lost)} of {len(calls)} pieces do not map, nor do "
                f"{sum(map(rules.is_clear, lost))} of the {sum(map(rules.is_clear, calls))} clear"
            )


def priority(options: argparse.Namespace, folder: Path) -> None:
    """Inside a daemon with a backlog. For the comparison, the claim's file cannot be opened."""
    channels, reads = options.channels or 512, recorded_reads((options.reads,))
    genome, watch = Genome(channels), folder / "signal"
    reference, regions = genome.write(folder)
    watch.mkdir()
    for number in range(1 + int(2e6 * options.seconds / sum(len(r.signal) for r in reads))):
        copies = (replace(read, read_id=str(uuid.uuid4())) for read in reads)
        write_pod5(watch / f"{number}.pod5", copies)
    found: dict[str, list[tuple[float, ...]]] = {"first": [], "as equals": []}
    for number, name in enumerate(3 * list(found)):
        live = LiveRun(genome, channels)
        with closing(SimulatedMinknow(live, folder)) as minknow:
            minknow.open()
            settings = f'''[adaptive]
                reference = "{reference}"
                bed_file = "{regions}"
                ca_certificate = "{minknow.certificate_path}"
                minknow_port = {minknow.port}
                switch = "eject"'''
            with closing(Rig(folder / str(number), options.model.absolute(), settings)) as rig:
                if name != "first":
                    (rig.state / "adaptive-cpu.lock").mkdir(parents=True)
                rig.start("--device", "cpu", "--watch", watch)
                live.has_listener.wait(120)
                before = rig.wait(lambda status: status["reads"])
                truth, after = live.play(options.seconds, threading.Event()), rig.get()
        assert after["backlog_samples"], "the files ran out"
        samples = after["devices"][0]["samples"] - before["devices"][0]["samples"]
        seconds = truth["decision_seconds_median"], truth["decision_seconds_p95"]
        found[name].append((*seconds, round(samples / options.seconds / 1e3)))
    for name, rounds in found.items():
        median, p95, speed = map(statistics.median, zip(*rounds, strict=True))
        print(f"{name}: median {median} s, 95% {p95} s; files {speed} k samples/s; {rounds}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for command, names in (
        (decisions, ("calls", "reference")),
        (unmapped, ("truth",)),
        (priority, ()),
    ):
        own = commands.add_parser(command.__name__, help=command.__doc__)
        own.set_defaults(command=command)
        for name in ("model", "reads", *names):
            own.add_argument(name, type=Path)
        own.add_argument("--seconds", type=float, default=30)
        own.add_argument("--channels", type=int)
        own.add_argument("--reach-bases", type=int, default=10_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options.command(options, Path(folder))


if __name__ == "__main__":
    main()
