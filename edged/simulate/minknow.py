"""A simulated MinKNOW on loopback: the makers' generated gRPC stubs, over TLS.

One port serves both the manager and its one position, with the calls that edged and readfish make.
"""

import importlib
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from edged.adaptive.minknow import need_minknow_api
from edged.core.errors import UsageError
from edged.simulate import flow_cell
from edged.simulate.live_run import POSITION, Listener, LiveRun

_CLASSES = {83: "strand", 65: "adapter", 80: "pore", 67: "strand2", 72: "short_strand"}
_CLASSES |= {85: "unknown_positive"}
_STRAND = 83
_DIGITISATION = 8192
_THREADS = 16


class SimulatedMinknow:
    """`live` may be replaced by the next run. The authority's certificate goes into `folder`."""

    def __init__(self, live: LiveRun, folder: Path, needs_client_certificate: bool = False) -> None:
        need_minknow_api()
        try:
            import trustme
        except ImportError:
            raise UsageError(
                "The simulator needs trustme. Install it with `pip install 'edged[adaptive]'`."
            ) from None
        self.live, self.port, self._folder = live, 0, folder
        self.version = (6, 0, 0)
        self.positions = [POSITION]
        self.authority = trustme.CA(organization_name="edged's simulated MinKNOW")
        self.certificate_path = folder / "simulated_ca.crt"
        self.authority.cert_pem.write_to_path(self.certificate_path)
        self._needs_client_certificate = needs_client_certificate
        self._server: Any = None

    def open(self, port: int | None = None) -> None:
        """Without a port, on that of last time, or else on any that is free."""
        import grpc

        server = grpc.server(ThreadPoolExecutor(_THREADS), options=[("grpc.so_reuseport", 0)])
        for (module, service), answers in self._services().items():
            _add_service(server, module, service, answers)
        own = self.authority.issue_cert("localhost")
        credentials = grpc.ssl_server_credentials(
            [(own.private_key_pem.bytes(), own.cert_chain_pems[0].bytes())],
            self.authority.cert_pem.bytes() if self._needs_client_certificate else None,
            self._needs_client_certificate,
        )
        try:
            self.port = server.add_secure_port(f"127.0.0.1:{port or self.port}", credentials)
        except RuntimeError:
            raise UsageError(f"Port {port or self.port} is taken. Choose another.") from None
        server.start()
        self._server = server

    def close(self) -> None:
        """The run goes on."""
        if self._server:
            self._server.stop(0).wait()
        self._server = None

    def _services(self) -> dict[tuple[str, str], dict[str, Callable[..., Any]]]:
        """Each answer gets the request and the context, and gives the response's fields."""
        integer, real = {"size": 2}, {"type": "FLOATING_POINT", "size": 4}
        types = {
            "uncalibrated_signal": integer,
            "calibrated_signal": real,
            "bias_voltages": integer,
        }
        detection = {"break_reads_after_seconds": {"value": flow_cell.CHUNK_SECONDS}}
        return {
            ("manager", "Manager"): {
                "get_version_info": self._version,
                "local_authentication_token_path": lambda *_: {},
                "flow_cell_positions": self._positions,
            },
            ("instance", "Instance"): {"get_version_info": self._version},
            ("device", "Device"): {
                "get_flow_cell_info": self._flow_cell,
                "get_sample_rate": lambda *_: {"sample_rate": self.live.run.sample_rate_hertz},
                "get_calibration": self._calibration,
            },
            ("protocol", "Protocol"): {
                "get_run_info": self._protocol,
                "get_current_protocol_run": self._current_protocol,
            },
            ("acquisition", "Acquisition"): {
                "get_acquisition_info": self._acquisition,
                "get_progress": lambda *_: {"raw_per_channel": {"acquired": self.live.now_sample}},
            },
            ("analysis_configuration", "AnalysisConfiguration"): {
                "get_read_classifications": lambda *_: {"read_classifications": _CLASSES},
                "get_analysis_configuration": lambda *_: {"read_detection": detection},
            },
            ("log", "Log"): {"send_user_message": lambda *_: {}},
            ("data", "Data"): {"get_data_types": lambda *_: types, "get_live_reads": self._reads},
        }

    def _version(self, *_: Any) -> dict[str, Any]:
        parts = dict(zip(("major", "minor", "patch"), self.version, strict=True))
        return {"minknow": {**parts, "full": ".".join(map(str, self.version))}}

    def _positions(self, *_: Any) -> Iterator[dict[str, Any]]:
        state = (
            "PROTOCOL_FINISHED_SUCCESSFULLY" if self.live.is_over.is_set() else "PROTOCOL_RUNNING"
        )
        each = {"state": "STATE_RUNNING", "rpc_ports": {"secure": self.port}, "is_simulated": True}
        positions = [{"name": name, "protocol_state": state, **each} for name in self.positions]
        yield {"total_count": len(positions), "positions": positions}

    def _flow_cell(self, *_: Any) -> dict[str, Any]:
        return {
            "has_flow_cell": True,
            "channel_count": self.live.channels,
            "wells_per_channel": 4,
            "flow_cell_id": self.live.run.flow_cell_id,
            "product_code": self.live.run.flow_cell_product_code,
        }

    def _calibration(self, request: Any, _: Any) -> dict[str, Any]:
        channels = range(request.first_channel, request.last_channel + 1)
        return {
            "has_calibration": True,
            "digitisation": _DIGITISATION,
            "offsets": [flow_cell.calibration_offset(channel) for channel in channels],
            "pa_ranges": [_DIGITISATION * flow_cell.PICOAMPS_A_UNIT] * len(channels),
        }

    def _protocol(self, *_: Any) -> dict[str, Any]:
        live, run = self.live, self.live.run
        phase = "MUX_SCAN" if live.is_scanning else "SEQUENCING"
        tags = {"kit": run.sequencing_kit, "experiment type": "sequencing"}
        names = {"protocol_group_id": run.experiment_name, "sample_id": run.sample_id}
        return {
            "run_id": run.protocol_run_id,
            "state": "PROTOCOL_COMPLETED" if live.is_over.is_set() else "PROTOCOL_RUNNING",
            "phase": "PHASE_COMPLETED" if live.is_over.is_set() else f"PHASE_{phase}",
            "output_path": str(self._folder),
            "acquisition_run_ids": [run.acquisition_id],
            "flow_cell": self._flow_cell(),
            "meta_info": {"tags": {name: {"string_value": text} for name, text in tags.items()}},
            "user_info": {name: {"value": text} for name, text in names.items()},
        }

    def _current_protocol(self, _: Any, context: Any) -> dict[str, Any]:
        import grpc

        if self.live.is_over.is_set():
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, "No protocol running")
        return self._protocol()

    def _acquisition(self, *_: Any) -> dict[str, Any]:
        return {
            "run_id": self.live.run.acquisition_id,
            "state": "ACQUISITION_COMPLETED"
            if self.live.is_over.is_set()
            else "ACQUISITION_RUNNING",
            "config_summary": {"purpose": "SEQUENCING"},
        }

    def _reads(self, requests: Iterator[Any], context: Any) -> Iterator[dict[str, Any]]:
        import grpc

        live, first = self.live, next(requests, None)
        if first is None or not first.HasField("setup"):
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "The first message must be the setup")
            return
        setup, rate_hertz = first.setup, live.run.sample_rate_hertz
        if setup.raw_data_type != first.UNCALIBRATED:
            context.abort(grpc.StatusCode.UNIMPLEMENTED, "Only uncalibrated signal is simulated")
        accepted = setup.accepted_first_chunk_classifications
        channels = range(setup.first_channel, setup.last_channel + 1)
        listener = Listener(
            channels if _STRAND in accepted or not accepted else range(0),
            setup.max_unblock_read_length_samples
            or setup.max_unblock_read_length_seconds * rate_hertz,
        )

        def hear() -> None:
            with suppress(grpc.RpcError):
                for action in (each for request in requests for each in request.actions.actions):
                    seconds = action.unblock.duration if action.HasField("unblock") else None
                    live.act(listener, action.action_id, action.channel, action.id, seconds)

        live.listen(listener)
        threading.Thread(target=hear, daemon=True).start()
        while context.is_active() and live.listener is listener and not live.is_over.is_set():
            try:
                sample, chunks, answers = listener.ticks.get(timeout=0.2)
            except queue.Empty:
                continue
            yield {
                "samples_since_start": sample,
                "seconds_since_start": sample / rate_hertz,
                "channels": {chunk.passage.channel: _read_data(chunk) for chunk in chunks},
                "action_responses": [{"action_id": name, "response": how} for name, how in answers],
            }
        context.abort(grpc.StatusCode.ABORTED, "The run has ended, or another client has come")


