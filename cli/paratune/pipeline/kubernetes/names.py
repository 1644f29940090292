"""Names, labels and arguments as Kubernetes takes them."""

import re
from typing import Any

from paratune.storage.task import digest

Resource = dict[str, Any]  # as the API's JSON has it

APP = "app.kubernetes.io/name"
JOB = "batch.kubernetes.io/job-name"
RUN = "paratune/run"  # on rendered controllers: the same for all that write one folder
CONTROLLER = "paratune/controller"  # on a step's Jobs and pods: its controller's uid
STEP = "paratune/step"
_LONGEST = 57  # of 63, since the pods of an Indexed Job add their index to it


def slug(text: str, length: int = 63) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower())[:length].strip("-")


def unique_name(readable: str, identity: object) -> str:
    return f"{slug(readable, _LONGEST - 9)}-{digest(identity)[:8]}"


def literal(text: str) -> str:
    """Kubernetes would expand $(NAME) in an argument, even to a secret."""
    return text.replace("$", "$$")


def main_container(job: Resource) -> Resource:
    container: Resource = job["spec"]["template"]["spec"]["containers"][0]
    return container
