"""Fake hardware for real processes: GPUs whose sessions are the CPU's."""

from tests.support import with_start_up_code

# The GPUs are the files dev/nvidiaN below BOARD. A file holds that GPU's mood.
FAKE_GPUS = """
    import os, sys
    from pathlib import Path
    nodes = Path(BOARD, 'dev')
    own = os.environ.get('CUDA_VISIBLE_DEVICES')
    if 'indexer' not in sys.argv:
        from edged.basecall import providers
        providers.find_gpus = lambda: [
            providers.Gpu(index, 'Fake')
            for index, _ in enumerate(nodes.glob(f'nvidia{own or "*"}'))
        ]
    if own:
        import onnxruntime
        real = onnxruntime.InferenceSession
        class Session:
            def __init__(self, graph, settings, providers, **_):
                self.name = providers[0][0] if isinstance(providers[0], tuple) else providers[0]
                settings.intra_op_num_threads = 1
                self.inner = real(graph, settings, providers=['CPUExecutionProvider'])
                self.disable_fallback = self.inner.disable_fallback
            def get_providers(self): return [self.name]
            def run(self, names, inputs):
                if self.name != providers.CPU:
                    mood = (nodes / f'nvidia{own}').read_text()
                    if mood == 'broken': raise RuntimeError('it has fallen off the bus')
                return self.inner.run(names, inputs)
        onnxruntime.InferenceSession = Session
        onnxruntime.get_available_providers = lambda: [providers.CUDA, providers.CPU]
"""


def set_gpu(board, index, mood="sound"):
    (board / "dev").mkdir(parents=True, exist_ok=True)
    (board / "dev" / ".new").write_text(mood)
    (board / "dev" / ".new").replace(board / "dev" / f"nvidia{index}")


def with_gpus(board, *moods):
    for index, mood in enumerate(moods):
        set_gpu(board, index, mood)
    environment = with_start_up_code(board, FAKE_GPUS.replace("BOARD", repr(str(board))))
    environment.pop("CUDA_VISIBLE_DEVICES", None)
    return environment
