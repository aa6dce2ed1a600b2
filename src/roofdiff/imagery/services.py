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

from roofdiff.errors import RoofdiffError
from roofdiff.geo.locations import LAYER, is_url, split_options
from roofdiff.imagery.access import GDAL_ERRORS, gdal_settings, open_with

MAX_CONNECTIONS = 4
MAX_ZOOM = 22
EDGE = 20037508.342789244  # of Web Mercator's square, in metres from its centre
WEB_MERCATOR = f"""<DataWindow><UpperLeftX>{-EDGE}</UpperLeftX><UpperLeftY>{EDGE}</UpperLeftY>
<LowerRightX>{EDGE}</LowerRightX><LowerRightY>{-EDGE}</LowerRightY><TileLevel>{MAX_ZOOM}</TileLevel>
<TileCountX>1</TileCountX><TileCountY>1</TileCountY><YOrigin>{{origin}}</YOrigin></DataWindow>
<Projection>EPSG:3857</Projection><BlockSizeX>256</BlockSizeX><BlockSizeY>256</BlockSizeY>"""
WITH_GAPS = "<BandsCount>4</BandsCount><ZeroBlockHttpCodes>204,404</ZeroBlockHttpCodes>"
ARCGIS_EXPORT = """<BBoxOrder>xyXY</BBoxOrder><SRS>3857</SRS><ImageFormat>png32</ImageFormat>
<Transparent>true</Transparent><Layers>{layers}</Layers>"""
XYZ, ARCGIS = r"(?i)\{z\}|%7Bz%7D", r"(?i)^(.*?/(Map|Image)Server)/?(\d*)/?(?:\?(.*))?$"
WMS, WMTS = r"(?i)^WMS:|[?&]service=wms\b", r"(?i)^WMTS:|[?&]service=wmts\b|WMTSCapabilities\.xml"
PLACEHOLDER = r"(?i)\$?(?:\{|%7B)-?([xyz])(?:\}|%7D)"  # in an XYZ template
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
        address, bar, options = source.partition("|")
        with suppress(OSError, ValueError), Path(address).expanduser().open("rb") as file:
            if re.match(DESCRIPTION, file.read(1024).decode("utf-8-sig", "replace")):
                address = Path(file.name).read_text("utf-8-sig")
        is_online = is_url(re.sub("(?i)^WMT?S:", "", address))
        is_service = is_online and any(re.search(one, address) for one in (XYZ, ARCGIS, WMS, WMTS))
        if not (is_service or re.match(DESCRIPTION, address)):
            return None
        layer = split_options(f"map://service{bar}{options}", ["layername"])[1].get("layername")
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
            fix = (
                "Check its address, any API key and the connection, "
                "then repeat the command to resume."
            )
            # Drop the original exception, whose text may contain the key.
            raise ServerError(self.name, f"cannot be read ({self._redacted(error)})", fix) from None

    def _open(self) -> DatasetReader:
        address, url = self.address, re.sub("(?i)^WMT?S:", "", self.address)
        if re.match(DESCRIPTION, address):
            return self._chosen(address)
        if re.search(XYZ, address):
            origin = "bottom" if re.search(r"(?i)(\{|%7B)-y", url) else "top"
            url = re.sub(PLACEHOLDER, lambda found: f"${{{found[1].lower()}}}", url)
            return self._chosen(_description("TMS", url.replace("{s}", "a"), origin))
        if re.search(WMTS, address):
            return self._chosen(f"WMTS:{url}")
        if re.search(WMS, address) or not (arcgis := re.match(ARCGIS, address)):
            return self._chosen(f"WMS:{url}")
        root, kind, number, query = arcgis.groups("")
        if not (query := re.sub(r"(^|&)(f|pretty)=\w*", "", query).lstrip("&")):
            # GDAL finds a cache of tiles by itself, but would not send a token to it.
            with suppress(*GDAL_ERRORS), _open(f"{root}?f=json") as cache:
                own = cache.get_tag_item("XML", "WMS")
                return _open(own.replace("</Service>", f"</Service>{WITH_GAPS}"))
        if not re.fullmatch(r"\d*", number := self.layer or number):
            fix = f'Pass its number, as in "ADDRESS{LAYER}3".'
            raise RoofdiffError(self.name, "does not accept a layer name", fix)
        operation = "exportImage" if kind.lower() == "image" else "export"
        settings = ARCGIS_EXPORT.format(layers=number and f"show:{number}")
        return _open(_description("AGS", f"{root}/{operation}?{query}", settings=settings))

    def _chosen(self, name: str) -> DatasetReader:
        """Open a dataset, or the layer to use if it lists a server's layers."""
        if (dataset := _open(name)).count and not self.layer:
            return dataset
        with dataset:
            listed = [v for k, v in dataset.tags(ns="SUBDATASETS").items() if k.endswith("_NAME")]
        layers = {
            unquote(found[1]).strip('"'): one
            for one in listed[::-1]
            if (found := re.search(r"(?i)[?&,]layers?=([^&,]*)", one))
        }
        if self.layer in layers or (len(layers) == 1 and not self.layer):
            return _open(layers[self.layer or next(iter(layers))])
        if not layers:
            fix = f"Check its address, and remove any {LAYER}."
            raise RoofdiffError(self.name, "lists no layers to choose from", fix)
        cause = f"has these layers: {', '.join(sorted(layers))}"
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
    return f"<GDAL_WMS>{service}{WEB_MERCATOR.format(origin=origin)}{WITH_GAPS}</GDAL_WMS>"
