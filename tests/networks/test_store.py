import shutil

import pytest

from edged.core.errors import ModelError
from edged.networks.store import ModelStore


def test_a_model_is_keyed_by_content_and_converted_once(demo_folder, tmp_path):
    store = ModelStore(tmp_path / "store")
    renamed = shutil.copytree(demo_folder, tmp_path / "outer" / "renamed")
    archive = shutil.make_archive(tmp_path / "zipped", "zip", tmp_path / "outer")
    models = [store.add(tmp_path / path) for path in (demo_folder, renamed, archive, "outer")]
    assert [model.name for model in models] == [demo_folder.name, *["renamed"] * 3]
    assert len({store.graph(model, "int8").stat().st_ino for model in models}) == 1
    assert store.installed() == []

    shutil.copyfile(renamed / "4.rnn.bias_hh_l0.tensor", renamed / "5.rnn.bias_hh_l0.tensor")
    assert store.add(renamed).digest != models[0].digest


def test_an_installed_model_outlives_its_source_and_the_cache(demo_folder, tmp_path):
    model = ModelStore(tmp_path / "store").install(shutil.copytree(demo_folder, tmp_path / "mine"))
    shutil.rmtree(tmp_path / "mine")
    shutil.rmtree(tmp_path / "store" / "cache")
    store = ModelStore(tmp_path / "store")
    assert store.installed() == [model]
    assert store.graph(model, "float32").stat().st_size > 400_000


def test_importing_again_repairs_a_damaged_model(demo_folder, tmp_path):
    store = ModelStore(tmp_path)
    model = store.install(demo_folder)
    (tmp_path / "content" / model.digest / "0.conv.bias.tensor").write_bytes(b"")
    with pytest.raises(ModelError, match=r"Import .* again"):
        store.graph(model, "int8")
    assert store.graph(store.install(demo_folder), "int8").is_file()


def test_a_store_from_a_later_release_is_refused(tmp_path):
    (tmp_path / "store.json").write_text('{"format": 2}')
    with pytest.raises(ModelError, match=r"format 2.*Upgrade"):
        ModelStore(tmp_path)


def test_graphs_of_an_earlier_release_are_made_anew(demo_folder, tmp_path):
    model = ModelStore(tmp_path).install(demo_folder)
    cache = tmp_path / "cache" / model.digest
    shutil.rmtree(cache)
    cache.mkdir()
    (cache / "v1-int8.onnx").write_bytes(b"as the first release wrote it")
    store = ModelStore(tmp_path)
    assert store.installed() == [model]
    assert b"DynamicQuantizeLSTM" in store.graph(model, "int8").read_bytes()
