"""Finds the position that is sequencing, through the makers' minknow-api package.

Its services are used on channels of our own, because its `Connection` asks without a deadline.
"""

import logging
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, NamedTuple

from edged.adaptive.credentials import AUTHORITY_ADVICE, Credentials, read_credentials
from edged.core.errors import EdgedError, UsageError, cause
from edged.core.settings import Adaptive
from edged.core.text import printable
from edged.core.types import RunInfo

_PORT, _CLIENT_CERTIFICATE_PORT = 9502, 9501
_PATIENCE_SECONDS = 5
_LEAST_VERSION = 6  # before it, actions named reads by number
_STRAND_CLASSES = ("strand", "strand2", "short_strand", "adapter", "unknown_positive")
_TLS_WORDS = ("ssl", "tls", "certificate")


class ConnectionLostError(EdgedError):
    """MinKNOW does not answer."""


class NoRunError(EdgedError):
    """MinKNOW answers, and no run is in progress."""


class RestingError(EdgedError):
    """The run is paused, or its pores are being scanned."""


class Calibration(NamedTuple):
    """picoamps = scale * (signal + offset)"""

    offset: float
    scale: float


class Clock(NamedTuple):
    """The sequencer's, against the monotonic one."""

    samples: int  # acquired on each channel
    at: float
    rate_hertz: int

    def time_of(self, sample: int) -> float:
        return self.at + (sample - self.samples) / self.rate_hertz


def need_minknow_api() -> None:
    # Its C core and the package would print their own lines beside our one message.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    logging.getLogger("minknow_api").setLevel(logging.CRITICAL)
    if find_spec("minknow_api") is None:
        raise UsageError(
            "Adaptive sampling needs minknow-api. Install it with `pip install 'edged[adaptive]'`, "
            "or on a board run the installer again."
        )


