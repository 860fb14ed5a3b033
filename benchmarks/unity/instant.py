"""A player that takes no time: it sends the same twelve agents, with 3DBall's spaces, again and again."""

from contextlib import suppress

import grpc

from etude.environments.unity.protocol import METHOD, SERVICE, Message
from tests.support.unity.academy import vector


def main(port: str) -> None:
    call = grpc.insecure_channel(f"localhost:{port}").unary_unary(f"/{SERVICE}/{METHOD}")

    def written(**output) -> bytes:
        return Message(header={"status": 200}, output=output).SerializeToString()

    infos = [{"id": number, "reward": 0.1, "observations": [vector([0.5] * 8)]} for number in range(12)]
    agents = {"by_brain": {"3DBall?team=0": {"infos": infos}}}
    call(
        written(
            introduction={"api_version": "1.5.0", "package_version": "3.0.0", "capabilities": {"base": True}}
        )
    )
    call(written())
    call(
        written(
            agents=agents, introduction={"brains": [{"name": "3DBall?team=0", "actions": {"continuous": 2}}]}
        )
    )
    usual = written(agents=agents)
    with suppress(grpc.RpcError):  # mlagents-envs may stop its server first
        while len(call(usual)) > 8:  # a goodbye is only a header
            pass
