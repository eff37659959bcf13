"""What `--embed` costs beside the model alone: python benchmarks/embed.py [TEXTS] [FILE COLUMN].

The texts are made up unless a CSV file and its column are given. Both sides get a loaded model,
while ours also reads the table, decides what its column is and fills an empty cache.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from measure import in_fresh_process, report, timed
from sentence_transformers import SentenceTransformer

from nearwise import Source
from nearwise.data.features.embedding import embed_texts
from nearwise.data.features.pretrained import TEXT_MODEL
from nearwise.data.labelled import LabelColumns, read_rows

AGAIN = """
from nearwise import Source
from nearwise.data.labelled import LabelColumns, read_rows
read_rows(Source({!r}, embed={!r}), None, LabelColumns(), need_labels=False)
"""


def made_up(size: int) -> list[str]:
    """Distinct texts whose lengths vary as those of short messages do."""
    rng, words = np.random.default_rng(0), (__doc__ or "").split()
    lengths = rng.lognormal(2, 0.5, size).astype(int) + 2
    return [f"{at} {' '.join(rng.choice(words, length))}" for at, length in enumerate(lengths)]


def main() -> None:
    count, *given = sys.argv[1:] or ["10000"]
    size = int(count)
    texts = pd.read_csv(given[0])[given[1]].tolist()[:size] if given else made_up(size)
    with TemporaryDirectory() as folder:
        os.environ["NEARWISE_CACHE"], path = folder, str(Path(folder, "texts.csv"))
        pd.DataFrame({"id": range(len(texts)), "text": texts}).to_csv(path, index=False)
        model, source = SentenceTransformer(TEXT_MODEL), Source(path, embed=TEXT_MODEL)
        model.encode(["warm up"]), embed_texts(TEXT_MODEL, ["warm up"])
        theirs, expected = timed(lambda: model.encode(texts, normalize_embeddings=True))
        ours, (rows, _) = timed(lambda: read_rows(source, None, LabelColumns(), need_labels=False))
        np.testing.assert_allclose(rows.features.matrix(), expected, atol=1e-4)
        report(f"{len(texts):,} texts, sentence-transformers' encode", theirs, "s")
        report("--embed", ours, "s", f"{ours / theirs:.2f} times as long")
        again, _ = in_fresh_process(AGAIN.format(path, TEXT_MODEL))
        report("--embed again, in a new process", again, "s")


if __name__ == "__main__":
    main()
