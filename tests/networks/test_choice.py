import re
import shutil
from dataclasses import replace

import pytest

from edged.core.errors import ModelError
from edged.core.types import RunInfo
from edged.networks.catalogue import DEMO_MODEL, load_catalogue, tier_of
from edged.networks.choice import ModelChooser, mismatch
from edged.networks.store import ModelStore

R10 = RunInfo(5000, flow_cell_product_code="FLO-MIN114", sequencing_kit="sqk-nbd114-96")
PREFIX = "dna_r10.4.1_e8.2_400bps_"


@pytest.fixture(scope="module")
def stocked(demo_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stocked")
    store = ModelStore(folder / "store")
    for name in ("fast@v5.2.0", "hac@v4.3.0", "hac@v5.2.0"):
        store.install(shutil.copytree(demo_folder, folder / f"{PREFIX}{name}"))
    store.install(demo_folder)
    return store


@pytest.mark.parametrize(("request_", "name"), [("auto", "hac@v5.2.0"), ("FAST", "fast@v5.2.0")])
def test_the_newest_installed_model_of_the_tier(stocked, request_, name):
    assert ModelChooser(request_, stocked).choose(R10).name == PREFIX + name


@pytest.mark.parametrize(
    ("request_", "change", "advice"),
    [
        ("sup", {}, f"models fetch {PREFIX}sup@v5.2.0"),
        ("auto", {"sample_rate_hertz": 4000}, f"models import {PREFIX}hac@v4.1.0.zip"),
        ("auto", {"sample_rate_hertz": 3012}, "No model is known for .* 3012 Hz"),
        ("auto", {"flow_cell_product_code": ""}, "not recorded"),
    ],
)
def test_without_a_fitting_model_the_advice_is_exact(stocked, request_, change, advice):
    with pytest.raises(ModelError, match=advice):
        ModelChooser(request_, stocked).choose(replace(R10, **change))


def test_the_demo_model_is_never_chosen_for_real_data(demo_folder, tmp_path):
    store = ModelStore(tmp_path)
    demo = store.install(demo_folder)
    for chemistry in load_catalogue().chemistries:
        run = RunInfo(
            chemistry.sample_rate_hertz, "", "", "", chemistry.flow_cells[0], chemistry.kits[0]
        )
        for request in ("auto", "fast"):
            with pytest.raises(ModelError):
                ModelChooser(request, store).choose(run)
    assert ModelChooser(DEMO_MODEL, store).choose(R10) == demo
    assert "is for simulated signal" in mismatch(demo, R10)


def test_a_named_model_is_warned_about_only_if_it_looks_wrong(stocked):
    model = ModelChooser(f"{PREFIX}hac@v4.3.0", stocked).fixed
    assert mismatch(model, R10) is None
    assert "5 kHz" in mismatch(model, replace(R10, sample_rate_hertz=4000))
    assert "5000 Hz" in mismatch(model, RunInfo(3012))


def test_the_catalogue_is_well_formed():
    chemistries = load_catalogue().chemistries
    models = [(chemistry, model) for chemistry in chemistries for model in chemistry.models]
    assert len({model.sha256 for _, model in models}) == len(models)
    for chemistry, model in models:
        assert re.fullmatch("[0-9a-f]{64}", model.sha256)
        assert model.name.startswith(chemistry.model_prefix)
        assert tier_of(model.name)
