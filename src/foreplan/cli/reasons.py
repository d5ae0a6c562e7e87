"""`--why STATE`: one state's backup, after the summary or inside the JSON object."""

import json
from typing import Any

from foreplan.support.errors import InputError


def reason(result: Any, state: str | None) -> Any:
    """Ask before any file is written, so that a mistyped state leaves nothing half done."""
    try:
        return None if state is None else result.why(state)
    except InputError as error:
        raise InputError(f"--why: {error}") from None


def with_reason(text: str, backup: Any, as_json: bool) -> str:
    if backup is None:
        return text
    from foreplan.cli.records import strict
    from foreplan.core.labels import label_text
    from foreplan.support.words import printable

    if not as_json:
        return "\n".join([text, "", *map(printable, backup.text().split("\n"))])
    record = backup.to_dict() | {"state": label_text(backup.state)}
    for action in record["actions"]:  # labels are written as in the keys of `values` and `policy`
        action["action"] = label_text(action["action"])
        for outcome in action["outcomes"]:
            if outcome["next_state"] is not None:
                outcome["next_state"] = label_text(outcome["next_state"])
    return f'{text.removesuffix("}")}, "why": {json.dumps(strict(record), allow_nan=False)}}}'
