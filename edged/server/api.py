"""Routes that check their input and describe themselves, from one declaration."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from flask import Flask, abort, request
from pydantic import BaseModel, ValidationError
from pydantic.json_schema import models_json_schema

from edged import __version__
from edged.core.errors import UsageError
from edged.server.schemas import Failure

Audience = Literal["anyone", "paired", "board"]
View = TypeVar("View", bound=Callable[..., Any])
_REFERENCE = "#/components/schemas/{model}"
_PATH_PARAMETER = re.compile(r"<(?:(int):)?(\w+)>")
_ABOUT = (
    "A client on the board itself may do everything. Any other pairs first, and then sends its "
    "token. An unknown value is null, never 0. Later releases may add fields."
)


@dataclass(frozen=True)
class _Route:
    method: str
    path: str
    summary: str
    answer: type[BaseModel] | str  # or a media type
    audience: Audience
    body: type[BaseModel] | None
    query: type[BaseModel] | None


class Api:
    """A view's arguments `body` and `query`, if it has them, are annotated with their models."""

    def __init__(self, app: Flask) -> None:
        self._app = app
        self._routes: dict[str, _Route] = {}

    def audience(self, endpoint: str | None) -> Audience:
        # The page and its files hold no data, and a client needs them in order to pair.
        if endpoint in ("dashboard", "static"):
            return "anyone"
        return self._routes[endpoint].audience if endpoint in self._routes else "paired"

    def route(
        self, method_and_path: str, answer: type[BaseModel] | str, audience: Audience = "paired"
    ) -> Callable[[View], View]:
        def register(view: View) -> View:
            method, path = method_and_path.split()
            body, query = (view.__annotations__.get(name) for name in ("body", "query"))
            summary = inspect.getdoc(view) or ""
            self._routes[view.__name__] = _Route(
                method, path, summary, answer, audience, body, query
            )

            def checked(**arguments: Any) -> Any:
                try:
                    if query:
                        arguments["query"] = query.model_validate(request.args.to_dict())
                    if body:
                        if request.get_data() and not request.is_json:
                            abort(415, "Send JSON, with Content-Type: application/json.")
                        content = request.get_data() or b"{}"
                        arguments["body"] = body.model_validate_json(content, strict=True)
                except ValidationError as error:
                    raise UsageError(" ".join(map(_describe, error.errors()[:5]))) from None
                return view(**arguments)

            self._app.add_url_rule(path, view.__name__, checked, methods=[method])
            return view

        return register

    def document(self) -> dict[str, Any]:
        """In OpenAPI 3.1."""
        used: Iterator[Any] = (
            m for route in self._routes.values() for m in (route.answer, route.body)
        )
        models = [Failure, *(model for model in used if model and not isinstance(model, str))]
        _, schemas = models_json_schema(
            [(m, "validation") for m in models], ref_template=_REFERENCE
        )
        paths: dict[str, dict[str, Any]] = {}
        for name, route in self._routes.items():
            operations = paths.setdefault(_PATH_PARAMETER.sub(r"{\2}", route.path), {})
            operations[route.method.lower()] = _operation(name, route)
        return {
            "openapi": "3.1.0",
            "info": {"title": "edged", "version": __version__, "description": _ABOUT},
            "paths": paths,
            "components": {
                "schemas": schemas["$defs"],
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            },
        }


def _operation(name: str, route: _Route) -> dict[str, Any]:
    parameters = [
        {
            "name": key,
            "in": "path",
            "required": True,
            "schema": {"type": "integer" if kind else "string"},
        }
        for kind, key in _PATH_PARAMETER.findall(route.path)
    ]
    if route.query:
        properties = route.query.model_json_schema()["properties"]
        parameters += [{"name": k, "in": "query", "schema": v} for k, v in properties.items()]
    operation = {
        "operationId": name,
        "summary": route.summary + " Only from the board itself." * (route.audience == "board"),
        "parameters": parameters,
        "security": [{}, {"token": []}] if route.audience == "paired" else [],
        "responses": {
            "200": {"description": "Done.", "content": _content(route.answer)},
            "default": {"description": "Refused, or failed.", "content": _content(Failure)},
        },
    }
    return operation | ({"requestBody": {"content": _content(route.body)}} if route.body else {})


def _content(kind: type[BaseModel] | str) -> dict[str, Any]:
    if isinstance(kind, str):
        return {kind: {}}
    return {"application/json": {"schema": {"$ref": _REFERENCE.format(model=kind.__name__)}}}


def _describe(fault: Mapping[str, Any]) -> str:
    name = ".".join(map(str, fault["loc"]))[:80] or "The body"
    if fault["type"] == "missing":
        return f"{name} is required."
    if fault["type"] == "extra_forbidden":
        return f"There is no field {name}."
    if fault["type"] == "json_invalid":
        return "The body is not valid JSON."
    return f"{name} {re.sub(r'^[A-Za-z]+ should', 'must', fault['msg'])}."
