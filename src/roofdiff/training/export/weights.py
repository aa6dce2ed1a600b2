"""The float weights that lie beside a model file, for fine-tuning."""

from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import nn

from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError
from roofdiff.inference.description import Description
from roofdiff.inference.model import locate_model
from roofdiff.networks.registry import NETWORKS, build

WEIGHTS_FILE = "model.safetensors"


def save_weights(network: nn.Module, description: Description, path: Path) -> None:
    tensors = {name: value.contiguous() for name, value in network.state_dict().items()}
    path.write_bytes(save(tensors, description.as_metadata()))


def load_weights(model: StrPath, name: str | None = None) -> tuple[nn.Module, Description]:
    """Return the saved network and its description. A custom network must be passed as `name`.

    For safety, a model file never decides which code is imported.
    """
    path = locate_model(model, WEIGHTS_FILE)
    try:
        with safe_open(path, "pt") as file:
            description = Description.from_metadata(file.metadata() or {}, path)
        own = description.network
        if Path(name).name != own if name else own not in NETWORKS:
            fix = (
                "Omit `network`."
                if own in NETWORKS
                else f"Pass `network='{own}'`, with the path to that file."
            )
            raise RoofdiffError(model, f"is a {own}", fix)
        network = build(name or own, False, description.options)
        if len(description.directions) == 2:
            vars(network)["channels"] = "directions"
        network.load_state_dict(load_file(path))
    except (OSError, SafetensorError, RuntimeError) as error:
        fix = f"Keep the {WEIGHTS_FILE} that `roofdiff train` wrote beside the model."
        raise RoofdiffError(
            path, "is missing, or holds no weights for this network", fix
        ) from error
    return network, description