def _read_data(chunk: flow_cell.LiveChunk) -> dict[str, Any]:
    return {
        "id": chunk.passage.read_id,
        "start_sample": chunk.passage.start_sample,
        "chunk_start_sample": chunk.start_sample,
        "chunk_length": len(chunk.signal),
        "chunk_classifications": [_STRAND],
        "raw_data": chunk.signal.astype("<i2").tobytes(),
    }


def _add_service(
    server: Any, module: str, service: str, answers: dict[str, Callable[..., Any]]
) -> None:
    """The generated servicer answers every other call as unimplemented."""
    from google.protobuf.message_factory import GetMessageClass

    stubs = importlib.import_module(f"minknow_api.{module}_pb2_grpc")
    described = importlib.import_module(f"minknow_api.{module}_pb2").DESCRIPTOR
    methods = described.services_by_name[f"{service}Service"].methods_by_name
    servicer = getattr(stubs, f"{service}ServiceServicer")()

    def handler(method: Any, answer: Callable[..., Any]) -> Callable[..., Any]:
        response = GetMessageClass(method.output_type)
        if method.server_streaming:
            return lambda *call: (response(**fields) for fields in answer(*call))
        return lambda *call: response(**answer(*call))

    for name, answer in answers.items():
        setattr(servicer, name, handler(methods[name], answer))
    getattr(stubs, f"add_{service}ServiceServicer_to_server")(servicer, server)
