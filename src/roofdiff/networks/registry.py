"""Building a network by name, or a user's own from `FILE.py:Class` or `module:Class`."""

import hashlib
import inspect
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter, ValidationError
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from roofdiff.errors import RoofdiffError
from roofdiff.networks.bit import BIT
from roofdiff.networks.dasnet import DASNet
from roofdiff.networks.ddcnn import DDCNN
from roofdiff.networks.dfanet import DFANet
from roofdiff.networks.dsamnet import DSAMNet
from roofdiff.networks.eatder import EATDer
from roofdiff.networks.fully_convolutional import FullyConvolutional
from roofdiff.networks.fwa_bilstm import FWABiLSTM
from roofdiff.networks.icifnet import ICIFNet
from roofdiff.networks.mfcn import MFCN
from roofdiff.networks.roofnet import RoofNet
from roofdiff.networks.snunet import SNUNet
from roofdiff.networks.user_code import imported

Options = Mapping[str, Any]

# Options that are set as attributes on a user's network, so that third-party code needs no edit.
ATTRIBUTE_OPTIONS = "channels", "input_size"

# Each takes its options and, if it has the parameter, `pretrained`: load ImageNet encoder weights.
NETWORKS: dict[str, Callable[..., nn.Module]] = {
    "roofnet": RoofNet,
    "dfanet": DFANet,
    "dfanet-base": partial(DFANet, scam=False, gated=False, transformer=False),
    "dfanet-ma": partial(DFANet, gated=False, transformer=False),
    "dfanet-mb": partial(DFANet, transformer=False),
    "dfanet-mc": partial(DFANet, gated=False),
    "fwa-bilstm": FWABiLSTM,
    "fc-ef": partial(FullyConvolutional, join="early"),
    "fc-siam-conc": partial(FullyConvolutional, join="concatenate"),
    "fc-siam-diff": partial(FullyConvolutional, join="difference"),
    "snunet": SNUNet,
    "bit": BIT,
    "icifnet": ICIFNet,
    "eatder": EATDer,
    "ddcnn": DDCNN,
    "dsamnet": DSAMNet,
    "dasnet": DASNet,
    "mfcn": MFCN,
}


def build(name: str, pretrained: bool, options: Options | None = None) -> nn.Module:
    maker = _maker(name)
    options, own = dict(options or {}), name not in NETWORKS
    declared = {key: options[key] for key in ATTRIBUTE_OPTIONS if own and key in options}
    taken = {k: v for k, v in options.items() if k not in declared or k in options_of(name)}
    arguments = _checked(name, taken)
    if takes_pretrained(name):
        arguments["pretrained"] = pretrained
    try:
        network = maker(**arguments)
    except RoofdiffError:
        raise
    except Exception as error:  # a user's network may raise anything
        cause = f"cannot be built ({type(error).__name__}: {error})"
        raise RoofdiffError(name, cause, "Check its code and its options.") from error
    vars(network).update(declared)
    return network


def options_of(name: str) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(_maker(name), eval_str=True).parameters
    return {key: parameter for key, parameter in parameters.items() if key != "pretrained"}


def takes_pretrained(name: str) -> bool:
    return "pretrained" in inspect.signature(_maker(name)).parameters


def accepts(name: str, option: str) -> bool:
    return option in options_of(name) or (name not in NETWORKS and option in ATTRIBUTE_OPTIONS)


def code_digest(name: str, options: Options) -> str:
    """Return a hash of the source files that define a user's network and its layers."""
    parts = [_maker(name), *map(type, build(name, False, options).modules())]
    files = {getattr(inspect.getmodule(part), "__file__", None) for part in parts}
    libraries = {Path(torch.__file__).parent, Path(__file__).parent}
    own = [Path(file) for file in files if file and libraries.isdisjoint(Path(file).parents)]
    sources = sorted(map(Path.read_bytes, own))
    return hashlib.sha256(b"".join(sources)).hexdigest()


def cost(name: str, options: Options | None = None) -> dict[str, float]:
    """Return the parameter count, and billions of multiply-adds for one pair of 256 px images."""
    # The meta device computes nothing, but a user's code may need real tensors.
    with torch.device("meta" if name in NETWORKS else "cpu"), sdpa_kernel(SDPBackend.MATH):
        network = build(name, False, options).eval()
        side = getattr(network, "input_size", None) or 256
        with FlopCounterMode(display=False) as counter:
            try:
                network(*torch.zeros(2, 1, 3, side, side))
            except Exception as error:  # a user's network may raise anything
                cause = f"fails on a pair of {side} px ({type(error).__name__}: {error})"
                fix = "Check its code. If it accepts only one image size, set its input_size."
                raise RoofdiffError(name, cause, fix) from error
    parameters = sum(parameter.numel() for parameter in network.parameters())
    gmacs = counter.get_total_flops() / 2e9 * (256 / side) ** 2
    return {"parameters": parameters, "gmacs": round(gmacs, 2)}


def _maker(name: str) -> Callable[..., nn.Module]:
    if name in NETWORKS:
        return NETWORKS[name]
    fix = f"Pass FILE.py:Class, module:Class, or one of: {', '.join(NETWORKS)}."
    if ":" not in name:
        raise RoofdiffError("`network`", f"{name} is unknown", fix)
    return imported(name, fix)


def _checked(name: str, options: Options) -> dict[str, Any]:
    known, checked = options_of(name), {}
    for key, value in options.items():
        if key not in known:
            fix = f"Its options are: {', '.join(known) or 'none'}."
            raise RoofdiffError(name, f"has no option {key}", fix)
        kind = Any if known[key].annotation is known[key].empty else known[key].annotation
        try:
            checked[key] = TypeAdapter(kind).validate_python(value)
        except ValidationError as error:
            faults = " or ".join(fault["msg"] for fault in error.errors())
            raise RoofdiffError(name, f"cannot take {key} = {value}", f"{faults}.") from error
    return checked
