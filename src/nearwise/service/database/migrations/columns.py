"""Short ways to spell columns, for the migrations. Released ones rely on these as they are."""

from typing import Any

import sqlalchemy as sa

SERIAL, BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite"), sa.BigInteger


def key(**types: Any) -> list[sa.Column]:
    return [sa.Column(name, kind, primary_key=True) for name, kind in types.items()]


def required(**types: Any) -> list[sa.Column]:
    return [sa.Column(name, kind, nullable=False) for name, kind in types.items()]


def optional(**types: Any) -> list[sa.Column]:
    return [sa.Column(name, kind) for name, kind in types.items()]
