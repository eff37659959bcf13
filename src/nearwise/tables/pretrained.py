"""Pretrained models, by hub name or folder. Only their weights are read, and none of their code."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nearwise.core.errors import InputError, import_extra

log = logging.getLogger("nearwise")
TEXT_MODEL, IMAGE_MODEL = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"
_LIBRARIES = ("huggingface_hub", "sentence_transformers", "transformers")

Encode = Callable[[list[Any]], np.ndarray]


class Model(NamedTuple):
    name: str
    version: str  # the hub's commit, or the sizes and times of a folder's files

    @classmethod
    def find(cls, name: str) -> "Model":
        """Without importing torch, and without the network if the model has been here before."""
        if Path(name).is_dir():
            return cls(lasting_name(name), _listing(Path(name).resolve()))
        hub = import_extra("huggingface_hub", "embed")
        names = [name] if "/" in name else [f"sentence-transformers/{name}", name]
        for is_local, known, file in product((True, False), names, ("config.json", "modules.json")):
            try:
                with _quiet():
                    path = hub.hf_hub_download(known, file, local_files_only=is_local)
                return cls(known, Path(path).parent.name)
            except Exception as error:  # the hub's client has no common class of errors
                cause = error
        raise InputError(
            f"{name!r} is no folder, and the Hugging Face hub gave no such model; check the name "
            f"(such as {TEXT_MODEL} or {IMAGE_MODEL}) and the connection"
        ) from cause

    def options(self) -> dict[str, Any]:
        revision = None if Path(self.name).is_dir() else self.version
        return {"revision": revision, "trust_remote_code": False}


def lasting_name(name: str) -> str:
    """One that still finds the model from another working folder."""
    return str(Path(name).resolve()) if Path(name).is_dir() else name


@lru_cache(maxsize=1)
def text_encoder(model: Model) -> Encode:
    log.info("Loading %s", model.name)
    library = import_extra("sentence_transformers", "embed")
    with _using(model, "texts", TEXT_MODEL):
        network = library.SentenceTransformer(
            model.name, **model.options(), model_kwargs={"use_safetensors": True}
        )

    def encode(texts: list[str]) -> np.ndarray:
        with _using(model, "texts", TEXT_MODEL):
            return network.encode(texts, show_progress_bar=False)

    return encode


@lru_cache(maxsize=1)
def image_encoder(model: Model) -> Encode:
    log.info("Loading %s", model.name)
    torch, library = import_extra("torch", "embed"), import_extra("transformers", "embed")
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    with _using(model, "images", IMAGE_MODEL):
        prepare = library.AutoImageProcessor.from_pretrained(model.name, **model.options())
        network = library.AutoModel.from_pretrained(
            model.name, **model.options(), use_safetensors=True, dtype=torch.float32
        ).to(device)

    def encode(images: list[Any]) -> np.ndarray:
        with _using(model, "images", IMAGE_MODEL), torch.inference_mode():
            pixels = prepare(images, return_tensors="pt")["pixel_values"].to(device)
            return _pooled(network, pixels).flatten(1).cpu().numpy()

    return encode


def _pooled(network: Any, pixels: Any) -> Any:
    if hasattr(network, "vision_model"):  # such as CLIP, whose other half reads texts
        return network.vision_model(pixel_values=pixels).pooler_output
    output = network(pixel_values=pixels)
    # A ViT's pooler is a dense layer that most checkpoints leave untrained.
    if hasattr(getattr(network, "pooler", None), "dense") or "pooler_output" not in output:
        return output.last_hidden_state[:, 0]
    return output.pooler_output


@contextmanager
def _using(model: Model, inputs: str, example: str) -> Iterator[None]:
    bars = import_extra("transformers.utils.logging", "embed")
    try:
        with _quiet(), ExitStack() as undo:
            if bars.is_progress_bar_enabled():
                undo.callback(bars.enable_progress_bar)
                bars.disable_progress_bar()
            yield
    except ImportError as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{model.name!r} needs another package: {cause}") from error
    except Exception as error:  # an unsuitable model fails in any way at all
        raise InputError(
            f"cannot embed {inputs} with {model.name!r} ({_first_sentence(error)}); "
            f"one model for {inputs} is {example}"
        ) from error


@contextmanager
def _quiet() -> Iterator[None]:
    """Hold back the libraries' logs, warnings and progress bars, and restore them afterwards."""
    from huggingface_hub import utils

    with warnings.catch_warnings(action="ignore"), ExitStack() as undo:
        for logger in map(logging.getLogger, _LIBRARIES):
            undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        if not utils.are_progress_bars_disabled():
            undo.callback(utils.enable_progress_bars)
            utils.disable_progress_bars()
        yield


def _listing(folder: Path) -> str:
    files = sorted(path for path in folder.rglob("[!.]*") if path.is_file())
    return repr([(os.fspath(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files])


def _first_sentence(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].split(". ")[0][:300]
