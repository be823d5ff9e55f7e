"""The bases of the API's schemas. Requests are checked against them; answers are, in the tests."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Short = Annotated[str, Field(max_length=200)]
PathText = Annotated[str, Field(max_length=4096)]


class Answer(BaseModel):
    model_config = ConfigDict(defer_build=True, allow_inf_nan=False, use_attribute_docstrings=True)


class Request(Answer):
    model_config = ConfigDict(extra="forbid")
