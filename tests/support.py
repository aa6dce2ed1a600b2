"""Made-up imagery, and a model simple enough that the right answer is known exactly."""

import base64
import sqlite3
import struct
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import onnx
import pyogrio.raw
import rasterio
import shapely
import shapely.affinity
from affine import Affine
from rasterio.warp import Resampling, calculate_default_transform, reproject

from roofdiff.geo import gpkg, grid
from roofdiff.geo.layout import PixelSizes
from roofdiff.inference.description import GRAPH_OUTPUTS, PRESCREEN_KEY, TASK_KEYS, Description
from roofdiff.runs.folder import SavedRun

UTM = "EPSG:32614"
ORIGIN = Affine(0.5, 0, 620_000, 0, -0.5, 3_370_000)
SIZES = PixelSizes(0.4, 0.5, 0.65)
ROOF, CLOUD = (225, 120, 60), (250, 120, 250)
# Row, column, height, width: 24 by 32 pixels is 192 m².
NEW = ((40, 50, 24, 32), (116, 110, 24, 32), (200, 240, 24, 32))
DEMOLISHED = ((190, 60, 24, 32),)
STANDING = ((60, 200, 24, 32),)
COMMAND = (sys.executable, "-m", "roofdiff")
TINY_NETWORK = """
import torch

class Tiny(torch.nn.Module):
    def __init__(self, width: int = 4):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Conv2d(3, width, 1), torch.nn.ReLU(), torch.nn.Conv2d(width, 1, 1)
        )

    def forward(self, before, after):
        return self.layers(8 * (after - before).abs())
"""


def toy_model(path, directions=("new", "demolished"), blind=False, roofs=True, **facts):
    """A roof is where red exceeds blue, so a wrong band order finds none. Cloud is magenta.

    Like the bundled models, it has roofs, cloud, a calibration, and networks for single images.
    Without `roofs`, it finds change alone.
    """
    joined = "Concat <axis = 1>" if len(directions) == 2 else "Max"
    body = f"""
        difference = Sub (a, b)
        gained = Conv (difference, redness)
        lost = Neg (gained)
        both = {joined} (gained, lost)
        least = Constant <value = float {{{99 if blind else 8.2}}}> ()
        logits = Sub (both, least)
        probabilities = Sigmoid (logits)
        roofs = Concat <axis = 1> (roof_b, roof_a)
        hidden = Max (cloud_b, cloud_a)"""
    outputs = ("change", "roofs", "hidden") if roofs else ("change",)
    calibration = {"bias": 0, "change": 1} if roofs else None
    facts = {"pixel_sizes": SIZES, "tile": 128, "calibration": calibration} | facts
    description = Description(network="toy", directions=directions, outputs=outputs, **facts)
    packed = {
        TASK_KEYS[task]: base64.b64encode(
            toy_graph(own, description, task=task, **changes)
        ).decode()
        for task, (own, changes) in (SINGLE_IMAGE_TOYS if roofs else {}).items()
    }
    Path(path).write_bytes(toy_graph(body, description, packed))
    return path


SINGLE_IMAGE_TOYS = {
    "roofs": (
        "probabilities = Identity (roof_b)  hidden = Identity (cloud_b)",
        {"directions": ("new",), "outputs": ("change", "hidden")},
    ),
    # A roof is missing from the layer if it reaches 3 pixels past it. Leaves hide a footprint.
    "layer": (
        """
        listed = Conv (b, first)
        near = MaxPool <kernel_shape = [7, 7], pads = [3, 3, 3, 3]> (listed)
        beyond = Sub (roof_a, near)
        regrown = MaxPool <kernel_shape = [7, 7], pads = [3, 3, 3, 3]> (beyond)
        unlisted = Min (regrown, roof_a)
        new = Relu (unlisted)
        leaves = Conv (a, leafiness, leaf_bias)
        obscured = Sigmoid (leaves)
        covered = Max (roof_a, obscured)
        gone = Sub (one, covered)
        probabilities = Concat <axis = 1> (new, gone)
        roofs = Identity (roof_a)
        hidden = Identity (cloud_a)""",
        {
            "directions": ("new", "demolished"),
            "outputs": ("change", "roofs", "hidden", "obscured"),
            "min_confidence": 0.5,
        },
    ),
}


