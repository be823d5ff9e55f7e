"""A network that reads and writes the GPU's memory, and is queued without waiting for it."""

import onnxruntime

from edged.basecall.gpu import cuda, sessions
from edged.basecall.gpu.sessions import Plan

DO_NOT_WAIT = "disable_synchronize_execution_providers"


class BoundGraph:
    """A graph that is run by ONNX Runtime."""

    def __init__(self, plan: Plan, graph: bytes) -> None:
        self._gpu_index = plan.gpu.index
        self._session = sessions.open_session(plan, graph, cuda.network_stream(plan.gpu.index).ptr)
        self._names = [end.name for end in self._session.get_inputs() + self._session.get_outputs()]
        self._options = onnxruntime.RunOptions()
        self._options.log_severity_level = 4
        self._options.add_run_config_entry(DO_NOT_WAIT, "1")

    def queue(self, *buffers: cuda.Buffer) -> None:
        """The inputs, then the output."""
        binding = self._session.io_binding()
        binders = [binding.bind_input] * (len(buffers) - 1) + [binding.bind_output]
        for bind, name, buffer in zip(binders, self._names, buffers, strict=True):
            bind(name, "cuda", self._gpu_index, buffer.data_type.type, buffer.shape, buffer.address)
        self._session.run_with_iobinding(binding, self._options)


def whole_network(plan: Plan) -> BoundGraph:
    from edged.basecall.gpu import graphs  # onnx is slow to import

    return BoundGraph(plan, graphs.with_float16_scores(plan.stored_graph()))