class Minknow:
    def __init__(self, settings: Adaptive) -> None:
        need_minknow_api()
        self._settings, self._credentials = settings, read_credentials(settings)
        usual_port = _CLIENT_CERTIFICATE_PORT if self._credentials.key else _PORT
        self._host, self._port = settings.minknow_host, settings.minknow_port or usual_port
        self.address = self._address(self._port)

    @contextmanager
    def position(self) -> Iterator["Position"]:
        """A failure of any call within it becomes one of our errors."""
        import grpc
        import minknow_api

        own = self._credentials
        if not own.authority:
            raise self._without_authority()
        try:
            plain = grpc.ssl_channel_credentials(own.authority, own.key, own.certificate)
            with self._channel(self._port, plain) as channel:
                self._check_version(channel)
            # This adds MinKNOW's token for local users, if it has one that we may read.
            credentials = minknow_api.load_grpc_credentials(
                self._port,
                host=self._host,
                client_certificate_chain=own.certificate,
                client_private_key=own.key,
                ca_certificate=own.authority,
            )
            with self._channel(self._port, credentials) as channel:
                manager = minknow_api.manager_service.ManagerService(channel)
                pages = manager.flow_cell_positions(_timeout=_PATIENCE_SECONDS)
                chosen = self._choose([each for page in pages for each in page.positions])
            with self._channel(chosen.rpc_ports.secure, credentials) as channel:
                yield Position(chosen.name, chosen.is_simulated, channel)
        except grpc.RpcError as error:
            raise self._explain(error, own) from error

    def _address(self, port: int) -> str:
        return f"[{self._host}]:{port}" if ":" in self._host else f"{self._host}:{port}"

    def _channel(self, port: int, credentials: Any) -> Any:
        import grpc
        import minknow_api

        # No proxy reaches a sequencer, and no channel may inherit another's pause between tries.
        own = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        options = [*minknow_api.GRPC_CHANNEL_OPTIONS, *own]
        return grpc.secure_channel(f"dns:///{self._address(port)}", credentials, options)

    def _check_version(self, channel: Any) -> None:
        import grpc
        from minknow_api.manager_service import ManagerService

        try:
            version = ManagerService(channel).get_version_info(_timeout=_PATIENCE_SECONDS).minknow
        except grpc.RpcError as error:
            if error.code() in (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED):
                return  # it may yet take the token
            raise
        if version.major < _LEAST_VERSION:
            raise UsageError(
                f"MinKNOW at {self.address} is version {printable(version.full)}, and adaptive "
                f"sampling needs {_LEAST_VERSION}.0 or later. Upgrade it."
            )

    def _choose(self, positions: list[Any]) -> Any:
        from minknow_api.manager_pb2 import PROTOCOL_RUNNING

        names = ", ".join(printable(each.name) for each in positions)
        if wanted := self._settings.position:
            positions = [each for each in positions if each.name.lower() == wanted.strip().lower()]
            if names and not positions:
                raise UsageError(
                    f"MinKNOW has no position {wanted!r}, only {names}. Name one of those, with "
                    "--position or adaptive.position."
                )
        ready = [each for each in positions if each.rpc_ports.secure]
        if not ready:
            raise NoRunError("MinKNOW has no sequencer ready. Plug it in, and start the run.")
        if len(ready) > 1:
            # Another position holds another sample, whose strands must never be ejected by chance.
            busy = ", ".join(each.name for each in ready if each.protocol_state == PROTOCOL_RUNNING)
            raise UsageError(
                f"MinKNOW has several positions: {names} (running: {printable(busy) or 'none'}). "
                "Name one, with --position or adaptive.position."
            )
        return ready[0]

    def _without_authority(self) -> EdgedError:
        try:
            socket.create_connection((self._host, self._port), _PATIENCE_SECONDS).close()
        except (OSError, ValueError) as error:
            return self._unreachable(cause(error))
        return UsageError(f"MinKNOW's certificate is not in its usual places. {AUTHORITY_ADVICE}")

    def _unreachable(self, why: str) -> EdgedError:
        return ConnectionLostError(
            f"No MinKNOW answers at {self.address} ({why}). Start MinKNOW, or check its host and "
            "port."
        )

    def _explain(self, error: Any, own: Credentials) -> EdgedError:
        code, details = error.code().name, printable(error.details() or "")
        if code in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
            return UsageError(
                f"MinKNOW at {self.address} refuses this user. Join the group minknow, or set "
                "adaptive.client_certificate and adaptive.client_key: see docs/adaptive.md."
            )
        if code == "UNAVAILABLE" and "verify" in details.lower():
            return UsageError(
                f"{own.authority_path} does not vouch for MinKNOW at {self.address}, or its dates "
                f"do not fit this machine's clock. {AUTHORITY_ADVICE}"
            )
        if code == "UNAVAILABLE" and any(word in details.lower() for word in _TLS_WORDS):
            return ConnectionLostError(
                f"No secure connection can be made to {self.address}. Check that this is MinKNOW's "
                "port, and that MinKNOW trusts the client certificate if the port needs one."
            )
        if code == "DEADLINE_EXCEEDED":
            return self._unreachable("no answer in time")
        why = details.rpartition(": ")[2][:100] or code.lower()
        if code in ("UNAVAILABLE", "CANCELLED"):
            return self._unreachable(why)
        return ConnectionLostError(
            f"MinKNOW at {self.address} has refused a request ({why}). Check that nothing else "
            "does adaptive sampling on this run."
        )


