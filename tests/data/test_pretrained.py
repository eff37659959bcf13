"""Real architectures, tiny and with random weights."""

import json
import shutil

import numpy as np
import pytest

from nearwise import Catalog, InputError, Source
from nearwise.data.features.column_kinds import Embedded
from nearwise.data.features.embedding import embed_images, embed_texts
from nearwise.data.io import images
from nearwise.data.io.reader import read_table
from nearwise.semi_supervised import AutoClassifier

Image = pytest.importorskip("PIL.Image")
pytestmark = pytest.mark.slow
SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
SMALL |= {"intermediate_size": 16, "initializer_range": 0.3}
PATCHES = SMALL | {"image_size": 64, "patch_size": 16}
STAGES = {"hidden_sizes": [4] * 4, "depths": [1] * 4, "num_attention_heads": [1] * 4}
SETTINGS = {"Bert": SMALL | {"vocab_size": 20}, "Segformer": STAGES}
WORDS = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    "my",
    "blue",
    "teapot",
    "has",
    "not",
    "arrived",
    "why",
    "refund",
    "the",
    "mug",
]
TEXTS = ["my blue teapot has", "why not refund the mug", "the mug has arrived", "refund my teapot"]


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Saves a model in the folder `model`, and returns it."""
    pytest.importorskip("sentence_transformers")
    import torch
    import transformers

    monkeypatch.setenv("NEARWISE_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)

    def saved(kind, seed=0, **options):
        torch.manual_seed(seed)
        config = getattr(transformers, f"{kind}Config")(**SETTINGS.get(kind, PATCHES))
        network = getattr(transformers, f"{kind}Model")(config, **options).eval()
        network.save_pretrained("model")
        if kind == "Bert":
            reader = transformers.BertTokenizer({word: at for at, word in enumerate(WORDS)})
            reader.save_pretrained("model")
        else:
            described = {"image_processor_type": "ViTImageProcessor", "size": 64}
            (tmp_path / "model/preprocessor_config.json").write_text(json.dumps(described))
        return network

    return saved


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    for at, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (3, 64, 64, 3), "u1")):
        Image.fromarray(pixels).save(tmp_path / f"photos/{at}.png")
    return images.files_in(tmp_path / "photos")


@pytest.mark.parametrize(
    ("kind", "pool"),
    [
        ("ViT", lambda state: state[:, 0]),
        ("ViTMAE", lambda state: state[:, 1:].mean(1)),
        ("IJepa", lambda state: state.mean(1)),
        ("Segformer", lambda state: state.mean((2, 3))),
    ],
)
def test_pooling_suits_the_model_and_old_files_do_not_mix_with_it(save, photos, kind, pool):
    import torch

    network = save(kind, **{"add_pooling_layer": False} if kind == "ViT" else {})
    network.config.mask_ratio = 0.0
    pixels = np.stack([*map(images.load, photos)]).transpose(0, 3, 1, 2) / 127.5 - 1
    wanted = pool(network(torch.tensor(pixels).float()).last_hidden_state).detach().numpy()
    wanted /= np.linalg.norm(wanted, axis=1, keepdims=True)
    np.testing.assert_allclose(embed_images("model", photos), wanted, atol=1e-4)

    saved = {"name": "id", "model": "model", "width": wanted.shape[1], "medium": "image"}
    old, table = Embedded.read(saved), read_table("photos")
    if kind == "ViT":
        np.testing.assert_allclose(old.encode(table, 0, False).features, wanted, atol=1e-4)
    else:
        with pytest.raises(InputError, match="an earlier nearwise"):
            old.encode(table, 0, False)


@pytest.mark.parametrize("change", [{"num_hidden_layers": 2}, {"intermediate_size": 8}])
@pytest.mark.parametrize("kind", ["Bert", "ViT"])
def test_weights_that_do_not_match_are_refused(save, photos, tmp_path, kind, change):
    save(kind)
    config = tmp_path / "model/config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(InputError, match=r"do not match its config\.json"):
        embed_texts("model", TEXTS) if kind == "Bert" else embed_images("model", photos)


def test_saved_files_take_the_same_weights_saved_anew_and_no_others(save):
    save("Bert", add_pooling_layer=False)
    rows, new = {"text": TEXTS}, {"item": [9], "text": TEXTS[:1]}
    Catalog.from_features(Source({"item": range(4)} | rows, embed="model")).save("catalog")
    AutoClassifier(embed="model").fit(rows, [0, 1, 1, 0]).save("estimator")
    shutil.rmtree("model")
    catalog, estimator = Catalog.load("catalog"), AutoClassifier.load("estimator")
    save("Bert", add_pooling_layer=False)
    assert len(catalog.revise(features=new)) == 5
    assert len(estimator.predict(rows)) == 4
    save("Bert", seed=1)
    for use in lambda: catalog.revise(features=new), lambda: estimator.predict(rows):
        with pytest.raises(InputError, match="has changed since it was first used"):
            use()


def test_a_model_runs_in_single_precision_with_its_default_prompt(save):
    from sentence_transformers import SentenceTransformer

    save("Bert")
    network = SentenceTransformer("model", prompts={"ask": "why "}, default_prompt_name="ask")
    network.half().save("prompted")
    expected = network.float().encode([f"why {text}" for text in TEXTS], prompt="")
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(embed_texts("prompted", TEXTS), expected, atol=1e-5)
