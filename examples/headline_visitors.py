"""Made-up visitors for the headline tutorial: python examples/headline_visitors.py HOST:PORT

`visit` holds the two requests that a real site would make.
"""

import random
import sys
import time

from client import call

VISITS = 1_500
HEADLINES = {"Save time": 0.08, "Save money": 0.3, "Start today": 0.12}  # the chance of a sign-up
IMAGES = {"team.jpg": 0.6, "product.jpg": 1.0}  # and what the image leaves of it


def visit(address: str, person: str, luck: random.Random) -> bool:
    page = call(address, "POST", "/v1/pages/hero/served", {"person": person})
    variant = page["variant"]
    signs_up = luck.random() < HEADLINES[variant["headline"]] * IMAGES[variant["image"]]
    if signs_up:
        call(address, "POST", f"/v1/pages/hero/served/{page['id']}/conversions", {"key": "sign-up"})
    return signs_up


if __name__ == "__main__":
    chance = random.Random(0)
    for done in range(250, VISITS + 1, 250):
        sign_ups = sum(visit(sys.argv[1], f"v{done - at}", chance) for at in range(250))
        print(f"{done:5,} visits: {sign_ups} sign-ups in the last 250")
        time.sleep(1)  # the service counts and learns about once a second
