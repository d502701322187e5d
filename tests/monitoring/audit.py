"""What the API server has logged of the ServiceAccount."""

import json

from testbed import ControlPlane, TestbedError
from testbed.deployed import ACCOUNT


class Audit:
    """From the moment that it is made."""

    def __init__(self, plane: ControlPlane) -> None:
        self._log = plane.audit_logs[0]
        self._earlier = self._log.stat().st_size

    def forbidden(self) -> list[str]:
        """The requests that were refused. Fails if there were none at all."""
        # The last line may be half written.
        events = map(json.loads, self._log.read_bytes()[self._earlier :].split(b"\n")[:-1])
        own = [it for it in events if it["user"].get("username") == ACCOUNT]
        if not own:
            raise TestbedError("the ServiceAccount has asked nothing")
        return [it["requestURI"] for it in own if it["responseStatus"]["code"] == 403]
