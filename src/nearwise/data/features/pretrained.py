"""Pretrained models, by hub name or folder. Only their weights are read, and none of their code."""

import logging
import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from http import HTTPStatus
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nearwise.core.errors import InputError, import_extra

log = logging.getLogger("nearwise")
TEXT_MODEL, IMAGE_MODEL = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"
_LIBRARIES = ("huggingface_hub", "sentence_transformers", "transformers")
HUB_PATIENCE = 10  # seconds
# Half precision is several times slower on a processor. For the sizes, see _require_weights.
_LOADING = {"use_safetensors": True, "dtype": "float32", "ignore_mismatched_sizes": True}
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
        candidates = [*product(names, ("config.json", "modules.json"))]
        for known, file in candidates:
            with suppress(ValueError):  # which a name that no model can have raises
                if isinstance(path := hub.try_to_load_from_cache(known, file), str):
                    return cls(known, Path(path).parent.name)
        statuses = set()
        for known, file in candidates:
            statuses.add(status := _hub_status(known, file))
            if status == HTTPStatus.OK:
                with _quiet():
                    return cls(known, Path(hub.hf_hub_download(known, file)).parent.name)
            if status is None:
                break
        raise InputError(f"{name!r} is no folder, and the Hugging Face hub {_refusal(statuses)}")

    def load(self, loader: Callable[..., Any], *needed: str, **options: Any) -> Any:
        """From this machine's files if they are whole, and otherwise with the hub's help.

        Without the `needed` files, or the knowledge that there are none, a loader would improvise.
        """
        if Path(self.name).is_dir():
            return loader(self.name, trust_remote_code=False, local_files_only=True, **options)
        hub = import_extra("huggingface_hub", "embed")
        load = partial(loader, self.name, revision=self.version, trust_remote_code=False, **options)
        if all(
            hub.try_to_load_from_cache(self.name, file, revision=self.version) for file in needed
        ):
            with suppress(Exception):  # a file is missing, or else the error comes again below
                return load(local_files_only=True)
        return load(local_files_only=_hub_status(self.name, "config.json") is None)


def _hub_status(name: str, file: str) -> int | None:
    """None if the hub does not answer in time. The loaders would wait without a limit."""
    hub = import_extra("huggingface_hub", "embed")
    try:
        with _quiet():
            hub.get_hf_file_metadata(hub.hf_hub_url(name, file), timeout=HUB_PATIENCE)
    except ValueError:
        return HTTPStatus.NOT_FOUND
    except Exception as error:  # the hub's client has no common class of errors
        return getattr(getattr(error, "response", None), "status_code", None)
    return HTTPStatus.OK


def _refusal(statuses: set[int | None]) -> str:
    if None in statuses:
        return "does not answer; check the connection"
    if denied := statuses & {HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN}:
        return (
            f"refused access ({denied.pop()}). The model may be private or gated, or your token "
            "may have expired: run `hf auth login`. The hub also says this of a misspelt name"
        )
    if failed := statuses - {HTTPStatus.NOT_FOUND}:
        return f"failed with status {failed.pop()}; try again later"
    return f"has no such model; check the name (such as {TEXT_MODEL} or {IMAGE_MODEL})"


def lasting_name(name: str) -> str:
    """One that still finds the model from another working folder."""
    return str(Path(name).resolve()) if Path(name).is_dir() else name


@lru_cache(maxsize=1)
def text_encoder(model: Model) -> Encode:
    log.info("Loading %s", model.name)
    library = import_extra("sentence_transformers", "embed")
    with _using(model, "texts", TEXT_MODEL):
        needed = "modules.json", "tokenizer_config.json", "tokenizer.json"
        network = model.load(library.SentenceTransformer, *needed, model_kwargs=dict(_LOADING))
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
        prepare = model.load(library.AutoImageProcessor.from_pretrained)
        network = model.load(library.AutoModel.from_pretrained, **_LOADING)
        network.to(torch.accelerator.current_accelerator(check_available=True) or "cpu")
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
