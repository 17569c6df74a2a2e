"""The pretrained frame and text encoders. Each loads once per process, on first use."""

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vidchorus.errors import InputError
from vidchorus.progress import log

if TYPE_CHECKING:
    from vidchorus.video.networks import FrameEncoder, TextEncoder

WIDTHS = {"siglip": 768, "inception": 2048}
_MAX_DECODERS = 16
_HUB = {
    "siglip": ("google/siglip-base-patch16-224", ["config.json", "model.safetensors", "tokenizer.json"]),
    "inception": ("timm/inception_v3.tv_in1k", ["model.safetensors"]),
}


def source(name: str) -> str:
    """Where an encoder's weights come from: the folder in VIDCHORUS_SIGLIP or VIDCHORUS_INCEPTION, or the hub."""
    if name not in _HUB:
        raise InputError(f"there is no encoder named {name!r}; choose {' or '.join(_HUB)}")
    named = os.environ.get(f"VIDCHORUS_{name.upper()}")
    return str(Path(named).absolute()) if named else _HUB[name][0]


def weights_folder(name: str) -> Path:
    """The encoder's files, downloaded if need be. A complete copy on disk is used without touching the network."""
    where, (repo, files) = source(name), _HUB[name]
    remedy = f"download {', '.join(files)} from huggingface.co/{repo} and set VIDCHORUS_{name.upper()} to their folder"
    if where != repo:
        if not all(Path(where, file).is_file() for file in files):
            raise InputError(f"{where}: the {name} encoder is not there; {remedy}")
        return Path(where)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    cached = [try_to_load_from_cache(repo, file) for file in files]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    log.info("Downloading %s, once", repo)
    try:
        return Path(snapshot_download(repo, allow_patterns=files))
    except OSError as error:
        raise InputError(f"{repo} could not be downloaded ({type(error).__name__}); go online, or {remedy}") from error


@cache
def frame_encoder(name: str, device: str | None = None) -> "FrameEncoder":
    from vidchorus.video.networks import FrameEncoder

    return FrameEncoder(name, weights_folder(name), device)


@cache
def text_encoder(device: str | None = None) -> "TextEncoder":
    from vidchorus.video.networks import TextEncoder

    return TextEncoder(weights_folder("siglip"), device)


def n_decoders(device: str | None = None) -> int:
    """How many threads should decode for an encoder. One keeps up with a CPU, whose cores the encoder needs."""
    from vidchorus.devices import n_cores, pick_device

    return 1 if pick_device(device).type == "cpu" else min(n_cores(), _MAX_DECODERS)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Rows scaled to length one, so that a dot product is a cosine."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
