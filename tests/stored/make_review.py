"""Answer some rows of a small table, as a person on the review page would.

PYTHONPATH=tests python tests/stored/make_review.py tests/stored/review-RELEASE

Run it with the release installed. Never rewrite an old folder.
"""

import sys
from pathlib import Path

from reviews import reviewing, truth, write_table

if __name__ == "__main__":
    table = write_table(Path(sys.argv[1], "rows.csv"), {row: truth(row) for row in range(6)})
    with reviewing(table) as review:
        answers = (10, "low", "low"), (11, None, "high"), (4, "high", None), (12, "N/A", "low")
        for answer in *answers, (13, "nö", "high"), (14, "undone", "low"):
            review.answer(review.state()["version"], *answer)
        review.undo(review.state()["version"])
    table.with_name(".out.answers.jsonl.lock").unlink(missing_ok=True)
