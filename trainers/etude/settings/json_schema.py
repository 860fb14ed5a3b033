"""The JSON Schema of a settings file, for editors: the resolved shape plus the short forms that files use."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from etude.host.plugins import TRAINERS, registered
from etude.settings.bases import EXTENDS
from etude.settings.samplers import SAMPLERS
from etude.settings.schema import Settings
from etude.settings.trainers import HYPERPARAMETERS

_TEXT = {"type": "string"}
_NULL = {"type": "null"}
_CONSTANT = {"type": ["number", "string", "boolean", "array"]}
_NUMBER_AS_TEXT = r"^[-+]?[0-9_.]+([eE][-+]?[0-9]+)?$"  # what YAML 1.1 makes of 3e-4, and YAML 1.2 of 1_000


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return super().int_schema(schema) | {"type": ["integer", "string"], "pattern": _NUMBER_AS_TEXT}

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        return super().float_schema(schema) | {"type": ["number", "string"], "pattern": _NUMBER_AS_TEXT}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """Only a scalar's default is worth showing: a section's is that of its keys."""
        described = self.generate_inner(schema["schema"])
        default = schema.get("default")
        return described | {"default": default} if isinstance(default, str | int | float) else described


def json_schema() -> dict[str, Any]:
    schema = Settings.model_json_schema(schema_generator=_Generator)
    models = schema["$defs"]
    _choose_hyperparameters(models["BehaviorSettings"])
    _add_parameter_forms(models)
    _add_aliases(schema, models)
    _add_extends(schema, models)
    for name in ("BehaviorSettings", "EnvSettings", "CheckpointSettings", "NetworkSettings", "RewardSignals"):
        models[name]["type"] = ["object", "null"]  # an empty section
    return {"$schema": _Generator.schema_dialect, **schema, "title": "Etude settings"}


def _ref(name: str) -> dict[str, str]:
    return {"$ref": f"#/$defs/{name}"}


def _or(schema: JsonSchemaValue, *others: JsonSchemaValue) -> JsonSchemaValue:
    description = {key: value for key, value in schema.items() if key == "description"}
    return {"anyOf": [schema, *others], **description}


def _when(key: str, value: str, then_key: str, model: str) -> JsonSchemaValue:
    return {
        "if": {"properties": {key: {"const": value}}, "required": [key]},
        "then": {"properties": {then_key: _or(_ref(model), _NULL)}},
    }


def _choose_hyperparameters(behavior: JsonSchemaValue) -> None:
    """A plugin's may be any."""
    keys, built_in = behavior["properties"], {"enum": list(HYPERPARAMETERS)}
    keys["trainer_type"]["anyOf"] = [{"enum": [*HYPERPARAMETERS, *registered(TRAINERS)]}, {"pattern": ".:."}]
    behavior["allOf"] = [
        _when("trainer_type", trainer, "hyperparameters", model.__name__)
        for trainer, model in HYPERPARAMETERS.items()
    ]
    behavior["if"] = {"properties": {"trainer_type": built_in}}
    behavior["then"] = {
        "properties": {"hyperparameters": {"anyOf": [*keys["hyperparameters"].pop("anyOf"), _NULL]}}
    }


def _add_parameter_forms(models: JsonSchemaValue) -> None:
    keys = {"sampler_type": {"enum": list(SAMPLERS)}, "sampler_parameters": {"type": ["object", "null"]}}
    cases = [
        _when("sampler_type", name, "sampler_parameters", kind.__name__) for name, kind in SAMPLERS.items()
    ]
    models["Sampler"] = {
        "type": "object",
        "properties": keys,
        "required": list(keys),
        "additionalProperties": False,
        "allOf": cases,
    }
    value = _or(_ref("Sampler"), _CONSTANT) | {"description": "A constant or a sampler"}
    models["Lesson"]["properties"]["value"] = value
    parameter = models["Parameter"]
    parameter["properties"] |= {
        "value": value,
        **keys,
        "target": _or(parameter["properties"]["target"], _TEXT),
    }
    parameter["oneOf"] = [{"required": form} for form in (parameter.pop("required"), ["value"], list(keys))]
    parameter["allOf"] = cases
    models["Parameter"] = _or(parameter, _CONSTANT)


def _add_extends(schema: JsonSchemaValue, models: JsonSchemaValue) -> None:
    """The key itself, and the nulls that remove what a base has."""
    keys = schema["properties"]
    keys[EXTENDS] = {
        "description": "A config, or a list of them, whose settings this one starts from",
        "anyOf": [_TEXT, {"type": "array", "items": _TEXT}, _NULL],
    }
    for named in (
        keys["environment_parameters"],
        keys["stop"],
        models["EvaluationSettings"]["properties"]["parameters"],
        models["SweepSettings"]["properties"]["parameters"],
    ):
        named["additionalProperties"] = _or(named["additionalProperties"], _NULL)
        named["type"] = ["object", "null"]


def _add_aliases(schema: JsonSchemaValue, models: JsonSchemaValue) -> None:
    for name in ("Reference", "EncoderReference"):
        models[name]["properties"]["class"] = models[name]["properties"].pop("name")
        models[name] = _or(models[name] | {"required": ["class"]}, _TEXT)
    models["StopRule"] = {"type": ["number", "string"], "pattern": r"^([<>]=)?\s*[-+.0-9]"}
    models["SweepRange"] = _or(models["SweepRange"], {"type": "array", "minItems": 1})
    environment = models["EnvSettings"]["properties"]
    environment["env_path"] = environment["env"]
    environment["env_args"] = _or(environment["env_args"], _NULL)
    for keys, key in ((environment, "wrappers"), (schema["properties"], "callbacks")):
        keys[key] = _or(keys[key], _ref("Reference"), _NULL)
    for signal in ("CuriositySignal", "RNDSignal", "GAILSignal"):
        models[signal]["properties"]["encoding_size"] = {"type": ["integer", "null"], "deprecated": True}
