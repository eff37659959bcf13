"""The cache and folders of images with a fake model, and then real models."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from nearwise import Catalog, InputError, Recommender, Source
from nearwise.data.features import embedding, pretrained
from nearwise.data.features.embedding import embed_texts
from nearwise.data.io import images
from nearwise.data.labelled import LabelColumns, read_rows

Image = pytest.importorskip("PIL.Image")
needs_extra = pytest.mark.skipif(
    not find_spec("sentence_transformers"), reason="the embed extra is not installed"
)
TEXTS = ["my card has not come", "what is the rate", "where is my new card", "rates for the euro"]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NEARWISE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def seen(monkeypatch):
    """What the fake model was given. It counts letters, or averages an image's colours."""
    given = []

    def encode(inputs):
        given.extend(one for one in inputs if one != embedding.PROBE_TEXT)
        if isinstance(inputs[0], str):
            return letters(inputs)
        return np.array([np.asarray(image).mean(axis=(0, 1)) for image in inputs])

    for name in "text_encoder", "image_encoder":
        monkeypatch.setattr(pretrained, name, lambda _: encode)
    return given


@pytest.fixture
def model(tmp_path):
    (folder := tmp_path / "model").mkdir()
    (folder / "weights").write_text("first")
    return str(folder)


@pytest.fixture
def folder(tmp_path):
    colours = {"warm/a.png": "red", "cold/a.png": "blue", "cold/deep/b.JPG": "navy", "c.png": "red"}
    for name, colour in (colours | {"Unlabeled/d.png": "blue", ".hidden/e.png": "red"}).items():
        (path := tmp_path / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (40, 30), colour).save(path)
    (tmp_path / "images/notes.txt").write_text("no image")
    return tmp_path / "images"


def letters(texts):
    counts = np.array([[text.count(letter) for letter in "acdemrt"] for text in texts], "f4")
    return counts / np.linalg.norm(counts, axis=1, keepdims=True)


def read(path, model, labels=None):
    return read_rows(Source(path, embed=model), labels and Source(labels), LabelColumns(), False)


def test_each_text_is_embedded_once_until_the_model_changes(tmp_path, model, seen):
    texts = [*TEXTS, TEXTS[1], None]
    pd.DataFrame({"id": range(6), "text": texts}).to_csv(path := tmp_path / "t.csv", index=False)
    for _ in range(2):
        found = read(path, model)[0].features.matrix()
        np.testing.assert_allclose(found, [*letters(texts[:5]), np.zeros(7)], atol=1e-6)
        assert sorted(seen) == sorted(TEXTS)
    (tmp_path / "model/weights").write_text("retrained")
    read(path, model)
    assert len(seen) == 8


def test_an_interrupted_run_resumes(model, seen, monkeypatch):
    monkeypatch.setattr(embedding, "TEXTS_PER_STEP", 2)
    encode = pretrained.text_encoder(None)

    def interrupted(texts):
        if seen:
            raise KeyboardInterrupt
        return encode(texts)

    with monkeypatch.context() as patch:
        patch.setattr(pretrained, "text_encoder", lambda _: interrupted)
        with pytest.raises(KeyboardInterrupt):
            embed_texts(model, TEXTS)
    np.testing.assert_allclose(embed_texts(model, TEXTS), letters(TEXTS), atol=1e-6)
    assert sorted(seen) == sorted(TEXTS)


def test_several_connections_share_the_cache(model, seen, monkeypatch):
    monkeypatch.setattr(embedding, "TEXTS_PER_STEP", 5)
    texts = ["a" + "c" * count for count in range(30)]
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(embed_texts, [model] * 3, [texts] * 3):
            np.testing.assert_allclose(found, letters(texts), atol=1e-6)


def test_a_damaged_cache_is_named(tmp_path, model, seen):
    embed_texts(model, TEXTS)
    next(tmp_path.glob("cache/*/*.sqlite")).write_text("damaged" * 100)
    with pytest.raises(InputError, match=r"\.sqlite.*delete it or set NEARWISE_CACHE"):
        embed_texts(model, TEXTS)


def test_a_missing_extra_is_one_line(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InputError, match=r"pip install '.\[embed\]'"):
        embed_texts(model, TEXTS)


def test_a_catalogue_needs_its_model_only_for_new_items(cli, tmp_path, model, seen):
    pd.DataFrame({"item": range(4), "text": TEXTS}).to_csv("items.csv", index=False)
    cli("build", "--features", "items.csv", "--embed", "model", "--out", "catalog")
    (tmp_path / "model").rename("away")
    catalog = Catalog.load("catalog")
    assert len(Recommender(catalog).recommend(2)) == 2
    (tmp_path / "away").rename("model")
    os.chdir(model)
    assert catalog.revise(features={"item": [9], "text": ["the rate is what"]}).similar(9, 1) == [1]
    assert seen[4:] == ["the rate is what"]


def test_images_get_labels_from_subfolders_and_broken_ones_are_skipped(folder, model, seen):
    (folder / "warm/cut.png").write_bytes((folder / "c.png").read_bytes()[:60])
    for _ in range(2):
        with pytest.warns(UserWarning, match=r"cut\.png is skipped"):
            rows, given = read(folder, model)
        assert len(seen) <= 5
    assert dict(zip(rows.ids, np.r_[given.classes, [None]][given.codes], strict=True)) == {
        "warm/a.png": "warm",
        "cold/a.png": "cold",
        "cold/deep/b.JPG": "cold",
        "c.png": None,
        "Unlabeled/d.png": None,
    }
    assert rows.images == [folder / name for name in rows.ids]
    assert rows.features.matrix().argmax(axis=1).tolist() == [2, 0, 2, 2, 0]


