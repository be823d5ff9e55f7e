"""The routes of a run's samples, and of its analysis."""

from typing import Any

from edged.analysis.kits import kit_names
from edged.live import reports
from edged.live.bulletin import Bulletin
from edged.live.run_controls import RunControls
from edged.server import sample_schemas as schemas
from edged.server.api import Api
from edged.server.schemas import Done, Paths

Json = dict[str, Any]


def add_sample_routes(api: Api, bulletin: Bulletin) -> None:
    @api.route("GET /api/v1/runs/<int:run_id>/samples", schemas.Samples)
    def get_samples(run_id: int) -> Json:
        """The run's analysis, and each sample's data, progress and forecast."""
        reports.find_run(bulletin.status, run_id)
        return reports.samples_of(run_id, bulletin.accounts)

    @api.route("GET /api/v1/runs/<int:run_id>/samples/<name>", schemas.Coverage)
    def get_coverage(run_id: int, name: str) -> Json:
        """One sample's depth along the reference, and for up to 500 contigs and regions."""
        return reports.coverage_of(run_id, name, bulletin.accounts)


def add_analysis_routes(api: Api, controls: RunControls) -> None:
    @api.route("GET /api/v1/kits", schemas.Kits)
    def get_kits() -> Json:
        """The barcoding kits that edged knows."""
        return {"kits": kit_names()}

    @api.route("POST /api/v1/runs/<int:run_id>/find-files", Paths)
    def find_files(run_id: int, body: schemas.FileSearch) -> Json:
        """List the sheets, references or BED files on a drive, or in the run's folder."""
        return {"paths": list(controls.files(run_id, body.kind, body.drive))}

    @api.route("PATCH /api/v1/runs/<int:run_id>/analysis", Done)
    def change_analysis(run_id: int, body: schemas.AnalysisChange) -> Json:
        """Change the goals in place, or the rest by analysing the stored calls anew."""
        controls.change(run_id, body.model_dump(exclude_unset=True))
        return {"message": "The analysis is changed."}
