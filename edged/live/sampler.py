"""The process that does adaptive sampling. It has an engine of its own, and waits for no file."""

import threading

from edged.adaptive.messages import Orders, Status
from edged.adaptive.sampler import Sampler
from edged.core.errors import EdgedError
from edged.core.settings import Settings
from edged.live.child import Parent


def main() -> None:
    parent = Parent()
    settings, orders = parent.receive(), parent.receive()
    assert isinstance(settings, Settings)
    assert isinstance(orders, Orders)
    try:
        sampler = Sampler(settings, orders, parent.send)

        def follow() -> None:
            while isinstance(later := parent.receive(), Orders):
                sampler.orders = later

        threading.Thread(target=follow, daemon=True).start()
        sampler.run()
        parent.send(Status("off", figures=sampler.status.figures))
    except EdgedError as error:
        parent.send(Status("error", " ".join([str(error), *error.details])))
