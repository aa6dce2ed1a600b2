"""A map server on this machine, which publishes one image as XYZ, WMTS, WMS and ArcGIS."""

import json
import re
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import cv2
import numpy as np
from rasterio.transform import from_bounds
from rasterio.warp import Resampling, reproject

EDGE, MAX_ZOOM, KEY = 20037508.342789244, 19, "s3cr3t-key"
SCALE = 559082264.0287178  # of zoom level 0
MATRICES = "".join(
    f"""<TileMatrix><ows:Identifier>{z}</ows:Identifier>
    <ScaleDenominator>{SCALE / 2**z}</ScaleDenominator><TopLeftCorner>{-EDGE} {EDGE}</TopLeftCorner>
    <TileWidth>256</TileWidth><TileHeight>256</TileHeight>
    <MatrixWidth>{2**z}</MatrixWidth><MatrixHeight>{2**z}</MatrixHeight></TileMatrix>"""
    for z in range(MAX_ZOOM + 1)
)
WMTS_LAYER = """<Layer><ows:Identifier>NAME</ows:Identifier><Format>image/png</Format>
<Style isDefault="true"><ows:Identifier>default</ows:Identifier></Style>
<TileMatrixSetLink><TileMatrixSet>web</TileMatrixSet></TileMatrixSetLink><ResourceURL
format="image/png" resourceType="tile" template="URL/NAME/{TileMatrix}/{TileCol}/{TileRow}.png"/>
</Layer>"""
WMTS = f"""<Capabilities xmlns="http://www.opengis.net/wmts/1.0" version="1.0.0"
xmlns:ows="http://www.opengis.net/ows/1.1"><Contents>
{"".join(WMTS_LAYER.replace("NAME", name) for name in ("ortho", "other"))}
<TileMatrixSet><ows:Identifier>web</ows:Identifier>
<ows:SupportedCRS>urn:ogc:def:crs:EPSG::3857</ows:SupportedCRS>{MATRICES}</TileMatrixSet>
</Contents></Capabilities>"""
WMS = """<WMT_MS_Capabilities version="1.1.1"><Capability>
<Request><GetMap><Format>image/png</Format>
<DCPType><HTTP><Get><OnlineResource xmlns:xlink="http://www.w3.org/1999/xlink"
xlink:href="URL/wms?"/></Get></HTTP></DCPType></GetMap></Request>
<Layer><Name>ortho</Name><Title>Ortho</Title><SRS>EPSG:4326</SRS>
<LatLonBoundingBox minx="-99" miny="29" maxx="-96" maxy="32"/>
<BoundingBox SRS="EPSG:4326" minx="-99" miny="29" maxx="-96" maxy="32"/></Layer>
</Capability></WMT_MS_Capabilities>"""
ARCGIS = {
    "currentVersion": 10.8,
    "singleFusedMapCache": True,
    "tileInfo": {
        "rows": 256,
        "cols": 256,
        "origin": {"x": -EDGE, "y": EDGE},
        "spatialReference": {"wkid": 102100, "latestWkid": 3857},
        "lods": [{"level": z, "resolution": 2 * EDGE / 256 / 2**z} for z in range(MAX_ZOOM + 1)],
    },
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        query = {key.lower(): value for key, value in parse_qsl(url.query)}
        server.requests.append(self.path)
        if "private" in url.path and KEY not in self.path:
            return self.reply(403, f"Bad key in {self.path}".encode())
        if tile := re.search(r"/(\d+)/(\d+)/(\d+)", url.path):
            z, x, y = map(int, tile.groups())
            x, y = (y, x) if "/tile/" in url.path else (x, y)
            return self.tile(z, x, 2**z - 1 - y if "/tms/" in url.path else y)
        if "years" in url.path and "bbox" in query and query.get("layers") != "show:7":
            return self.reply(400, b"")
        if "bbox" in query:
            size = query.get("size") or f"{query['width']},{query['height']}"
            bounds, crs = map(float, query["bbox"].split(",")), query.get("srs", "EPSG:3857")
            return self.picture(server.render(bounds, crs, *map(int, size.split(","))))
        if "cached" in url.path:
            return self.reply(200, json.dumps(ARCGIS).encode())
        document = WMTS if "wmts" in url.path.lower() else WMS if "wms" in url.path else "{}"
        self.reply(200, document.replace("URL/", f"{server.url}/").encode())

    def tile(self, z, x, y):
        server, side = self.server, 2 * EDGE / 2**z
        west, north = x * side - EDGE, EDGE - y * side
        picture = server.render((west, north - side, west + side, north), "EPSG:3857", 256, 256)
        if z not in server.zooms or not picture[..., 3].any():
            return self.reply(404, b"")
        server.served[z] += 1
        if fault := server.fault(picture):
            return self.reply(*fault)
        self.picture(picture)

    def picture(self, rgba):
        self.reply(200, png(rgba))

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def png(rgba):
    return cv2.imencode(".png", rgba[..., [2, 1, 0, 3]])[1].tobytes()


@contextmanager
def serving(bands, transform, crs):
    """Set `fault` to a function of a tile's pixels that may return a status and a body."""
    source = np.concatenate([bands, np.full_like(bands[:1], 255)])

    def render(bounds, target, width, height):
        out, place = np.zeros((4, height, width), np.uint8), from_bounds(*bounds, width, height)
        own = {"src_transform": transform, "src_crs": crs, "resampling": Resampling.cubic}
        reproject(source, out, dst_transform=place, dst_crs=target, **own)
        return out.transpose(1, 2, 0)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.render = f"http://127.0.0.1:{server.server_port}", render
        server.requests, server.served, server.zooms = [], Counter(), range(MAX_ZOOM + 1)
        server.fault = lambda _: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
