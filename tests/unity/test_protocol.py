"""The messages, and what is read from them."""

import struct
from pathlib import Path

import numpy as np
import pytest
from grpc_tools import protoc

from etude.environments import unity
from etude.environments.unity.brains import Brain
from etude.environments.unity.channels import parameter_frames, stats_in
from etude.environments.unity.errors import Malformed
from etude.environments.unity.protocol import MESSAGES, Message
from etude.host.builds import find_build
from etude.settings.samplers import Gaussian, MultiRangeUniform, Uniform
from tests.support.unity.academy import STATS, camera, entities, vector

PLANES = np.random.default_rng(0).integers(0, 256, (4, 5, 4), np.uint8)  # a shape that hides its order

# What the classes of mlagents-envs 1.1.0 write for the values in the tests below.
OUTPUT = (
    "0a0308c80112700a4d12480a014212430a413d0000003f4001480150075a0201006a1b0a010210011a01702a0b00ffffffff"
    "ffffffffff013201044201736a0c220a0a080000803f0000004070037d000080bf1a0163121f1205312e352e302a0f1a0104"
    "30013a01424a0508011a01023a05332e302e30"
)
INPUT = (
    "1a410a1d0a160a014212110a0f0a040000803f32040000003f3a010220012a0163122008091205312e352e301a05312e312e"
    "30220c0801100118012001300138012802"
)
PARAMETERS = (
    "1e894c530f81ea11a9d08224858604000d0000000100000063000000000000c03f1e894c530f81ea11a9d082248586040019"
    "00000001000000750100000005000000000000000000803f000000401e894c530f81ea11a9d0822485860400190000000100"
    "00006701000000050000000100000000004040000080401e894c530f81ea11a9d082248586040025000000010000006d0100"
    "00000500000002000000040000000000803f000000400000404000008040"
)


def test_the_descriptor_is_that_of_the_proto_file():
    folder = Path(unity.__file__).parent
    assert protoc.main(["protoc", f"-I{folder}", "--descriptor_set_out=new", "protocol.proto"]) == 0
    assert Path("new").read_bytes() == (folder / "protocol.binpb").read_bytes()


def test_an_output_is_read_as_ml_agents_writes_it():
    sensor = {
        "shape": [2],
        "compression": 1,
        "pngs": b"p",
        "channel_mapping": [0, -1],
        "axes": [4],
        "name": "s",
    }
    info = {"reward": 0.5, "done": True, "timed_out": True, "id": 7, "forbidden": [True, False], "group": 3}
    info |= {"group_reward": -1, "observations": [sensor, {"floats": {"values": [1, 2]}}]}
    brain = {
        "name": "B",
        "old_sizes": [4],
        "old_is_continuous": True,
        "actions": {"continuous": 1, "branches": [2]},
    }
    assert Message.FromString(bytes.fromhex(OUTPUT)) == Message(
        header={"status": 200},
        output={
            "agents": {"by_brain": {"B": {"infos": [info]}}, "side_channel": b"c"},
            "introduction": {"api_version": "1.5.0", "package_version": "3.0.0", "brains": [brain]},
        },
    )


def test_an_input_is_written_as_ml_agents_writes_it():
    able = dict.fromkeys(MESSAGES["Capabilities"].DESCRIPTOR.fields_by_name, True)
    welcome = {
        "seed": 9,
        "api_version": "1.5.0",
        "package_version": "1.1.0",
        "capabilities": able,
        "num_areas": 2,
    }
    actions = {"actions": [{"old_values": [1], "continuous": [0.5], "discrete": [2]}]}
    orders = {"by_brain": {"B": actions}, "command": 1, "side_channel": b"c"}
    assert Message(input={"orders": orders, "welcome": welcome}).SerializeToString().hex() == INPUT


def test_parameters_are_written_as_ml_agents_writes_them():
    parameters = {
        "c": 1.5,
        "u": Uniform(min_value=1, max_value=2, seed=5),
        "g": Gaussian(mean=3, st_dev=4, seed=5),
        "m": MultiRangeUniform(intervals=((1, 2), (3, 4)), seed=5),
    }
    assert parameter_frames(parameters, seed=0, player=0).hex() == PARAMETERS


def test_floats_need_not_be_packed():
    unpacked = b"".join(b"\x0d" + struct.pack("<f", it) for it in (1, 2))
    assert MESSAGES["Floats"].FromString(unpacked).values == [1, 2]


