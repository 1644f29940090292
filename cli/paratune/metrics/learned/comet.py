"""comet:NAME runs one of Unbabel's COMET models, such as wmt22-comet-da or CometKiwi."""

import re
from typing import Any

from paratune.engines.protocols import Runtime
from paratune.errors import InputError
from paratune.metrics.learned.base import LearnedMetric, MetricNetwork, Passage, SegmentTexts
from paratune.metrics.learned.checkpoint import ModelFiles

# For each class of model, the texts that it reads and the settings that it assumes by default.
_CLASSES: dict[str, dict[str, Any]] = {
    "regression_metric": {"input_segments": ["mt", "src", "ref"]},
    "referenceless_regression_metric": {"input_segments": ["mt", "src"]},
    "unified_metric": {
        "input_segments": ["mt", "src", "ref"],
        "layer_transformation": "sparsemax",
    },
}
_ENCODERS = ("XLM-RoBERTa", "XLM-RoBERTa-XL", "MiniLM")


class Comet(LearnedMetric):
    title = "COMET"

    def _check(self, settings: ModelFiles) -> None:
        if (encoder := _hyperparameters(settings).get("encoder_model")) not in (None, *_ENCODERS):
            raise InputError(
                f"{settings.name} has the encoder {encoder}, and paratune runs only "
                f"{', '.join(_ENCODERS)}."
            )

    def _load(self, files: ModelFiles, runtime: Runtime) -> MetricNetwork:
        from paratune.metrics.learned.comet_network import JointNetwork, SeparateNetwork
        from paratune.metrics.learned.weights import NamedTensors, read_tensors

        written = _hyperparameters(files)
        stored = read_tensors(files, _checkpoint_name(files))
        kind = written["class_identifier"]
        settings = _settings(_CLASSES[kind] | written, stored)
        self._joint = kind == "unified_metric"
        texts = (settings if self._joint else _CLASSES[kind])["input_segments"]
        self.needs_source, self.reads_reference = "src" in texts, "ref" in texts
        if not (self.needs_source or self.reads_reference):
            raise InputError(f"{files.name} reads neither a source nor a reference.")
        # UniTE reads a reference if there is one, and can do with the source alone.
        self.needs_reference = self.reads_reference and not (self._joint and self.needs_source)
        weights = NamedTensors(stored["state_dict"])
        if self._joint:
            return JointNetwork(files, settings, weights, runtime)
        return SeparateNetwork(files, settings, weights, runtime, self.reads_reference)

    def _passages(self, comparison: SegmentTexts) -> list[Passage]:
        hypothesis, source, reference = comparison
        others = [t for t in (source if self.needs_source else None, reference) if t is not None]
        if not self._joint:
            return [(text,) for text in (hypothesis, *others)]
        together = [(hypothesis, *others)] if len(others) > 1 else []
        return [*((hypothesis, other) for other in others), *together]


def _hyperparameters(files: ModelFiles) -> dict[str, Any]:
    import yaml

    try:
        settings = yaml.safe_load(files.file("hparams.yaml").read_bytes())
    except yaml.YAMLError as error:
        reason = " ".join(str(error).split())
        raise InputError(f"{files.name}/hparams.yaml is not plain YAML: {reason}") from error
    kind = settings.get("class_identifier") if isinstance(settings, dict) else None
    if str(kind) not in _CLASSES:
        raise InputError(
            f"{files.name} is a COMET model of the class {kind}, and paratune runs only "
            f"{', '.join(_CLASSES)}. Run it with comet-score, and bring its scores with --scores."
        )
    return dict(settings)


def _settings(written: dict[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
    """COMET prefers the checkpoint's own settings to those that are written in hparams.yaml.

    There are two exceptions. People edit that file to name a local encoder. And until April 2025,
    when Lightning was at 2.5, COMET trained every unified metric with a softmax, even where it
    recorded sparsemax (its issues 195 and 244). Newer copies of CometKiwi say `sparsemax_patch`.
    """
    settings: dict[str, Any] = written | stored.get("hyper_parameters", {})
    lightning = re.findall(r"\d+", str(stored.get("pytorch-lightning_version", "")))
    is_older = written["class_identifier"] == "unified_metric" and [*map(int, lightning)] < [2, 5]
    if is_older or written.get("layer_transformation") == "sparsemax_patch":
        settings["layer_transformation"] = "softmax"
    if "pretrained_model" in written:
        settings["pretrained_model"] = written["pretrained_model"]
    return settings


def _checkpoint_name(files: ModelFiles) -> str:
    """Published models have a model.ckpt, and comet-train names its checkpoints by epoch."""
    found = [f"checkpoints/{path.name}" for path in files.folder.glob("checkpoints/*.ckpt")]
    return found[0] if len(found) == 1 else "checkpoints/model.ckpt"
