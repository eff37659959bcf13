"""What an event's value means, by its kind."""

import re

from nearwise.models.feedback import USUAL_WEIGHTS

_REFUND = re.compile("refund|return|cancel|chargeback")
_SALE = re.compile("complete|purchase|paid|^click$")
_PRICE = re.compile("view|cart|basket|checkout|wishlist")


def sign_of(kind: str) -> int:
    """1 for money earned, −1 for money given back, and 0 for the mere price of a view or a cart."""
    if _REFUND.search(kind):
        return -1
    is_price = _PRICE.search(kind) or USUAL_WEIGHTS.get(kind, 1) < 1
    return 0 if is_price and not _SALE.search(kind) else 1


def earned(kind: str, value: float) -> float:
    """Analytics tools give a refund's amount without a sign."""
    return -abs(value) if (sign := sign_of(kind)) < 0 else sign * value