class Position:
    """A flow cell that is sequencing."""

    def __init__(self, name: str, is_simulated: bool, channel: Any) -> None:
        import minknow_api as api

        self.is_simulated = is_simulated
        self._acquisition = api.acquisition_service.AcquisitionService(channel)
        self._protocol = api.protocol_service.ProtocolService(channel)
        self.data = api.data_service.DataService(channel)
        device = api.device_service.DeviceService(channel)
        analysis = api.analysis_configuration_service.AnalysisConfigurationService(channel)
        soon = {"_timeout": _PATIENCE_SECONDS}

        protocol, acquisition = self._sequencing()
        cell = device.get_flow_cell_info(**soon)
        self.run = describe_run(
            protocol, device.get_sample_rate(**soon).sample_rate, cell, acquisition.run_id, name
        )
        self.protocol_run_id = self.run.protocol_run_id or self.run.run_id
        self.channels: int = cell.channel_count
        found = device.get_calibration(first_channel=1, last_channel=self.channels, **soon)
        is_whole = len(found.offsets) == len(found.pa_ranges) == self.channels > 0
        if not (is_whole and found.digitisation and self.run.sample_rate_hertz):
            raise RestingError("MinKNOW has not calibrated the flow cell yet.")
        self.calibrations = {
            channel: Calibration(offset, span / found.digitisation)
            for channel, (offset, span) in enumerate(
                zip(found.offsets, found.pa_ranges, strict=True), 1
            )
        }
        types = api.data.api_types_to_numpy_types(self.data.get_data_types(**soon))
        self.signal_type = types.uncalibrated_signal
        classes = analysis.get_read_classifications(**soon).read_classifications
        self.strand_classes = {number for number in classes if classes[number] in _STRAND_CLASSES}
        if not self.strand_classes:
            raise UsageError("This MinKNOW has no class of reads called strand. Upgrade edged.")

    def look(self) -> Clock:
        """Raises unless the same acquisition is still sequencing."""
        if self._sequencing()[1].run_id != self.run.acquisition_id:
            raise RestingError("Another acquisition has begun.")
        asked_at = time.monotonic()  # so that a slow answer makes chunks seem older, not younger
        progress = self._acquisition.get_progress(_timeout=_PATIENCE_SECONDS).raw_per_channel
        return Clock(progress.acquired, asked_at, self.run.sample_rate_hertz)

    def _sequencing(self) -> tuple[Any, Any]:
        import grpc
        from minknow_api import acquisition_pb2, protocol_pb2

        waiting = NoRunError("Waiting for MinKNOW to start sequencing.")
        try:
            protocol = self._protocol.get_current_protocol_run(_timeout=_PATIENCE_SECONDS)
            acquisition = self._acquisition.get_acquisition_info(_timeout=_PATIENCE_SECONDS)
        except grpc.RpcError as error:
            if error.code() in (grpc.StatusCode.FAILED_PRECONDITION, grpc.StatusCode.NOT_FOUND):
                raise waiting from None
            raise
        state = protocol_pb2.ProtocolState.DESCRIPTOR.values_by_number.get(protocol.state)
        is_running = state and state.name.startswith(("PROTOCOL_RUNNING", "PROTOCOL_WAITING"))
        # A flow cell check is a protocol too.
        kind = protocol.meta_info.tags["experiment type"].string_value or "sequencing"
        if not is_running or kind != "sequencing" or protocol.phase == protocol_pb2.PHASE_COMPLETED:
            raise waiting
        if (
            acquisition.state != acquisition_pb2.ACQUISITION_RUNNING
            or acquisition.config_summary.purpose == acquisition_pb2.CALIBRATION
            or protocol.phase not in (protocol_pb2.PHASE_SEQUENCING, protocol_pb2.PHASE_UNKNOWN)
        ):
            raise RestingError("The run is starting, paused, or scanning its pores.")
        return protocol, acquisition


def describe_run(
    protocol: Any, rate_hertz: int, cell: Any = None, acquisition_id: str = "", position: str = ""
) -> RunInfo:
    """From MinKNOW's ProtocolRunInfo and GetFlowCellInfoResponse."""
    cell, user, tags = cell or protocol.flow_cell, protocol.user_info, protocol.meta_info.tags
    return RunInfo(
        sample_rate_hertz=rate_hertz,
        acquisition_id=acquisition_id,
        protocol_run_id=protocol.run_id,
        flow_cell_id=cell.user_specified_flow_cell_id or cell.flow_cell_id,
        flow_cell_product_code=cell.user_specified_product_code
        or cell.product_code
        or tags["flow cell"].string_value,
        sequencing_kit=tags["kit"].string_value or user.kit_info.sequencing_kit,
        experiment_name=user.protocol_group_id.value,
        sample_id=user.sample_id.value,
        position=position,
    )
