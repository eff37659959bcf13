"""Made-up readers for the news tutorial: python examples/news_readers.py HOST:PORT

`visit` holds the two requests that a real site would make.
"""

import random
import sys
import time

from client import call

VISITS = 1_500
LOOKS = {"lead": 0.9, "second": 0.5, "side": 0.3}  # the chance that a reader sees each slot
FAVOURITES = {"phone": {"cup", "marathon"}, "desktop": {"rates", "rents"}}


def visit(address: str, luck: random.Random) -> int:
    device = luck.choice([*FAVOURITES])
    page = call(address, "POST", "/v1/pages/front/served", {"context": {"device": device}})
    clicked = [
        slot
        for slot, story in zip(page["slots"], page["items"], strict=True)
        if luck.random() < LOOKS[slot] * (0.6 if story in FAVOURITES[device] else 0.05)
    ]
    if clicked:
        call(address, "POST", f"/v1/pages/front/served/{page['id']}/clicks", {"slots": clicked})
    return len(clicked)


if __name__ == "__main__":
    chance = random.Random(0)
    for done in range(250, VISITS + 1, 250):
        clicks = sum(visit(sys.argv[1], chance) for _ in range(250))
        print(f"{done:5,} visits: {clicks} clicks in the last 250")
        time.sleep(1)  # the service counts and learns about once a second
