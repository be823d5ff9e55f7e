"""The routes of the controls."""

from collections.abc import Callable
from typing import Any

from edged.core.errors import NotFoundError
from edged.live.controls import Controls
from edged.server import schemas, setup
from edged.server.api import Api

Json = dict[str, Any]


def add_control_routes(api: Api, controls: Controls, status: Callable[[], Json]) -> None:
    @api.route("GET /api/v1/setup", schemas.Setup)
    def get_setup() -> Json:
        """What is being watched, and what is missing."""
        checks = setup.checks(status(), controls.installed_models())
        return {"checks": [check._asdict() for check in checks]}

    @api.route("PATCH /api/v1/choices", schemas.Choices)
    def change_choices(body: schemas.ChoiceChange) -> Json:
        """Pause or resume, switch adaptive sampling, or choose the profile, model and so on."""
        controls.choose(**body.model_dump(exclude_unset=True))
        return controls.choices.describe()

    @api.route("GET /api/v1/models", schemas.Models)
    def get_models() -> Json:
        """The installed models, and all that `model` may be set to."""
        return {"installed": controls.installed_models(), "choices": controls.model_choices()}

    @api.route("POST /api/v1/battery", schemas.Done)
    def set_battery_level(body: schemas.BatteryLevel) -> Json:
        """Say how full a power bank is."""
        controls.set_battery_level(body.percent)
        return {"message": f"Counting down from {body.percent:g}%."}

    @api.route("POST /api/v1/alerts/<alert_id>/acknowledge", schemas.Done)
    def acknowledge_alert(alert_id: str) -> Json:
        """Acknowledge one alert, or with the id `all`, every one."""
        controls.acknowledge(None if alert_id == "all" else alert_id)
        return {"message": "Acknowledged."}

    @api.route("POST /api/v1/files/<int:file_id>/retry", schemas.Done)
    def retry_file(file_id: int) -> Json:
        """Examine a file again, and call whatever of it has not been called."""
        controls.retry(file_id)
        return {"message": "The file is being tried again."}

    @api.route("POST /api/v1/clock", schemas.Done)
    def set_clock(body: schemas.ClockChange) -> Json:
        """Set the board's clock."""
        return {"message": controls.set_clock(body.epoch_seconds)}

    @api.route("POST /api/v1/power-off", schemas.Done)
    def power_off() -> Json:
        """Publish what has been called, and shut the board down."""
        return {"message": controls.power_off()}


def add_drive_routes(api: Api, controls: Controls) -> None:
    @api.route("GET /api/v1/drives", schemas.Drives)
    def get_drives() -> Json:
        """The USB drives, apart from any that the system or a run is using."""
        shown = ("name", "label", "size_bytes", "free_bytes")
        return {
            "drives": [
                {name: getattr(drive, name) for name in shown} | {"mounted": bool(drive.folder)}
                for drive in controls.usb.drives()
            ]
        }

    @api.route("POST /api/v1/drives/<drive>/find-models", schemas.Paths)
    def find_models(drive: str) -> Json:
        """Mount a drive, and list its zips and model folders, down to three folders deep."""
        return {"paths": controls.usb.models_on(drive)}

    @api.route("POST /api/v1/drives/<drive>/eject", schemas.Done)
    def eject_drive(drive: str) -> Json:
        """Make a drive safe to unplug."""
        return {"message": controls.eject(drive)}

    @api.route("POST /api/v1/models/import", schemas.Job)
    def import_model(body: schemas.ImportRequest) -> Json:
        """Start to install a model from a drive. The status's `job` follows it."""
        return controls.import_model(body.drive, body.path).describe()

    @api.route("POST /api/v1/runs/<int:run_id>/export", schemas.Job)
    def export_run(run_id: int, body: schemas.ExportRequest) -> Json:
        """Start a verified copy of a run to a drive. The status's `job` follows it."""
        return controls.export(run_id, body.drive, body.with_signal).describe()

    @api.route("POST /api/v1/job/cancel", schemas.Done)
    def cancel_job() -> Json:
        """Stop the export or import that is under way."""
        if not (job := controls.jobs.latest) or job.state != "running":
            raise NotFoundError("Nothing is under way.")
        job.cancel.set()
        return {"message": "Cancelling."}
