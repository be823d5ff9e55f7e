"""The daemon's child processes, whose roles are modules of this package."""

from edged.pipeline import child
from edged.pipeline.child import Parent, Post

__all__ = ["Child", "Parent", "Post"]


class Child(child.Child):
    package = __package__
