"""Pretrained models, by hub name or folder. Only their weights are read, and none of their code."""

import logging
import os
import re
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
_LOADING = {"use_safetensors": True, "ignore_mismatched_sizes": True}  # see _require_weights
_UNUSED_WEIGHTS = re.compile(r"(^|\.)(pooler\.dense\.|mask_token$)")  # which many checkpoints lack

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
            model.name, **model.options(), model_kwargs=dict(_LOADING)
        )
    _require_weights(model, network)

    def encode(texts: list[str]) -> np.ndarray:
        with _using(model, "texts", TEXT_MODEL):
            return network.encode(texts, show_progress_bar=False)

    return encode


def image_encoder(model: Model) -> Encode:
    return lambda images: _pooled_images(model, images)[0]


def takes_mean(model: Model, image: Any) -> bool:
    """Whether an image's vector is the mean of its patches."""
    return _pooled_images(model, [image])[1]


def _pooled_images(model: Model, images: list[Any]) -> tuple[np.ndarray, bool]:
    torch, (prepare, network) = import_extra("torch", "embed"), _image_network(model)
    with _using(model, "images", IMAGE_MODEL), torch.inference_mode():
        pixels = prepare(images, return_tensors="pt")["pixel_values"].to(network.device)
        vectors, is_mean = _pooled(network, pixels)
        return vectors.flatten(1).cpu().numpy(), is_mean


@lru_cache(maxsize=1)
def _image_network(model: Model) -> tuple[Any, Any]:
    log.info("Loading %s", model.name)
    torch, library = import_extra("torch", "embed"), import_extra("transformers", "embed")
    with _using(model, "images", IMAGE_MODEL):
        prepare = library.AutoImageProcessor.from_pretrained(model.name, **model.options())
        network = library.AutoModel.from_pretrained(
            model.name, **model.options(), **_LOADING, dtype=torch.float32
        ).to(torch.accelerator.current_accelerator(check_available=True) or "cpu")
    _require_weights(model, getattr(network, "vision_model", network))
    return prepare, network


def _pooled(network: Any, pixels: Any) -> tuple[Any, bool]:
    """The model's own pooling, or else its class token, or else (True) the mean of its patches."""
    if hasattr(network, "vision_model"):  # such as CLIP, whose other half reads texts
        return network.vision_model(pixel_values=pixels).pooler_output, False
    if network.config.model_type == "vit_mae":  # it would hide and shuffle patches at random
        network.config.mask_ratio = 0.0
        order = pixels.new_tensor(range(network.embeddings.patch_embeddings.num_patches))
        output = network(pixel_values=pixels, noise=order.expand(len(pixels), -1))
        return output.last_hidden_state[:, 1:].mean(1), True  # no loss trains its class token
    output = network(pixel_values=pixels)
    # A ViT's pooler is a dense layer that most checkpoints leave untrained.
    if "pooler_output" in output and not hasattr(getattr(network, "pooler", None), "dense"):
        return output.pooler_output, False
    state = output.last_hidden_state
    if state.ndim == 4:  # channels, height and width
        return state.mean((2, 3)), True
    if any("cls_token" in name for name, _ in network.named_parameters()):
        return state[:, 0], False
    return state.mean(1), True


def _require_weights(model: Model, network: Any) -> None:
    """transformers makes up the weights that a checkpoint lacks, and marks those that it loaded.

    The mark is read because sentence-transformers does not pass on the report of the loading.
    """
    mark = "_is_hf_initialized"
    missing = {
        name: None
        for prefix, part in network.named_modules()
        if getattr(part, mark, False)
        for name, weight in part.named_parameters(prefix)
        if not getattr(weight, mark, False) and not _UNUSED_WEIGHTS.search(name)
    }
    if missing:
        raise InputError(
            f"the weights of {model.name!r} do not match its config.json: {len(missing):,} are "
            f"missing or of another shape, such as {next(iter(missing))}, and would be random"
        )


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
    found = {os.fspath(path): path.stat() for path in files}  # a copy may keep all but the ctime
    return repr([(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in found.items()])


def _first_sentence(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].split(". ")[0][:300]
