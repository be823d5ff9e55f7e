"""The routes that let other devices in, and out again."""

from typing import Any

import segno
from flask import Response, jsonify, request

from edged.core.errors import EdgedError
from edged.live.controls import Controls
from edged.server import schemas
from edged.server.api import Api
from edged.server.guard import cookie_name
from edged.server.pairing import CODE_SECONDS, Pairing
from edged.server.serve import Server

Json = dict[str, Any]
_COOKIE_SECONDS = 400 * 86_400  # the most that browsers allow


def add_pairing_routes(api: Api, pairing: Pairing, server: Server, controls: Controls) -> None:
    @api.route("GET /api/v1/network", schemas.Network, "board")
    def get_network() -> Json:
        """Whether other devices can connect, and which are paired."""
        return {
            "enabled": server.is_on_network,
            "fixed": server.is_always_on_network,
            "clients": [client.model_dump() for client in pairing.clients],
        }

    @api.route("PUT /api/v1/network", schemas.Network, "board")
    def change_network(body: schemas.NetworkChange) -> Json:
        """Start or stop listening on the network."""
        if server.is_always_on_network and not body.enabled:
            raise EdgedError("The setting `host` keeps edged on the network. Change it there.")
        if body.enabled:
            server.join_network()
        else:
            pairing.withdraw()
            server.leave_network()
        controls.choose(network=body.enabled)
        return get_network()

    @api.route("POST /api/v1/invitation", schemas.Invitation, "board")
    def invite() -> Json:
        """Make a code with which one device can pair, and its QR code for each address."""
        if not (urls := server.network_urls()):
            raise EdgedError(
                "The board is on no network. Join a Wi-Fi network, or a phone's hotspot."
                if server.is_on_network
                else "Other devices are not allowed to connect. Allow them first."
            )
        code = pairing.invite()
        links = [
            # After the #, the code reaches no log and no Referer.
            {"interface": name, "url": url, "qr_rows": _qr_rows(f"{url}/#/pair/{code}")}
            for name, url in urls
        ]
        return {"code": code, "seconds": CODE_SECONDS, "links": links}

    @api.route("DELETE /api/v1/invitation", schemas.Done, "board")
    def withdraw_invitation() -> Json:
        """Make the code worthless."""
        pairing.withdraw()
        return {"message": "The code is withdrawn."}

    @api.route("POST /api/v1/clients", schemas.Token, "anyone")
    def pair(body: schemas.PairingRequest) -> Response:
        """Trade the code for a token. A browser gets it as a cookie too."""
        token = pairing.pair(body.code, body.name, request.remote_addr or "")
        response = jsonify(token=token)
        name = cookie_name(request)
        response.set_cookie(name, token, _COOKIE_SECONDS, httponly=True, samesite="Strict")
        return response

    @api.route("DELETE /api/v1/clients/<client_id>", schemas.Done, "board")
    def revoke(client_id: str) -> Json:
        """Shut a paired device out, at once."""
        pairing.revoke(client_id)
        return {"message": "The device is revoked."}


def _qr_rows(text: str) -> list[str]:
    return ["".join(map(str, row)) for row in segno.make_qr(text, error="m").matrix]
