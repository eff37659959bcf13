"""What an event's value means, by its kind."""

import re

from nearwise.models.feedback import USUAL_WEIGHTS

_REFUND = re.compile(r"\b(refund(s|ed)?|return(s|ed)?|cancel(l?ed|lation)?|chargeback)\b")
_LOOKING = re.compile(r"view|\b(step|unpaid)\b")
_SALE = re.compile(r"\b(completed?|purchased?|paid)\b|^click$")
_INTENT = re.compile("cart|basket|checkout|wishlist")


def sign_of(kind: str) -> int:
    """1 for money earned, −1 for money given back, and 0 for the mere price of a view or a cart."""
    words = kind.replace("_", " ")
    if _LOOKING.search(words):
        return 0
    if _REFUND.search(words):
        return -1
    is_intent = _INTENT.search(words) or USUAL_WEIGHTS.get(kind, 1) < 1
    return 1 if _SALE.search(words) or not is_intent else 0
