"""The keys of a pipeline file, and their JSON Schema for editors."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from paratune.errors import InputError, unknown_name

PROGRAM = "program"  # This command runs the steps that have `run`.
TRAININGS = ("train", "finetune")
Label = Annotated[str, BeforeValidator(lambda v: str(v).lower() if isinstance(v, bool) else v)]
Quantity = Annotated[str, Field(pattern=r"^\d+(\.\d+)?([KMGT]i|[kMGT])$")]
Schema = dict[str, Any]
_REFERENCE = {"type": "string", "pattern": r"\$\{"}  # Any value may be written as a ${reference}.


class Section(BaseModel):
    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        for name in fields:
            if name not in cls.model_fields:
                raise ValueError(unknown_name("key", name, cls.model_fields))
        return {name: value for name, value in fields.items() if value is not None}

    @classmethod
    def parse(cls, fields: object, where: object) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            problem = first["msg"].removeprefix("Value error, ").removesuffix(".")
            if first["type"] == "model_type":
                problem = "expected keys and values"
            if first["type"] == "string_pattern_mismatch":
                problem = "write a size with its unit, such as 512Mi or 16Gi"
            place = ": ".join(map(str, (where, *first["loc"])))
            raise InputError(f"{place}: {problem}{'' if problem.endswith('?') else '.'}") from error


class Resources(Section):
    cpus: float = Field(default=1, gt=0, allow_inf_nan=False)
    cpu_limit: Annotated[float, Field(allow_inf_nan=False)] | bool = False  # True means `cpus`.
    gpus: int = Field(default=0, ge=0)
    memory: Quantity | None = None
    scratch: Quantity | None = None
    nodes: int = Field(default=1, ge=1, le=1000)  # A training gets the above on each of them.

    @model_validator(mode="after")
    def _limit_covers_request(self) -> Self:
        if not isinstance(self.cpu_limit, bool) and self.cpu_limit < self.cpus:
            raise ValueError("cpu_limit is below cpus. Raise it, or write true to make them equal")
        return self


class Toleration(Section):
    key: str | None = None
    operator: Literal["Equal", "Exists"] | None = None
    value: Label | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    tolerationSeconds: int | None = None  # This is spelled as in Kubernetes.


class Placement(Section):
    """Says on which nodes and with which account a step's pods run. The local runner ignores it."""

    image: str | None = None
    node_selector: dict[str, Label] = {}
    tolerations: list[Toleration] = []
    labels: dict[str, Label] = {}
    runtime_class: str | None = None
    service_account: str | None = None
    pull_secrets: list[str] = []
    secrets: list[str] = []  # The entries of these Secrets become environment variables.
    parallel_shards: int | None = Field(default=None, ge=1)
    retries: int = Field(default=3, ge=0)


class StepFields(Section):
    command: str
    run: list[Label] | None = None  # A step with a program of the user's has this and no command.
    inputs: Any = None
    image: str | None = None
    arguments: Any = None
    options: dict[str, Any] = {}
    shards: int = Field(default=1, ge=1, le=10_000)
    resources: Resources = Resources()
    kubernetes: Placement = Placement()
    show: str | None = None  # This file of the output is printed when the run ends.

    @model_validator(mode="before")
    @classmethod
    def _command_or_program(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        if fields.get("run") is None:
            if stray := [key for key in ("inputs", "image") if fields.get(key)]:
                raise ValueError(f"only a step with `run` has `{stray[0]}`")
            return fields
        if not isinstance(fields["run"], list) or not fields["run"]:
            raise ValueError(
                "`run` is a list of a program and its arguments, as in [python, filter.py]. "
                "No shell reads it"
            )
        if stray := [key for key in ("command", "arguments", "options") if fields.get(key)]:
            raise ValueError(f"a step with `run` has no `{stray[0]}`")
        options = {"input": fields.get("inputs"), "image": fields.get("image") or None}
        return fields | {"command": PROGRAM, "options": options, "arguments": fields["run"]}

    @model_validator(mode="after")
    def _can_be_split(self) -> Self:
        if self.resources.nodes > 1 and self.command not in TRAININGS:
            raise ValueError(f"only {' and '.join(TRAININGS)} can span nodes. Others take shards")
        if self.command == PROGRAM and self.shards > 1:
            raise ValueError("a program of your own has no shards. Repeat the step with `for`")
        return self


class PipelineFile(Section):
    extends: str | None = None
    description: str = ""
    parameters: dict[str, Any] = {}
    defaults: dict[str, Any] = {}  # These give every step `resources` and `kubernetes`.
    steps: dict[str, dict[str, Any] | None] = {}


def json_schema(commands: Sequence[str]) -> Schema:
    step, file = _section(StepFields), _section(PipelineFile)
    shared = {"resources": _layers("#/$defs/Resources"), "kubernetes": _layers("#/$defs/Placement")}
    step["properties"] |= {
        **shared,
        "command": {"anyOf": [{"enum": list(commands)}, _REFERENCE]},
        "options": _layers("#/$defs/Options"),
        "for": {"anyOf": [{"type": "object"}, _REFERENCE]},
        **{key: {"type": ["string", "array"]} for key in ("if", "unless")},
        "as": {"type": "string"},
    }
    del step["required"]
    step["oneOf"] = [{"required": ["command"]}, {"required": ["run"]}]
    word = {"type": ["string", "number", "boolean"]}
    step["properties"]["run"] = {"anyOf": [{"type": "array", "items": word}, _REFERENCE]}
    file["properties"] |= {
        "defaults": {"type": "object", "properties": shared, "additionalProperties": False},
        "steps": {"type": "object", "additionalProperties": {"anyOf": [step, {"type": "null"}]}},
    }
    parts = {model.__name__: _section(model) for model in (Resources, Placement, Toleration)}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **file,
        "$defs": {**parts, "Options": {"type": "object"}},
    }


def _section(model: Any) -> Schema:
    """Returns the model's schema, widened to allow references and labels that look like numbers."""
    schema: Schema = model.model_json_schema()
    schema.pop("$defs", None)
    for each in schema["properties"].values():
        if each.get("additionalProperties") == {"type": "string"}:
            each["additionalProperties"] = {"type": ["string", "number", "boolean"]}
    properties = {n: {"anyOf": [each, _REFERENCE]} for n, each in schema["properties"].items()}
    return schema | {"properties": properties, "additionalProperties": False}


def _layers(target: str) -> Schema:
    """Returns the schema of a mapping, or of a list of mappings that are merged in order."""
    layer = {"anyOf": [{"$ref": target}, _REFERENCE]}
    return {"anyOf": [layer, {"type": "array", "items": layer}]}
