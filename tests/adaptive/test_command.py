"""`edged adaptive`, with the real minknow-api against the simulated MinKNOW."""

import json
import os
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from edged.adaptive.minknow import ConnectionLostError, Minknow, NoRunError, RestingError
from edged.basecall.providers import CPU, CUDA
from edged.basecall.right_of_way import RightOfWay
from edged.core.errors import UsageError
from edged.core.settings import Adaptive, load_settings
from edged.live import checks
from tests.adaptive.sequencer import PATIENT, Sequencer, decisions
from tests.support import edged, need, read_all
from tools.rig import EDGED, wait_for


@pytest.fixture
def start(sequencer):
    started = []

    def start(*flags):
        folders = ("--config", sequencer.config, "-o", sequencer.folder, "--json")
        command = [*EDGED, "adaptive", *map(str, (*folders, *flags))]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(command, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_it_enriches_reconnects_and_ends_with_the_run(sequencer, start):
    process = start("--eject", "--control-percent", 25)
    wait_for(lambda: len(sequencer.ejected) >= 5)
    sequencer.minknow.close()
    assert any("every strand is sequenced" in line for line in process.stderr)
    sequencer.minknow.open()
    before = len(sequencer.ejected)
    wait_for(lambda: len(sequencer.ejected) >= before + 10)
    sequencer.end_run()
    figures = json.loads(process.communicate(timeout=60)[0])

    rows = decisions(sequencer.folder)
    assert (process.returncode, figures["simulated"], figures["strands"]) == (0, True, len(rows))
    assert len({row["read_id"] for row in rows}) == len(rows)
    asked = {row["read_id"] for row in rows if row["decision"] == "eject"}
    assert sequencer.ejected <= asked
    assert not any(map(sequencer.is_on_target, asked))
    for row in rows:
        assert (row["group"] == "control") == (int(row["channel"]) % 4 == 0)
        assert (row["group"], row["decision"]) != ("control", "eject")


def test_without_the_flag_nothing_is_ejected_whatever_the_file_says(sequencer, start):
    sequencer.config.write_text(sequencer.settings + 'switch = "eject"')
    process = start("--mode", "Deplete")
    wait_for(lambda: sum(row["verdict"] == "unwanted" for row in decisions(sequencer.folder)) > 1)
    process.terminate()
    printed, logged = process.communicate(timeout=60)
    sequencer.end_run()
    assert (process.returncode, json.loads(printed)["dry_run"]) == (0, True)
    assert "This is a dry run" in logged
    assert not sequencer.ejected
    rows = decisions(sequencer.folder)
    assert all(sequencer.is_on_target(r["read_id"]) for r in rows if r["verdict"] == "unwanted")


def test_a_rehearsal_prints_the_truth_and_leaves_its_signal(tmp_path):
    need("minknow_api")
    (tmp_path / "c.toml").write_text(f"[adaptive]\nposition = 'REAL'\n{PATIENT}")
    flags = ("--seconds", 8, "--channels", 32, "--reach-bases", 10_000, "-o", tmp_path / "kept")
    result = edged("adaptive", "--simulate", "--json", "--config", tmp_path / "c.toml", *flags)
    truth = json.loads(result.stdout)
    reads = read_all(next(tmp_path.rglob("*.pod5")))
    ejected = {r.read_id for r in reads if r.end_reason == "data_service_unblock_mux_change"}
    assert (truth["simulated"], truth["channels"], truth["target_reads_ejected"]) == (True, 32, 0)
    assert (truth["reads"], truth["ejected_reads"]) == (len(reads), len(ejected))
    assert truth["enrichment"] == pytest.approx(
        truth["target_bases"] / truth["target_bases_without_ejections"], abs=0.001
    )
    assert truth["decision_seconds_p95"] > 0
    assert set() < ejected <= {row["read_id"] for row in decisions(tmp_path / "kept")}


def test_faults_are_named_before_anything_is_ejected(sequencer, tmp_path):
    def refusal(*flags, expect=2):
        common = ("--config", sequencer.config, "-o", tmp_path, "--eject")
        (line,) = edged("adaptive", *common, *flags, expect=expect).stderr.splitlines()
        return line

    (tmp_path / "wrong.bed").write_text("chr9\t1\t500\n")
    assert "wrong.bed, line 1: the reference has no sequence 'chr9'" in refusal(
        "--bed-file", tmp_path / "wrong.bed"
    )
    need("trustme").CA().cert_pem.write_to_path(tmp_path / "other.crt")
    assert "other.crt does not vouch" in refusal("--ca-certificate", tmp_path / "other.crt")
    sequencer.minknow.close()
    assert f"No MinKNOW answers at 127.0.0.1:{sequencer.minknow.port}" in refusal(expect=1)
    assert not sequencer.live.has_listener.is_set()


def connect(sequencer, **changes):
    own = {"minknow_port": sequencer.minknow.port}
    own["ca_certificate"] = sequencer.minknow.certificate_path
    with Minknow(Adaptive(**own | changes)).position() as position:
        return position


def test_a_position_is_taken_only_while_it_surely_sequences(sequencer, tmp_path, monkeypatch):
    monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{sequencer.minknow.port}")
    position = connect(sequencer)
    assert (position.run.run_id, position.run.simulated) == (sequencer.live.run.run_id, True)
    assert position.calibrations[3] == pytest.approx((0, 0.18))

    sequencer.minknow.positions.append("MN12345")
    with pytest.raises(UsageError, match="several positions: MS00000, MN12345"):
        connect(sequencer)
    with pytest.raises(UsageError, match="no position 'X1', only MS00000, MN12345"):
        connect(sequencer, position="X1")
    assert connect(sequencer, position="ms00000").run.position == "MS00000"
    sequencer.minknow.positions.pop()

    sequencer.live.is_scanning = True
    with pytest.raises(RestingError, match="scanning its pores"):
        connect(sequencer)
    sequencer.end_run()
    with pytest.raises(NoRunError):
        connect(sequencer)
    sequencer.minknow.version = (5, 9, 1)
    with pytest.raises(UsageError, match=r"is version 5\.9\.1"):
        connect(sequencer)


def test_the_doctor_tries_the_targets_and_minknow(sequencer):
    def found():
        settings = load_settings(sequencer.config, {"watch": ["w"], "output": "o"})
        finding = checks._adaptive(settings)
        return f"{finding.result}: {finding.detail} {finding.fix}"

    assert found().startswith("ok: 5 targets")
    assert not sequencer.live.has_listener.is_set()
    sequencer.minknow.close()
    assert re.match("warning: .* No MinKNOW answers", found())
    sequencer.bed_file.write_text("simulated_genome\t5\t999999\n")
    assert re.match("failure: .* is beyond the 100000 bases", found())


def test_certificates(tmp_path):
    with closing(Sequencer(tmp_path, 1, needs_client_certificate=True)) as sequencer:
        with pytest.raises(ConnectionLostError):
            connect(sequencer)
        own, other = (sequencer.minknow.authority.issue_cert(name) for name in ("a", "b"))
        files = {"client_certificate": tmp_path / "own.crt", "client_key": tmp_path / "own.key"}
        own.cert_chain_pems[0].write_to_path(files["client_certificate"])
        other.private_key_pem.write_to_path(files["client_key"])
        with pytest.raises(UsageError, match=r"own\.key are not a certificate and its key"):
            connect(sequencer, **files)
        own.private_key_pem.write_to_path(files["client_key"])
        for path in (sequencer.minknow.certificate_path, *files.values()):  # as Notepad saves them
            path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
        assert connect(sequencer, **files).channels == 1
        with pytest.raises(UsageError, match=r"\.fasta is not a certificate"):
            connect(sequencer, ca_certificate=sequencer.reference)
        with pytest.raises(UsageError, match=r"absent\.crt cannot be read"):
            connect(sequencer, ca_certificate=tmp_path / "absent.crt")


def test_a_port_that_never_answers_is_given_up(sequencer, monkeypatch):
    monkeypatch.setattr("edged.adaptive.minknow._PATIENCE_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        with pytest.raises(ConnectionLostError, match="no answer in time"):
            connect(sequencer, minknow_port=port)


def test_settings(tmp_path):
    def load(text):
        (tmp_path / "s.toml").write_text(f"[Adaptive]\n{text}")
        return load_settings(tmp_path / "s.toml", {"watch": ["w"], "output": "o"}).adaptive

    found = load('Reference = "a.fa"\nswitch = "Dry-Run"\nca-certificate = "ca.crt"')
    assert (found.reference, found.switch) == (tmp_path / "a.fa", "dry_run")
    assert found.ca_certificate == tmp_path / "ca.crt"
    for text, advice in {
        'switch = "eject"': "adaptive.reference: give the FASTA",
        'refrence = "a.fa"': "Did you mean adaptive.reference?",
        'mode = "deplete"\ngoal_depth = 5': "only targets that are enriched",
        'client_key = "k"': "give both, or neither",
    }.items():
        with pytest.raises(UsageError) as refusal:
            load(text)
        assert advice in refusal.value.details[0]


def test_a_claim_holds_back_its_own_kind_of_device_until_its_process_ends(tmp_path):
    program = (
        "import pathlib, sys; from edged.basecall.right_of_way import CPU, RightOfWay\n"
        "with RightOfWay(pathlib.Path(sys.argv[1]), CPU).claimed(): print(flush=True); input()"
    )
    own, pipes = RightOfWay(tmp_path, CPU), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    assert not own.is_claimed
    with subprocess.Popen([sys.executable, "-c", program, tmp_path], **pipes) as claimant:
        claimant.stdout.readline()
        assert (own.is_claimed, RightOfWay(tmp_path, CUDA).is_claimed) == (True, False)
        with ThreadPoolExecutor(1) as lane:
            lane.submit(own.give_way).result()  # though the claimant never lets go
            assert lane.submit(os.nice, 0).result() >= 15
        with own.claimed():  # two claimants do not wait for each other
            claimant.kill()
    assert not own.is_claimed