def seen(*sensors, later=None, package=(3, 0), **brain):
    first = MESSAGES["AgentInfo"](observations=sensors)
    own = Brain(MESSAGES["Brain"](**brain or {"actions": {"continuous": 1}}), first, (1, 5), package)
    buffers = own.spaces.empty_observations(1)
    own.read([MESSAGES["AgentInfo"](observations=later) if later else first], buffers, np.array([0]))
    return own.spaces, [buffer[0] for buffer in buffers]


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("form", [{}, {"gray": True}, {"compressed": False}])
@pytest.mark.parametrize("has_axes", [True, False])
def test_every_form_of_a_camera_gives_the_same_picture(channels_last, form, has_axes):
    sensor = camera(PLANES, channels_last, **form) | ({} if has_axes else {"axes": []})
    # The axes are believed before the version.
    spaces, (image,) = seen(sensor, package=(2, 3) if channels_last != has_axes else (3, 0))
    (leaf,) = spaces.observations
    assert leaf.image_sides == (5, 4)
    np.testing.assert_allclose(image / leaf.high[0], PLANES / 255, atol=1e-6)


def test_with_no_mapping_one_channel_is_a_mean_and_several_are_the_first():
    sensor = camera(PLANES) | {"channel_mapping": []}
    np.testing.assert_array_equal(seen(sensor)[1][0], PLANES)
    gray = seen(sensor | {"shape": [1, 5, 4]})[1][0]
    np.testing.assert_array_equal(gray[0], PLANES[:3].mean(0).round())


def test_a_mapping_may_reorder_and_drop():
    sensor = camera(PLANES[:3]) | {"shape": [2, 5, 4], "channel_mapping": [1, -1, 0]}
    np.testing.assert_array_equal(seen(sensor)[1][0], PLANES[[2, 0]])


def test_a_policy_keeps_its_type_of_image_when_the_compression_changes():
    raw, compressed = camera(PLANES, compressed=False), camera(PLANES)
    np.testing.assert_array_equal(seen(compressed, later=[raw])[1][0], PLANES)
    np.testing.assert_allclose(seen(raw, later=[compressed])[1][0], PLANES / 255, atol=1e-6)


def test_only_a_table_of_variable_size_is_a_set():
    rows = entities([[1, 2]], 3)
    assert [leaf.kind for leaf in seen(rows, rows | {"axes": [1, 1]})[0].observations] == [
        "entities",
        "continuous",
    ]


@pytest.mark.parametrize(("is_continuous", "sizes", "widths"), [(True, [3], (3, 0)), (False, [3, 2], (0, 5))])
def test_an_old_brain_gives_its_actions(is_continuous, sizes, widths):
    spaces, _ = seen(vector([1]), old_sizes=sizes, old_is_continuous=is_continuous)
    assert (spaces.continuous, spaces.choices) == widths


@pytest.mark.parametrize(
    ("sensor", "message"),
    [
        (vector([1]) | {"shape": [2**30]}, "the limit is 16,777,216 numbers"),
        (vector([1]) | {"shape": [-1, -1]}, "shapes"),
        (vector([1]) | {"shape": [2]}, "1 numbers for the sensor 0"),
        (camera(PLANES) | {"pngs": camera(PLANES)["pngs"][:-20]}, "1 whole pictures, and 2 are needed"),
        (camera(PLANES) | {"pngs": camera(PLANES)["pngs"][5:]}, "an unusable PNG"),
        (camera(PLANES) | {"shape": [4, 6, 4]}, "it is 4x5, and 4x6 was declared"),
        (camera(PLANES) | {"channel_mapping": [0, 1, 9]}, "does not give 4 channels"),
        (camera(PLANES) | {"compression": 2}, "unknown compression 2"),
    ],
)
def test_an_unusable_observation_says_why(sensor, message):
    with pytest.raises(Malformed, match=message):
        seen(sensor)


@pytest.mark.parametrize("actions", [{}, {"continuous": -1}, {"branches": [0]}, {"branches": [2**30]}])
def test_unusable_actions_are_refused_before_anything_is_made_for_them(actions):
    with pytest.raises(Malformed, match="A behavior needs an action"):
        seen(vector([1]), actions=actions)


@pytest.mark.parametrize("frames", [b"x", STATS + b"\xff" * 4, STATS + struct.pack("<ii", 4, -5)])
def test_a_broken_side_channel_says_so(frames):
    with pytest.raises(Malformed, match="cut short"):
        list(stats_in(frames))


@pytest.mark.parametrize(
    ("files", "name", "found"),
    [
        (["Game.x86_64"], "Game", "Game.x86_64"),
        (["Game.v2.x86_64"], "Game.v2", "Game.v2.x86_64"),
        (["Game.x86"], "Game.x86_64", "Game.x86"),
        (["Game/Game.x86_64", "Game/Game_Data/level0"], "Game", "Game/Game.x86_64"),
        (["Game.app/Contents/MacOS/Other"], "Game", "Game.app/Contents/MacOS/Other"),
        (["Game.txt"], "Game.txt", None),
        (["all/A.x86_64", "all/B.x86_64"], "all", None),
        ([], "x" * 5000, None),
    ],
)
def test_a_build_is_known_by_its_files(files, name, found):
    for file in map(Path, files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    assert find_build(name) == (found and Path(found))
