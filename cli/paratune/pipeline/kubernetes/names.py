"""The names, labels and limits that the rendered manifests and the controller share."""

import re
from dataclasses import dataclass
from typing import Any

from paratune.storage.task import digest

Resource = dict[str, Any]  # This is a Kubernetes object in the JSON form of the API.

APP = "app.kubernetes.io/name"
# This tells a Job's pods from an earlier namesake's.
JOB_UID = "batch.kubernetes.io/controller-uid"
RUN = "paratune/run"  # Rendered controllers that write the same folder share its value.
CONTROLLER = "paratune/controller"  # A step's Jobs and pods carry their controller's uid in it.
STEP = "paratune/step"
STEP_ACCOUNT = "paratune/step-account"  # The controller's annotation that names the steps' account.
PIPELINE_VOLUME = "pipeline"
INPUTS, COMMAND = "inputs", "command"  # A user's program needs these two init containers.
_LONGEST = 57  # A name holds 63 characters, and the pods of an Indexed Job append their index.


def slug(text: str, length: int = 63) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower())[:length].strip("-")


def unique_name(readable: str, identity: object) -> str:
    return f"{slug(readable, _LONGEST - 9)}-{digest(identity)[:8]}"


def literal(text: str) -> str:
    """Escapes an argument, in which Kubernetes would expand $(NAME), even to a secret."""
    return text.replace("$", "$$")


def main_container(job: Resource) -> Resource:
    container: Resource = job["spec"]["template"]["spec"]["containers"][0]
    return container


@dataclass(frozen=True)
class Limits:
    max_jobs: int = 8  # A controller runs at most this many steps at once.
    start_timeout: int = 1800  # A step fails if its pod has not started after this many seconds.
