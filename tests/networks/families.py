"""Small models of the newer families: real configs made narrow, with seeded random weights."""

import re

import tomli

from tests.support import need

TRANSFORMER_CONFIG = "sample_type_d_e8.2_400bps_sup@v5.0.0"
LSTM_CONFIG = "dna_r10.4.1_e8.2_400bps_hac@v4.3.0"


def edited(data, name, *changes):
    text = (data / "model-configs" / name / "config.toml").read_text()
    for pattern, replacement in changes:
        text, count = re.subn(pattern, replacement, text)
        assert count, pattern
    return text


def transformer_config(data, *changes):
    sizes = [("depth = 18", "depth = 2"), ("= 512", "= 64"), ("= 2048", "= 96")]
    widths = [("size = 64(?=\nbias = true\nwinlen = 5\nstride = 1)", "size = 8")]
    widths += [("insize = 64(?=\nsize)", "insize = 8"), ("size = 128", "size = 16")]
    others = [("nhead = 8", "nhead = 4"), ("state_len = 5", "state_len = 3")]
    return edited(data, TRANSFORMER_CONFIG, *sizes, *widths, *others, *changes)


def factorised_config(data):
    """No config of hac v6 is public at first hand. This has its kinds of layers, in its order."""
    head = 'type = "linear"\nin_features = 48\nout_features = 16\nbias = false\n'
    head += '[[encoder.sublayers]]\ntype = "linearcrfencoder"\nscale = 5.0\nactivation = "tanh"\n'
    return edited(
        data,
        LSTM_CONFIG,
        ("= 384", "= 48"),
        ('type = "lstm"', 'type = "flstm_softout"\ninner_dim = 16'),
        ('type = "linearcrfencoder"\ninsize = 48', head + "insize = 16"),
        (r'\[\[encoder.sublayers]]\ntype = "clamp"[^[]*', ""),
        ("state_len = 4", "state_len = 3"),
    )


def write_model(folder, config):
    """Returns Bonito's network, whose weights are then in `folder`."""
    need("torch")
    from tests.networks.bonito_oracle import FactorisedLstm, Network

    folder.mkdir()
    (folder / "config.toml").write_text(config)
    parsed = tomli.loads(config)
    encoder = parsed.get("encoder") or parsed["model"]["encoder"]
    network = Network(encoder, {"flstm_softout": FactorisedLstm})
    network.save_into(folder)
    return network
