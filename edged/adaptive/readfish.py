"""edged's basecaller as a plug-in for readfish: `[caller_settings."edged.adaptive.readfish"]`."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from readfish.plugins.abc import CallerABC
from readfish.plugins.utils import Result

from edged.adaptive.calling import live_read, open_caller
from edged.adaptive.minknow import Calibration, describe_run
from edged.basecall.caller import Basecaller
from edged.core.devices import parse_device
from edged.core.errors import ModelError, UsageError
from edged.core.locations import default_models_directory
from edged.core.types import Call, RunInfo
from edged.networks.choice import ModelChooser, mismatch
from edged.networks.store import ModelStore

_USUAL_RATE_HERTZ = 5000


class Caller(CallerABC):  # type: ignore[misc]
    """readfish gives `run_information` and `sample_rate`, except when it only validates."""

    def __init__(
        self,
        debug_log: str | None = None,
        run_information: Any = None,
        sample_rate: int | None = None,
        model: str = "fast",
        device: str = "auto",
        models_directory: str | None = None,
        **unknown: object,
    ) -> None:
        if unknown:
            raise UsageError(
                f"edged's caller has no setting {', '.join(unknown)}. In readfish's TOML file it "
                "takes model, device, models_directory and debug_log."
            )
        self._request, self._device = str(model), str(device)
        folder = Path(models_directory).expanduser() if models_directory else None
        self._store = ModelStore(folder or default_models_directory())
        self._chooser = ModelChooser(self._request, self._store)
        self.validate()
        self._run = RunInfo(int(sample_rate or _USUAL_RATE_HERTZ))
        self._caller: Basecaller | None = None
        self._warnings: list[str] = []
        chosen = self._chooser.fixed
        if run_information is not None:
            self._run = describe_run(run_information, self._run.sample_rate_hertz)
            chosen = self._chooser.choose(self._run)
            self._warnings += filter(None, [mismatch(chosen, self._run)])
        if chosen:
            self._caller = open_caller(chosen, self._store, self._device)
            self._warnings += self._caller.engine.warnings
        self._log = Path(debug_log).open("a") if debug_log else None  # noqa: SIM115

    def validate(self) -> None:
        parse_device(self._device)

    def basecall(
        self,
        chunks: Iterable[tuple[int, Any]],
        signal_dtype: DTypeLike,
        daq_values: Mapping[int, Any] | None = None,
    ) -> Iterator[Any]:
        """A result for each chunk. One that is too short or flat has no sequence."""
        if not self._caller:
            raise ModelError(f"Only a run can tell which model is {self._request}. Name the model.")
        if np.dtype(signal_dtype).kind == "f" or daq_values is None:
            raise UsageError("edged's caller needs uncalibrated signal, with its calibration.")
        chunks = list(chunks)
        reads = (
            live_read(
                read.id,
                np.frombuffer(read.raw_data, signal_dtype).astype(np.int16, copy=False),
                self._run,
                Calibration(daq_values[channel].offset, daq_values[channel].scaling),
            )
            for channel, read in chunks
        )
        for (channel, read), call in zip(chunks, self._caller.call(reads), strict=True):
            sequence = call.sequence if isinstance(call, Call) else ""
            if self._log and isinstance(call, Call):
                self._log.write(f"@{read.id} ch={channel}\n{sequence}\n+\n{call.qualities}\n")
            yield Result(channel=channel, read_id=read.id, seq=sequence)

    def describe(self) -> str:
        if not self._caller:
            return f"edged calls the strands, with the {self._request} model for the run."
        engine = self._caller.engine
        used = f"{engine.model.name} on {engine.provider} in {engine.precision}"
        return "\n".join([f"edged calls the strands, with {used}.", *self._warnings])

    def disconnect(self) -> None:
        if self._caller:
            self._caller.close()
        if self._log:
            self._log.close()
