"""Check a Messages API fixture against the Anthropic SDK's own Message type."""

import json
import sys
from pathlib import Path

from anthropic.types import Message
from pydantic import ValidationError


def main(fixture: Path) -> None:
    responses = json.loads(fixture.read_bytes())["responses"]
    if not responses:
        sys.exit(f"{fixture}: there are no responses")
    for index, response in enumerate(responses):
        try:
            # The SDK's models accept unknown fields unless told otherwise.
            Message.model_validate(response.get("json"), strict=True, extra="forbid")
        except ValidationError as error:
            sys.exit(f"{fixture}: responses[{index}]: {error}")
    print(f"{fixture}: {len(responses)} responses match anthropic.types.Message")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Usage: check_chat_fixtures.py FIXTURE")
    main(Path(sys.argv[1]))
