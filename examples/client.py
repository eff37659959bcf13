"""Report a purchase and get picks: python examples/client.py HOST:PORT PERSON ITEM

If the service has a token, put it in NEARWISE_TOKEN.
"""

import json
import os
import random
import sys
import time
import uuid
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import quote

ATTEMPTS = 8  # over about 13 seconds
BUSY = {502, 503, 504}


def call(address: str, method: str, path: str, body: Any = None) -> Any:
    """Tries again while the service is away or busy. Any other refusal is for you to fix."""
    headers = {"Content-Type": "application/json"}
    if token := os.environ.get("NEARWISE_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    for attempt in range(ATTEMPTS):
        if attempt:
            time.sleep(0.05 * 2**attempt * random.uniform(0.5, 1.5))
        try:
            with closing(HTTPConnection(address, timeout=15)) as connection:
                connection.request(method, path, json.dumps(body or {}), headers)
                answer = connection.getresponse()
                text = answer.read().decode()
        except (OSError, HTTPException) as error:
            problem = f"no answer: {error}"
            continue
        if answer.status < 300:
            return json.loads(text or "null")
        problem = f"{answer.status} {text}"
        if answer.status not in BUSY:
            break
    raise RuntimeError(f"{method} {path}: {problem}")


if __name__ == "__main__":
    address, person, item = sys.argv[1:]
    path = f"/v1/people/{quote(person, safe='')}"
    # Every attempt has the same key, so the purchase counts once. An order line's id is a good key.
    event = {"item": item, "event": "purchase", "key": str(uuid.uuid4())}
    call(address, "POST", f"{path}/events", event)
    for pick in call(address, "POST", f"{path}/picks", {"count": 3})["picks"]:
        print(pick["item"], pick["title"] or "")