def toy_graph(body, description, packed=None, **changes):
    description = description.model_copy(update=changes)
    outputs = ", ".join(f"float[1, ?, h, w] {GRAPH_OUTPUTS[name]}" for name in description.outputs)
    each_image = "".join(
        f"""
        {x} = Cast <to = 1> ({name})
        red_{x} = Conv ({x}, redness, roof_bias)
        roof_{x} = Sigmoid (red_{x})
        magenta_{x} = Conv ({x}, magenta, cloud_bias)
        cloud_{x} = Sigmoid (magenta_{x})"""
        for x, name in (("b", "before"), ("a", "after"))
    )
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 20]>
        toy (uint8[1, 3, h, w] before, uint8[1, 3, h, w] after) => ({outputs})
        <float[1, 3, 1, 1] redness = {{0.1, 0, -0.1}}, float[1] roof_bias = {{-8.2}},
         float[1, 3, 1, 1] magenta = {{0.2, -0.4, 0.2}}, float[1] cloud_bias = {{-40}},
         float[1, 3, 1, 1] leafiness = {{-2.8, 2, 0}}, float[1] leaf_bias = {{-6}},
         float[1, 3, 1, 1] first = {{{1 / 255}, 0, 0}}, float one = {{1}}>
        {{ {each_image} {body} }}""")
    onnx.helper.set_model_props(model, description.as_metadata() | (packed or {}))
    return model.SerializeToString()


def ground(shape=(256, 320), seed=0):
    """Greenish texture with as much red as blue."""
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=shape), (0, 0), 2)
    grey = (100 + 22 * noise / noise.std()).clip(25, 190)
    return np.dstack([grey, grey + 15, grey]).astype(np.uint8)


def built(image, boxes, colour=ROOF):
    image = image.copy()
    for row, column, height, width in boxes:
        image[row : row + height, column : column + width] = colour
    return image


def dates(shape=(256, 320)):
    land = built(ground(shape), STANDING)
    return built(land, DEMOLISHED), built(land, NEW)


def classes(shape=(256, 320)):
    return built(built(np.zeros(shape, np.uint8), NEW, 1), DEMOLISHED, 2)


def with_prescreen(toy, folder, blind=False):
    look = toy_model(folder / "look.onnx", blind=blind, pixel_sizes=PixelSizes(1, 1.5, 2))
    model = onnx.load(toy)
    model.metadata_props.add(key=PRESCREEN_KEY, value=base64.b64encode(look.read_bytes()))
    onnx.save(model, path := folder / "both.onnx")
    return path


def save(path, image, transform=ORIGIN, crs=UTM, driver=None, then=None, **profile):
    """`then` is given the open file, to tag it."""
    bands = np.atleast_3d(image).transpose(2, 0, 1)
    count, height, width = bands.shape
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(
        path, "w", driver, width, height, count, crs, transform, bands.dtype, **profile
    ) as file:
        if then:
            then(file)
        file.write(bands)
    return path


def save_plain(path, image, **profile):
    return save(path, image, None, None, **profile)


def save_warped(path, image, crs, transform=ORIGIN, source_crs=UTM, **profile):
    height, width = image.shape[:2]
    bounds = rasterio.transform.array_bounds(height, width, transform)
    target, width, height = calculate_default_transform(source_crs, crs, width, height, *bounds)
    bands = np.zeros((3, height, width), image.dtype)
    reproject(
        image.transpose(2, 0, 1),
        bands,
        src_transform=transform,
        src_crs=source_crs,
        dst_transform=target,
        dst_crs=crs,
        resampling=Resampling.bilinear,
    )
    return save(path, bands.transpose(1, 2, 0), target, crs, **profile)


def save_tiles(folder, image, size, skip=()):
    for row in range(0, image.shape[0], size):
        for column in range(0, image.shape[1], size):
            if (row, column) not in skip:
                tile = image[row : row + size, column : column + size]
                save(folder / f"{row}_{column}.tif", tile, ORIGIN @ Affine.translation(column, row))
    return folder


def save_dataset(root, splits=("train", "val", "test"), names=("A", "B", "label"), pairs=2):
    for split in splits:
        for index in range(pairs):
            for name, image in zip(names, (*dates(), (classes() > 0) * np.uint8(255)), strict=True):
                save_plain(root / split / name / f"{index}.png", image)
    return root


def save_pair(folder, name, seed=0, boxes=NEW, transform=None, shape=(256, 320)):
    """One labelled pair on ground of its own. Returns its two dates."""
    land = ground(shape, seed)
    images = land, built(land, boxes), built(0 * land[..., 0], boxes, 255)
    for part, image in zip(("A", "B", "label"), images, strict=True):
        path = folder / part / f"{name}.{'tif' if transform else 'png'}"
        save(path, image, transform, transform and UTM)
    return images[:2]


def box_in_pixels(box):
    row, column, height, width = box
    return shapely.box(column, row, column + width, row + height)


def box_on_map(box):
    return shapely.affinity.affine_transform(box_in_pixels(box), ORIGIN.to_shapely())


def save_layer(path, shapes, fields=None, crs=UTM, **options):
    """Shapes in UTM, saved in `crs`. None in a field is null."""
    shapes = (
        shapely.transform(list(shapes), lambda points: grid.reproject(points, UTM, crs))
        if crs != UTM
        else list(shapes)
    )
    fields = fields or {}
    columns = [np.array([0 if v is None else v for v in values]) for values in fields.values()]
    pyogrio.raw.write(
        path,
        shapely.to_wkb(shapes),
        [column.astype(object) if column.dtype.kind == "U" else column for column in columns],
        list(fields),
        [np.array([value is None for value in values]) for values in fields.values()],
        crs=crs,
        **{"geometry_type": "Polygon"} | options,
    )
    return path


@contextmanager
def gis(folder):
    """The run's layer as another program opens it. Yields the connection."""
    with closing(sqlite3.connect(folder / "buildings.gpkg", isolation_level=None)) as database:
        gpkg.add_spatial_functions(database)
        yield database


