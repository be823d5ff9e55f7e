"""The real readfish, with our caller, against the simulated MinKNOW."""

import os
import subprocess
import sys
from contextlib import closing

import pytest

from tests.adaptive.sequencer import STRAND_BASES, Sequencer
from tests.installs import installed_apart
from tests.support import ROOT
from tools.rig import wait_for

# Its own list would add Oxford Nanopore's basecall client, which is what we stand in for.
COMPANIONS = ("cattrs", "rtoml", "readfish-summarise", "mappy-rs", "alive-progress")
COMPANIONS += ("about-time==4.2.1", "graphemeu==0.7.2", "click", "exceptiongroup")


@pytest.fixture
def readfish(tmp_path):
    paths = [installed_apart("readfish==2024.3.0", *COMPANIONS), ROOT]
    with closing(Sequencer(tmp_path, 126)) as sequencer:  # it knows only real flow cells' sizes
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(str, paths)),
            "MINKNOW_TRUSTED_CA": str(sequencer.minknow.certificate_path),
        }

        def start(caller_settings, *arguments):
            targets = [
                f"simulated_genome,{start - STRAND_BASES},{end + STRAND_BASES},{strand}"
                for start, end in sequencer.genome.targets
                for strand in "+-"
            ]
            (tmp_path / "readfish.toml").write_text(f"""
                [caller_settings."edged.adaptive.readfish"]
                {caller_settings}
                [mapper_settings.mappy]
                fn_idx_in = "{sequencer.reference}"
                [[regions]]
                name = "all"
                min_chunks = 0
                max_chunks = 4
                targets = {targets}
                single_on = "stop_receiving"
                multi_on = "stop_receiving"
                single_off = "unblock"
                multi_off = "unblock"
                no_seq = "proceed"
                no_map = "proceed"
                above_max_chunks = "stop_receiving"
            """)
            with (tmp_path / "readfish.log").open("w") as log:
                command = [sys.executable, "-m", "readfish", *map(str, arguments)]
                return subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=log)

        yield sequencer, start, tmp_path / "readfish.log"


def test_readfish_ejects_by_our_calls(readfish, tmp_path):
    sequencer, start, log = readfish
    process = start(
        'device = "cpu:1"\ndebug_log = "calls.fastq"',
        *("targets", "--toml", "readfish.toml", "--device", "MS00000", "--experiment-name", "x"),
        *("--port", sequencer.minknow.port, "--max-unblock-read-length-seconds", 30),
    )
    try:
        wait_for(lambda: len(sequencer.ejected) >= 20 or process.poll() is not None)
        sequencer.end_run()
        process.wait(60)
    finally:
        process.kill()
    assert len(sequencer.ejected) >= 20, log.read_text()
    assert not any(map(sequencer.is_on_target, sequencer.ejected))
    assert "edged calls the strands, with simulated_demo_fast" in log.read_text()
    assert (tmp_path / "calls.fastq").read_text().startswith("@")


def test_readfish_validates_our_settings(readfish):
    sequencer, start, log = readfish
    sequencer.end_run()
    assert start('config = "dna_r10"', "validate", "readfish.toml").wait(60) == 1
    assert "edged's caller has no setting config" in log.read_text()
