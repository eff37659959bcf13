"""Write the tutorials' files into the current folder. All their contents are made up."""

import csv
import random
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import product
from pathlib import Path

SHELVES = {
    "tea": ("teapot", "tea caddy", "tea strainer", "mug", "tea cosy"),
    "baking": ("cake tin", "rolling pin", "mixing bowl", "whisk", "apron"),
    "garden": ("trowel", "watering can", "plant pot", "bird feeder", "kneeling pad"),
    "desk": ("notebook", "pencil case", "desk lamp", "letter rack", "fountain pen"),
    "bath": ("towel", "soap dish", "bath mat", "candle", "mirror"),
    "picnic": ("hamper", "flask", "blanket", "lunch box", "cool bag"),
}
STYLES = "Blue", "Red", "Green", "Striped", "Spotted", "Plain"
PRODUCTS = [
    (shelf, style, name) for shelf in SHELVES for name, style in product(SHELVES[shelf], STYLES)
]

TROUBLES = {
    "delivery": (
        "my parcel has not arrived",
        "the tracking page says my parcel is still at the depot",
        "the courier took the parcel to the wrong address",
        "when will the courier deliver my order",
        "can you deliver to another address",
    ),
    "refund": (
        "I sent the {} back and have had no refund",
        "I would like to return the {} and get my money back",
        "how long does a refund take after a return",
        "please send me a return label for the {}",
    ),
    "damage": (
        "the {} was cracked when I unpacked it",
        "my new {} is scratched and dented",
        "the {} broke on the first day, can you replace it",
        "please replace the {}, it is cracked and broken",
    ),
    "account": (
        "I cannot log in to my account",
        "the link to reset my password does not work",
        "I forgot my password and cannot log in",
        "please change the email on my account",
    ),
}
OPENINGS = "", "Hello, ", "Hi there, ", "Good morning, ", "Sorry to bother you, but "
CLOSINGS = ".", ". Thanks!", ". Please help.", ". This is urgent.", ". Best wishes."


def products(luck: random.Random) -> Iterator[tuple]:
    yield "sku", "name", "shelf", "price"
    for at, (shelf, style, name) in enumerate(PRODUCTS):
        yield f"P{at:03}", f"{style} {name}", shelf, luck.randint(3, 29) + 0.5


def orders(luck: random.Random) -> Iterator[tuple]:
    """Each customer favours one shelf and one style."""
    yield "order_date", "customer_id", "sku", "quantity"
    fame = [luck.uniform(1, 3) for _ in PRODUCTS]
    for customer in range(400):
        shelf, style = [*SHELVES][customer % len(SHELVES)], luck.choice(STYLES)
        appeal = [
            known * (25 if one[0] == shelf else 1) * (5 if one[1] == style else 1)
            for known, one in zip(fame, PRODUCTS, strict=True)
        ]
        for day in sorted(luck.sample(range(180), luck.randint(1, 6))):
            for at in sorted({*luck.choices(range(len(PRODUCTS)), appeal, k=3)}):
                yield (
                    date(2025, 1, 1) + timedelta(day),
                    f"C{customer:03}",
                    f"P{at:03}",
                    luck.randint(1, 3),
                )


def tickets(luck: random.Random) -> Iterator[tuple]:
    """Only the first forty have a team."""
    yield "id", "message", "team"
    for at in range(600):
        team = [*TROUBLES][at % len(TROUBLES)] if at < 40 else luck.choice([*TROUBLES])
        trouble = luck.choice(TROUBLES[team]).format(luck.choice(PRODUCTS)[2])
        message = luck.choice(OPENINGS) + trouble + luck.choice(CLOSINGS)
        yield f"T{at:03}", message[0].upper() + message[1:], team if at < 40 else ""


def stories(_: random.Random) -> Iterator[tuple]:
    yield "id", "title", "section"
    yield "budget", "Council passes its budget", "politics"
    yield "mayor", "Three run for mayor", "politics"
    yield "bridge", "Old bridge to close for a year", "local"
    yield "market", "Saturday market moves to the square", "local"
    yield "cup", "Late goal wins the cup", "sport"
    yield "marathon", "Record field for the marathon", "sport"
    yield "rates", "What the new rates mean for savers", "money"
    yield "rents", "Rents rise again", "money"


if __name__ == "__main__":
    for rows in products, orders, tickets, stories:
        with Path(f"{rows.__name__}.csv").open("x", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows(random.Random(0)))
        print("Wrote", file.name)
