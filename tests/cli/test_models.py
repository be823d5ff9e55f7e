import hashlib
import json
import re
import shutil
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from edged.cli import models
from edged.core.errors import ModelError
from edged.core.locations import bundled
from edged.networks.catalogue import load_catalogue
from edged.networks.modification_catalogue import (
    DEMO_MODIFICATION_MODEL,
    official_modification_models,
)
from tests.networks.families import factorised_config, write_model
from tests.support import REAL_MODEL_NAME, edged

NAME = "dna_r10.4.1_e8.2_400bps_fast@v5.2.0"


@pytest.fixture(autouse=True)
def _own_store(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGED_MODELS", str(tmp_path / "store"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def mirror(demo_folder, tmp_path):
    """Serves the demo's weights under an official name."""
    shutil.copytree(demo_folder, tmp_path / NAME)
    shutil.make_archive(tmp_path / NAME, "zip", tmp_path, NAME)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def installed():
    rows = json.loads(edged("models", "list", "--json").stdout)
    return {row["name"]: row["chemistry"] for row in rows if row["state"] == "installed"}


def test_fetch_states_the_licence_shows_progress_and_installs(mirror, tmp_path):
    checksum = hashlib.sha256((tmp_path / f"{NAME}.zip").read_bytes()).hexdigest()
    official = (bundled("models") / "catalogue.toml").read_text()
    (tmp_path / "own.toml").write_text(
        official.replace(load_catalogue().official(NAME).sha256, checksum)
    )
    result = edged("models", "fetch", NAME, "--url", mirror, "--catalogue", tmp_path / "own.toml")
    assert "research purposes" in result.stderr
    assert "Downloading: 100%" in result.stderr
    assert installed() == {NAME: "R10.4.1 DNA at 5 kHz"}


def test_a_wrong_checksum_installs_nothing(mirror):
    assert "wrong SHA-256" in edged("models", "fetch", NAME, "--url", mirror, expect=1).stderr
    assert installed() == {}


def test_offline_the_error_says_what_to_bring():
    with socket.socket() as deaf:  # our own port, on which nothing listens
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        message = edged("models", "fetch", NAME, "--url", url, expect=1).stderr
    assert f"cdn.oxfordnanoportal.com/software/analysis/dorado/{NAME}.zip" in message
    assert f"edged models import {NAME}.zip" in message


def test_a_misspelt_name_gets_a_suggestion(mirror):
    result = edged("models", "fetch", NAME.replace("fast", "fats"), "--url", mirror, expect=2)
    assert f"Did you mean {NAME}?" in result.stderr


def test_an_imported_model_serves_its_tier_without_pytorch(data, real_model, tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise SystemExit('PyTorch was imported')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    reads = data / "fast5-versions" / "multi_fast5_v1.0.fast5"
    assert (
        "models fetch dna_r9.4.1_e8_fast@v3.4"
        in edged("basecaller", "fast", reads, expect=1).stderr
    )
    edged("models", "import", real_model)
    assert installed() == {REAL_MODEL_NAME: "R9.4.1 DNA"}
    assert edged("basecaller", "fast", reads, "--emit-fastq").stdout.count(b"\n") == 8


def test_modified_base_models_are_checked_imported_and_listed(mirror, tmp_path):
    name = "dna_r10.4.1_e8.2_400bps_hac@v5.2.0_6mA@v1"
    shutil.copytree(bundled("models") / DEMO_MODIFICATION_MODEL, tmp_path / name)
    archive = shutil.make_archive(tmp_path / name, "zip", tmp_path, name)
    with pytest.raises(ModelError, match=f"not {official_modification_models()[name]}"):
        models.fetch(name, mirror)
    models.import_model(Path(archive))
    assert installed() == {name: "R10.4.1 DNA at 5 kHz"}


def test_only_the_factorised_family_is_marked_experimental(data, tmp_path, capsys):
    name = "dna_r10.4.1_e8.2_400bps_hac@v6.0.0"
    write_model(tmp_path / name, factorised_config(data))
    models.import_model(tmp_path / name)
    models.list_models()
    installing, *lines = capsys.readouterr().out.splitlines()
    assert f"{name} (experimental)" in installing
    assert [line.split()[0] for line in lines if "experimental" in line] == [name]
    assert re.search(r"rna004_130bps_sup@v5\.3\.0 +can be fetched", "\n".join(lines))
