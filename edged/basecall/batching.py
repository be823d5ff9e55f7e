"""Gathers the chunks of many reads into batches of one length."""

from typing import Generic, TypeVar

Item = TypeVar("Item")


class Batcher(Generic[Item]):
    """A batch leaves when it is full, or when `patience` chunks have come since its first.

    Calls leave in the order of their reads, so a batch that waits holds all later reads in memory.
    """

    def __init__(self, batch_chunks: int, patience: int) -> None:
        self._batch_chunks, self._patience = batch_chunks, patience
        self.position = 0  # chunks so far
        self._filling: dict[int, tuple[int, list[Item]]] = {}  # by length, oldest first

    def add(self, item: Item, length: int) -> list[list[Item]]:
        """Returns the batches that are due, as the other methods do."""
        _, batch = self._filling.setdefault(length, (self.position, []))
        batch.append(item)
        full = [self._filling.pop(length)[1]] if len(batch) == self._batch_chunks else []
        return full + self.advance(1)

    def advance(self, chunks: int) -> list[list[Item]]:
        """For signal that needs no batch, but takes memory all the same."""
        self.position += chunks
        return self._begun_by(self.position - self._patience)

    def rest(self) -> list[list[Item]]:
        return self._begun_by(self.position)

    def _begun_by(self, position: int) -> list[list[Item]]:
        lengths = [length for length, (begun, _) in self._filling.items() if begun <= position]
        return [self._filling.pop(length)[1] for length in lengths]
