import re
import shutil

import numpy as np
import pytest

from edged.core.errors import ModelError, UsageError
from edged.core.locations import bundled
from edged.networks.catalogue import load_catalogue
from edged.networks.modification_catalogue import (
    DEMO_MODIFICATION_MODEL,
    modification_of,
    official_modification_models,
)
from edged.networks.modification_choice import choose_modification_models
from edged.networks.modification_config import parse_modification_config
from edged.networks.store import ModelStore

HAC = "dna_r10.4.1_e8.2_400bps_hac@v5.2.0"
DEMO = bundled("models") / DEMO_MODIFICATION_MODEL


def copied(folder, old="", new=""):
    config = shutil.copytree(DEMO, folder) / "config.toml"
    config.write_text(config.read_text().replace(old, new))
    return folder


@pytest.fixture
def own_store(tmp_path):
    return ModelStore(tmp_path / "store")


@pytest.fixture
def choose(own_store, demo_folder, tmp_path):
    model = own_store.add(shutil.copytree(demo_folder, tmp_path / HAC))
    return lambda *names: [m.name for m in choose_modification_models(names, model, own_store)]


def test_a_name_finds_the_newest_model_of_its_basecaller(choose, own_store, tmp_path, caplog):
    for name in ("5mCG_5hmCG@v2", "5mCG_5hmCG@v10", "5mCG@v11"):
        own_store.install_any(copied(tmp_path / f"{HAC}_{name}"))
    own_store.install_any(copied(tmp_path / f"{HAC}_6mA@v1", '"CG"', '"A"'))
    assert choose("5mcg_5hmcg", "6mA", "6mA") == [f"{HAC}_6mA@v1", f"{HAC}_5mCG_5hmCG@v10"]
    assert choose("5mCG_5hmCG@v2") == choose(f"{HAC}_5mCG_5hmCG@v2") == [f"{HAC}_5mCG_5hmCG@v2"]
    assert own_store.installed() == []
    assert not caplog.text
    with pytest.raises(UsageError, match="both judge the base C"):
        choose("5mCG", "5mCG_5hmCG")


def test_a_path_is_used_with_a_warning_if_it_is_anothers(choose, own_store, tmp_path, caplog):
    archive = shutil.make_archive(tmp_path / "any", "zip", DEMO.parent, DEMO.name)
    assert choose(archive) == [DEMO_MODIFICATION_MODEL]
    assert "may be wrong" in caplog.text
    assert own_store.installed_modifications() == []


def test_what_is_missing_or_unfit_is_explained(choose, demo_folder, tmp_path):
    with pytest.raises(ModelError, match=f"edged models fetch {HAC}_6mA@v1"):
        choose("6mA")
    with pytest.raises(ModelError, match="Choose from 4mC_5mC, 5mCG_5hmCG, 5mC_5hmC, 6mA"):
        choose("5mCG")
    with pytest.raises(ModelError, match="does not describe a modified-base model"):
        choose(str(demo_folder))
    with pytest.raises(UsageError, match="is for RNA"):
        choose(str(copied(tmp_path / "rna", "[modbases]", "[modbases]\nreverse_signal = true")))
    (copied(tmp_path / "partial") / "refine_kmer_levels.tensor").unlink()
    with pytest.raises(ModelError, match=r"lacks refine_kmer_levels\.tensor"):
        choose(str(tmp_path / "partial"))


def test_a_damaged_model_is_reported_and_importing_mends_it(own_store):
    model = own_store.install_any(DEMO)
    (own_store.root / "content" / model.digest / "fc.bias.tensor").write_bytes(b"")
    with pytest.raises(ModelError, match=r"Import .* again"):
        own_store.kmer_levels(model)
    assert own_store.kmer_levels(own_store.install_any(DEMO)).shape == (1024,)


def test_every_official_model_has_a_basecaller_and_a_checksum():
    basecallers = [model.name for each in load_catalogue().chemistries for model in each.models]
    for name, checksum in official_modification_models().items():
        assert sum(modification_of(name, each) is not None for each in basecallers) == 1
        assert re.fullmatch("[0-9a-f]{64}", checksum)


def test_a_spoilt_config_is_parsed_or_refused_by_name(data):
    random, refused = np.random.default_rng(0), 0
    values = ["0", "-1", "7", "99999999", "1.5", '"x"', '"m;"', "[]", "[1]", "true", "{}", ""]
    for path in sorted((data / "model-configs").glob("*@*@*/config.toml")):
        lines = path.read_text().splitlines()
        saved_on_windows = "\r\n".join(lines).encode("utf-8-sig")
        clean = parse_modification_config(path.read_bytes(), "name", "origin")
        assert parse_modification_config(saved_on_windows, "name", "origin") == clean
        for index in random.integers(len(lines), size=60):
            spoilt = [*lines]
            spoilt[index] = re.sub("=.*", f"= {random.choice(values)}", lines[index])
            try:
                config = parse_modification_config("\n".join(spoilt).encode(), "name", "origin")
            except ModelError as error:
                refused += str(error).startswith("origin ")
            else:
                assert all(min(shape) > 0 for shape in config.architecture.tensor_shapes().values())
                assert all(code.isalnum() for code in config.codes)
    assert refused > 100
