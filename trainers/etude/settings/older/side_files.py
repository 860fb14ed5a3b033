"""The old curriculum and sampler blocks, in files of their own or inside a config."""

from pathlib import Path

from etude.settings.base import nearest
from etude.settings.reading import read_file
from etude.settings.tree import Place, Report, Tree, is_blank, renamed, section, text_at

_CRITERIA_KEYS = ("measure", "min_lesson_length", "signal_smoothing")
_CURRICULUM_KEYS = (*_CRITERIA_KEYS, "thresholds", "parameters")
_INTERVAL_KEYS = ("resampling-interval", "resampling_interval")


def is_curriculum(tree: Tree) -> bool:
    return any({"thresholds", "parameters"} <= section(block).keys() for block in (tree, *tree.values()))


def is_sampler(tree: Tree) -> bool:
    return "resampling-interval" in tree or any("sampler-type" in section(block) for block in tree.values())


def with_curriculum_file(tree: Tree, path: Path, report: Report) -> Tree:
    """Merge in blocks by behavior, one block in a file named after its behavior, or a folder of those."""
    for file in (sorted(path.glob("*.json")) or [path]) if path.is_dir() else [path]:
        blocks = section(read_file(file, report).tree)
        if "parameters" in blocks:
            blocks = {text_at(file.stem, Place(str(file))): blocks}
        if any("parameters" in section(block) for block in blocks.values()):
            tree = with_curricula(tree, blocks, report)
        else:
            report.error(Place(str(file)), "This is not a curriculum file: no block in it has 'parameters'.")
    return tree


def with_sampler_file(tree: Tree, path: Path, report: Report) -> Tree:
    block = section(read_file(path, report).tree)
    if not is_sampler(block):
        report.error(Place(str(path)), "This is not a sampler file: nothing in it has a 'sampler-type'.")
        return tree
    return with_samplers(tree, block, report)


def with_curricula(tree: Tree, blocks: Tree, report: Report) -> Tree:
    for behavior, block in blocks.items():
        if isinstance(block, dict):
            tree = _with_parameters(tree, _curriculum(behavior, block, report), report)
        elif not is_blank(block):
            report.error(behavior, "Expected a curriculum with 'thresholds' and 'parameters'.")
    return tree


def _curriculum(behavior: str, block: Tree, report: Report) -> Tree:
    """Lesson i of each parameter has value i and threshold i. Every change reset the environment."""
    for key in block:
        if key not in _CURRICULUM_KEYS:
            report.error(key, f"Unknown key.{nearest(key, _CURRICULUM_KEYS)}")
    thresholds, parameters = block.get("thresholds", []), block.get("parameters")
    if not isinstance(thresholds, list) or not isinstance(parameters, dict):
        report.error(behavior, "A curriculum needs a list of 'thresholds' and a section of 'parameters'.")
        return {}
    shared = {key: value for key, value in block.items() if key in _CRITERIA_KEYS}
    criteria = [
        {renamed(threshold, "threshold"): threshold, **shared, "behavior": behavior, "require_reset": True}
        for threshold in thresholds
    ]
    translated = {}
    for name, values in parameters.items():
        if not isinstance(values, list) or len(values) != len(thresholds) + 1:
            report.error(
                name, f"Expected a list of {len(thresholds) + 1} values, one more than the thresholds."
            )
            continue
        lessons = [
            {"name": f"Lesson{index}", "value": value, "completion_criteria": leave}
            for index, (value, leave) in enumerate(zip(values, [*criteria, None], strict=True))
        ]
        translated[name] = {"curriculum": lessons}
    return translated


def with_samplers(tree: Tree, block: Tree, report: Report) -> Tree:
    interval = {
        renamed(key, "resampling_interval"): value for key, value in block.items() if key in _INTERVAL_KEYS
    }
    parameters = {}
    for name, written in block.items():
        if isinstance(written, dict):
            parameters[name] = interval | _sampler(written)
        elif name not in _INTERVAL_KEYS:
            parameters[name] = written
    return _with_parameters(tree, parameters, report)


def _sampler(written: Tree) -> Tree:
    for key, kind in written.items():
        if key == "sampler-type":
            return {
                renamed(key, "sampler_type"): str(kind).replace("_", ""),  # multirange_uniform
                "sampler_parameters": {name: value for name, value in written.items() if name != key},
            }
    return written


def _with_parameters(tree: Tree, parameters: Tree, report: Report) -> Tree:
    existing = tree.get("environment_parameters")
    if not is_blank(existing) and not isinstance(existing, dict):
        return tree  # the schema reports it
    for name in parameters:
        if name in section(existing):
            report.warn(name, "This parameter is defined twice; this definition is the one used.")
    return {**tree, "environment_parameters": section(existing) | parameters}
