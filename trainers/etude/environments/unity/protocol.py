"""The messages of `protocol.proto`.

They come from its compiled descriptor, which unlike generated code suits every version of protobuf.
"""

from importlib.resources import files
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message_factory import GetMessages

SERVICE, METHOD = "communicator_objects.UnityToExternalProto", "Exchange"
API_VERSION, PACKAGE_VERSION = "1.5.0", "1.1.0"
GO_ON, STOP = 200, 400
STEP, RESET = 0, 1

Proto = Any  # a message of any type

_FILES = FileDescriptorSet.FromString((files("etude.environments.unity") / "protocol.binpb").read_bytes())
MESSAGES: dict[str, Proto] = {
    name.removeprefix("etude.unity."): it for name, it in GetMessages(_FILES.file).items()
}
Message = MESSAGES["Message"]
