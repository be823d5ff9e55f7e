"""The kernels' own source: run on the CPU under the thread shim, and compiled for the boards."""

import ctypes
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from edged.basecall import known_answer, on_cpu
from edged.basecall.gpu import cuda, decoder
from edged.basecall.gpu.stand_ins import SIZES, stand_in
from edged.basecall.scaling import find_scale
from edged.core.errors import DeviceError
from tests.support import need, read_all


@pytest.fixture(scope="module")
def real_scores(store, real_model, data):
    """[3, 334, 256] from real weights and signal, and the model's config."""
    model = store.add(real_model)
    reads = read_all(data / "r9-sarscov2" / "reads.pod5")[:3]
    signal = np.stack([find_scale(r, model.config.scaling).apply(r.signal[:2000]) for r in reads])
    session = on_cpu.open_session(store.graph(model, "float32"))
    return session.run(None, {"signal": signal[:, None]})[0].astype(np.float16), model.config


def assert_decodes_as_the_cpu(scores, steps, config):
    expected = on_cpu.decode_batch(scores.astype(np.float32), steps, config)
    decoded = decoder.decode(scores, steps, config)
    assert [len(letters) for letters, _ in decoded] == steps
    (letters, qualities), (cpu_letters, cpu_qualities) = (
        np.concatenate(calls, axis=1) for calls in (decoded, expected)
    )
    assert len(set(cpu_qualities)) > 10
    assert np.mean(letters == cpu_letters) > 0.995
    assert np.mean(qualities == cpu_qualities) > 0.99


@pytest.mark.parametrize("size", SIZES)
def test_the_decoder_agrees_with_the_cpu_on_real_scores(gpu, real_scores, size):
    """The real model has 64 states. With more, a step's score goes by its last four bases."""
    scores, config = real_scores
    state, source = np.divmod(np.arange(SIZES[size].transitions), 4)
    oldest = (source * (len(state) // 4) + state) // 64 % 4
    scores = scores[..., 4 * (state % 64) + oldest]
    if size != "fast":  # else paths that start with other bases would tie
        scores += np.random.default_rng(0).normal(0, 0.2, scores.shape).astype(np.float16)
    assert_decodes_as_the_cpu(scores, [334, 271, 1], replace(config, architecture=SIZES[size]))


def test_the_decoder_takes_any_length_and_scores_without_a_limit(gpu):
    steps = [2, 3, 4, 5, 31, 32, 33, 64, 65, 200]
    scores = known_answer.known_scores(len(steps), 200, 64)
    scores[:, 20] *= 1000
    for chunk, count in zip(scores, steps, strict=True):
        chunk[count:] = np.nan  # padding is never read
    assert_decodes_as_the_cpu(scores, steps, stand_in("fast").config)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("place", [(0, 0, 0), (1, 8, 1023)])
def test_one_score_that_is_not_finite_is_noticed(gpu, value, place):
    scores = known_answer.known_scores(2, 9, 256)
    scores[place] = value
    with pytest.raises(FloatingPointError):
        decoder.decode(scores, [9, 9], stand_in("hac").config)


def test_the_shim_shows_a_missing_barrier(gpu):
    barrier = "all_gains[group] = gains;\n            __syncthreads();"
    gpu.edit_source = lambda code: code.replace(barrier, "all_gains[group] = gains;")
    with pytest.raises(DeviceError, match="known answer"):
        decoder.prove(gpu.gpus[0], stand_in("hac").config)


@pytest.mark.parametrize("target", ["sm_87", "sm_110"])
@pytest.mark.parametrize(
    ("name", "constants"),
    [
        *(("decoder", {"STATES": states}) for states in decoder.STATE_COUNTS),
        *(("lstm", {"WIDTH": width}) for width in (96, 128)),
        ("wide_lstm", {"WIDTH": 384}),
    ],
)
def test_the_kernels_compile_for_orin_and_thor(target, name, constants):
    """Down to machine code, so too much shared memory or an unknown instruction is an error."""
    folder = Path(next(iter(need("nvidia.cu13").__path__))) / "lib"
    ctypes.CDLL(str(next(folder.glob("libnvrtc-builtins.so.*"))))
    nvrtc = ctypes.CDLL(str(folder / "libnvrtc.so.13"))
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    code = cuda.source(name, **constants).encode()
    assert not nvrtc.nvrtcCreateProgram(ctypes.byref(program), code, name.encode(), 0, None, None)
    options = [option.encode() for option in (f"-arch={target}", *cuda.COMPILER_OPTIONS)]
    status = nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * 9)(*options))
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size))
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert (status, log.value.decode()) == (0, "")
    assert size.value > 0