def as_blob(shape):
    return struct.pack("<2sBBi", b"GP", 0, 1 + 16 * shape.is_empty, 32614) + shape.wkb


def decide(folder, decisions, drawn=(), checked=()):
    """Review a run without the page."""
    (run := SavedRun.open(folder)).upgrade()
    with run.layers(writing=True) as layers:
        for number, fields in decisions.items():
            layers.update(number, fields)
        for box in map(box_in_pixels, drawn):
            fields = {"change": "new", "status": "accepted", "source": "drawn"}
            layers.insert("buildings", box, fields | {"area_m2": box.area / 4})
        for box in checked:
            layers.insert("checked", box_in_pixels(box), {})


@dataclass
class Run:
    """The files of a run, as a user's script would read them."""

    folder: Path

    def raster(self, name="change.tif"):
        with rasterio.open(self.folder / name) as file:
            return file.read().squeeze()

    def profile(self, name="change.tif"):
        with rasterio.open(self.folder / name) as file:
            return file.profile

    def layer(self, layer="buildings"):
        file = "footprints.gpkg" if layer == "footprints" else "buildings.gpkg"
        meta, _, geometry, columns = pyogrio.raw.read(self.folder / file, layer=layer)
        fields = dict(zip(meta["fields"], columns, strict=True))
        return fields | {"geometry": shapely.from_wkb(geometry), "crs": meta["crs"]}

    def contents(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}


def command(*arguments, **options):
    arguments = [*COMMAND, *map(str, arguments)]
    return subprocess.run(arguments, capture_output=True, text=True, timeout=240, **options)
