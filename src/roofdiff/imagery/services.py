"""Opening XYZ, WMTS, WMS and ArcGIS map services with GDAL's drivers."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

import rasterio
from rasterio.io import DatasetReader

from roofdiff.errors import RoofdiffError, raise_if_disk_is_full
from roofdiff.geo.locations import LAYER, is_url, split_options
from roofdiff.imagery.access import GDAL_ERRORS, gdal_settings, open_with

MAX_CONNECTIONS = 4
MAX_ZOOM = 22
EDGE = 20037508.342789244  # of Web Mercator's square, in metres from its centre
WEB_MERCATOR = f"""<DataWindow><UpperLeftX>{-EDGE}</UpperLeftX><UpperLeftY>{EDGE}</UpperLeftY>
<LowerRightX>{EDGE}</LowerRightX><LowerRightY>{-EDGE}</LowerRightY><TileLevel>{MAX_ZOOM}</TileLevel>
<TileCountX>1</TileCountX><TileCountY>1</TileCountY><YOrigin>{{origin}}</YOrigin></DataWindow>
<Projection>EPSG:3857</Projection><BlockSizeX>256</BlockSizeX><BlockSizeY>256</BlockSizeY>
<BandsCount>4</BandsCount><ZeroBlockHttpCodes>204,404</ZeroBlockHttpCodes>"""
ARCGIS_EXPORT = """<BBoxOrder>xyXY</BBoxOrder><SRS>3857</SRS><ImageFormat>png32</ImageFormat>
<Transparent>true</Transparent>"""
XYZ, ARCGIS = r"(?i)\{z\}|%7Bz%7D", r"(?i)/(Map|Image)Server/?(\?|$)"
WMS, WMTS = r"(?i)^WMS:|[?&]service=wms\b", r"(?i)^WMTS:|[?&]service=wmts\b|WMTSCapabilities\.xml"
DESCRIPTION = r"\s*(<\?xml[^>]*>\s*)?(<!--[\s\S]*?-->\s*)*<GDAL_WMT?S"  # GDAL's XML for a service


class ServerError(RoofdiffError):
    """A request to a map service failed."""


@dataclass(frozen=True)
class Service:
    address: str  # may hold a key, so it is never shown or stored
    layer: str | None = None

    @classmethod
    def of(cls, source: str) -> "Service | None":
        """Return the service that a source names, or None if it is something else."""
        with (
            suppress(OSError, ValueError),
            Path(source).expanduser().open(encoding="utf-8-sig") as file,
        ):
            return (
                cls(start + file.read())
                if re.match(DESCRIPTION, start := file.read(1024))
                else None
            )
        address = source.partition("|")[0]
        if re.match(DESCRIPTION, source):
            return cls(source)
        is_service = any(re.search(kind, address) for kind in (XYZ, ARCGIS, WMS, WMTS))
        if not (is_service and is_url(re.sub("(?i)^WMT?S:", "", address))):
            return None
        layer = split_options(f"service://{source[len(address) :]}", ["layername"])[1].get(
            "layername"
        )
        return cls(address, layer)

    @property
    def host(self) -> str:
        url = re.search(r"https?://[^\s<]+", self.address)
        return (url and urlsplit(url[0]).hostname) or "service"

    @property
    def name(self) -> str:
        return f"the map service at {self.host}"

    @contextmanager
    def opened(self) -> Iterator[DatasetReader]:
        """Yield the service as one raster, whose overviews are its zoom levels."""
        settings = rasterio.Env(GDAL_MAX_CONNECTIONS=MAX_CONNECTIONS, GDAL_ENABLE_WMS_CACHE="NO")
        try:
            with gdal_settings(), settings, self._open() as dataset:
                yield dataset
        except GDAL_ERRORS as error:
            raise_if_disk_is_full(error)
            fix = "Check its address, any key and the connection; the same command then continues."
            # Drop the original exception, whose text may contain the key.
            raise ServerError(self.name, f"cannot be read ({self._redacted(error)})", fix) from None

    def _open(self) -> DatasetReader:
        address = self.address
        if re.match(DESCRIPTION, address):
            return self._chosen(_open(address))
        if re.search(XYZ, address):
            template = re.sub(
                r"(?i)\$?(?:\{|%7B)-?([xyz])(?:\}|%7D)", lambda m: f"${{{m[1].lower()}}}", address
            )
            origin = "bottom" if re.search(r"(?i)(\{|%7B)-y", address) else "top"
            return _open(_description("TMS", template.replace("{s}", "a"), origin))
        url = re.sub("(?i)^WMT?S:", "", address)
        if re.search(WMTS, address):
            return self._chosen(
                _open(f"WMTS:{url}" + (f",layer={self.layer}" if self.layer else ""))
            )
        if re.search(WMS, address):
            return self._chosen(_open(f"WMS:{url}"))
        root, _, query = address.partition("?")
        root, query = root.rstrip("/"), re.sub(r"(^|&)(f|pretty)=\w*", "", query).lstrip("&")
        if not query:  # GDAL finds a cache of tiles by itself, but would not send a token to it
            with suppress(*GDAL_ERRORS):
                return _open(f"{root}?f=json")
        operation = "exportImage" if root.lower().endswith("imageserver") else "export"
        return _open(_description("AGS", f"{root}/{operation}?{query}", settings=ARCGIS_EXPORT))

    def _chosen(self, dataset: DatasetReader) -> DatasetReader:
        """Return the dataset, or the layer to use if the address lists a server's layers."""
        names = [v for k, v in dataset.tags(ns="SUBDATASETS").items() if k.endswith("_NAME")]
        if dataset.count and not (self.layer and names):
            return dataset
        dataset.close()
        layers = {
            unquote(m[1]): name
            for name in names[::-1]
            if (m := re.search(r"(?i)[?&,]layers?=([^&,]*)", name))
        }
        if self.layer in layers or (len(layers) == 1 and not self.layer):
            return _open(layers[self.layer or next(iter(layers))])
        cause = f"has these layers: {', '.join(sorted(layers)) or 'none'}"
        raise RoofdiffError(self.name, cause, f'Choose one, as in "ADDRESS{LAYER}NAME".')

    def _redacted(self, error: BaseException) -> str:
        """Return the cause of a failure without URLs, or any part of the address that it echoes."""
        while error.__cause__:
            error = error.__cause__
        text = str(error)
        if status := re.search(r"(?:status|error|response) code ?: ([45]\d\d)", text):
            return f"the server answered with HTTP status {status[1]}"
        text = re.sub(
            r"<GDAL_WMT?S[\s\S]*</GDAL_WMT?S>|\S*https?://\S*|URL:|Add the HTTP[\s\S]*", "", text
        )
        values = [value for _, value in parse_qsl(self.address.partition("?")[2])]
        for word in (*values, *re.findall(r"[\w.~-]{12,}", self.address)):
            text = text.replace(word, "...") if len(word) > 3 else text
        return " ".join(text.split()).strip(" .,:")[:200]


def _open(name: str) -> DatasetReader:
    return open_with(["WMS", "WMTS"], name)


def _description(protocol: str, url: str, origin: str = "top", settings: str = "") -> str:
    """Return GDAL's XML for a service that covers the world in Web Mercator."""
    service = f'<Service name="{protocol}"><ServerUrl>{escape(url)}</ServerUrl>{settings}</Service>'
    return f"<GDAL_WMS>{service}{WEB_MERCATOR.format(origin=origin)}</GDAL_WMS>"