def test_images_get_labels_from_a_file(tmp_path, folder, model, seen):
    (folder / "bad.png").write_text("no image")
    (labels := tmp_path / "labels.csv").write_text("file,label\nb.JPG,x\nwarm/a.png,y\nbad.png,y\n")
    with pytest.warns(UserWarning, match=r"bad\.png is skipped"):
        assert read(folder, model, labels)[1].codes.tolist() == [-1, -1, -1, 0, 1]
    (folder / "bad.png").unlink()
    for name, problem in ("a.png", "names several images"), ("z.png", "is not an image in"):
        labels.write_text(f"file,label\nc.png,x\n{name},y\n")
        with pytest.raises(InputError, match=problem):
            read(folder, model, labels)


def test_images_that_differ_only_at_their_ends_get_their_own_vectors(tmp_path, model, seen):
    paths = [tmp_path / f"{at}.bmp" for at in range(3)]
    for at, path in enumerate(paths):
        pixels = np.zeros((300, 300, 3), np.uint8)
        pixels[:10, :, at] = 255  # a BMP's top rows come last
        Image.fromarray(pixels).save(path)
        os.utime(path, (0, 0))
    np.testing.assert_allclose(embedding.embed_images(model, paths), np.eye(3), atol=1e-6)


def test_images_need_a_model(folder):
    with pytest.raises(InputError, match="--embed facebook/dinov2-small"):
        read(folder, None)


def test_images_are_upright_opaque_and_not_clipped(tmp_path):
    (exif := Image.Exif())[0x0112] = 6  # turned by a quarter
    Image.new("RGB", (40, 30)).save(tmp_path / "turned.jpg", exif=exif)
    Image.new("RGBA", (1, 1)).save(tmp_path / "clear.png")
    Image.fromarray(np.array([[1000, 5000]], np.uint16)).save(tmp_path / "deep.png")
    assert images.load(tmp_path / "turned.jpg").size == (30, 40)
    assert images.load(tmp_path / "clear.png").getpixel((0, 0)) == (255, 255, 255)
    assert np.asarray(images.load(tmp_path / "deep.png"))[0, :, 0].tolist() == [51, 255]
    Image.fromarray(np.full((2, 2), 128 * 257, np.uint16)).save(tmp_path / "flat.png")
    assert images.load(tmp_path / "flat.png").getpixel((0, 0)) == (128, 128, 128)


def test_a_photo_may_pass_pillows_limit_and_other_files_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1_000_000)
    (folder := tmp_path / "photos").mkdir()
    Image.new("L", (2_100, 2_100)).save(folder / "phone.jfif")
    (folder / "raw.dng").touch()
    with pytest.warns(UserWarning, match=r"1 file not named as images skipped.*raw\.dng"):
        assert images.readable_in(folder) == [folder / "phone.jfif"]


@needs_extra
@pytest.mark.slow
def test_a_real_text_model_is_quiet_and_knows_meanings(capfd):
    found = embed_texts(pretrained.TEXT_MODEL, ["a puppy", "interest rates", "young dog", "loans"])
    assert (found @ found.T - np.eye(4)).argmax(axis=1).tolist() == [2, 3, 0, 1]
    assert capfd.readouterr() == ("", "")


@needs_extra
@pytest.mark.slow
def test_a_real_image_model_tells_a_flower_from_a_temple(tmp_path):
    from sklearn.datasets import load_sample_images

    for at, pixels in enumerate(load_sample_images().images):
        Image.fromarray(pixels[:, :450]).save(tmp_path / f"{at}-left.jpg")
        Image.fromarray(pixels[:, 100:]).save(tmp_path / f"{at}-right.jpg")
    found = read(tmp_path, pretrained.IMAGE_MODEL)[0].features.matrix()
    assert (found @ found.T - np.eye(4)).argmax(axis=1).tolist() == [1, 0, 3, 2]


@needs_extra
def test_a_wrong_name_is_refused():
    with pytest.raises(InputError, match="is no folder, and the Hugging Face hub has no such"):
        embed_texts("./no/such/folder", TEXTS)


@needs_extra
@pytest.mark.parametrize(
    ("status", "cause"), [(401, "private or gated"), (404, "no such model"), (None, "not answer")]
)
def test_the_hubs_answer_is_passed_on(monkeypatch, status, cause):
    def answer(url, timeout):
        error = OSError()
        error.response = status and SimpleNamespace(status_code=status)
        raise error

    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", answer)
    with pytest.raises(InputError, match=cause):
        embed_texts("someone/private", TEXTS)


@pytest.mark.slow
@needs_extra
def test_a_models_own_code_is_not_run(tmp_path, model):
    (tmp_path / "model/own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Net: ...")
    modules = '[{"idx": 0, "name": "0", "path": "", "type": "own.Net"}]'
    (tmp_path / "model/modules.json").write_text(modules)
    with pytest.raises(InputError, match="cannot embed texts"):
        embed_texts(model, TEXTS)
    assert not (tmp_path / "ran").exists()
