"""The nodes of a training find each other through files in its saved state.

Each node writes a token when it arrives. Node 0 then announces a rendezvous, with its address and
those tokens. A new token, as from a pod that replaces a lost one, makes it announce another. So a
file that a dead node has left behind is never waited on for long.
"""

import json
import socket
import uuid
from contextlib import suppress
from typing import NamedTuple

from paratune.errors import InputError, ParatuneError
from paratune.storage.workspace import Workspace
from paratune.training.settings import Nodes


class Rendezvous(NamedTuple):
    address: str
    port: int
    tokens: list[str]  # There is one for each node.

    @classmethod
    def at(cls, address: str, others: list[str]) -> "Rendezvous":
        """Calls a rendezvous on a port that is free on this machine."""
        with socket.socket() as probe:
            probe.bind(("", 0))
            return cls(address, probe.getsockname()[1], [uuid.uuid4().hex, *others])


class Lobby:
    def __init__(self, nodes: Nodes, workspace: Workspace) -> None:
        self._nodes, self._token = nodes, ""
        self._rendezvous = workspace.state / "rendezvous.json"
        self._arrivals = [workspace.state / f"node-{rank}" for rank in range(1, nodes.count)]
        workspace.preparations.update(file.name for file in (self._rendezvous, *self._arrivals))

    def arrive(self) -> None:
        if self._nodes.rank:
            self._token = uuid.uuid4().hex
            self._arrivals[self._nodes.rank - 1].write(self._token.encode())

    def next_rendezvous(self) -> Rendezvous | None:
        """Returns None while a node is missing."""
        if self._nodes.rank:
            return self._invitation()
        if not all(tokens := self._tokens()):
            return None
        rendezvous = Rendezvous.at(self._nodes.address or socket.gethostname(), tokens)
        self._rendezvous.write(json.dumps(rendezvous).encode())
        return rendezvous

    def has_replaced(self, rendezvous: Rendezvous) -> bool:
        with suppress(ParatuneError, OSError):  # A bucket that is briefly away stops no training.
            if self._nodes.rank:
                return self._invitation() not in (None, rendezvous)
            return self._tokens() != rendezvous.tokens[1:]
        return False

    def _tokens(self) -> list[str]:
        return [(file.read_if_present() or b"").decode() for file in self._arrivals]

    def _invitation(self) -> Rendezvous | None:
        content = self._rendezvous.read_if_present()
        rendezvous = Rendezvous(*json.loads(content)) if content else None
        if not rendezvous or self._token not in rendezvous.tokens:
            return None
        if len(rendezvous.tokens) != self._nodes.count:
            raise InputError(
                f"Node 0 has --nodes {len(rendezvous.tokens)}. Give every node the same."
            )
        return rendezvous
