import json

from paratune.commands.catalog import stage_names
from paratune.commands.printing import print_lines


def schema() -> None:
    """Print the JSON Schema of pipeline files, for editors.

    \b
    paratune schema > pipeline.schema.json
    """
    from paratune.pipeline.json_schema import json_schema

    print_lines([json.dumps(json_schema(stage_names()), indent=1)])
