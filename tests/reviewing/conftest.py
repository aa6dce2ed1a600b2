import json
import subprocess
from http.client import HTTPConnection

import pytest
from support import COMMAND


class Server:
    def __init__(self, folder, *options):
        self.arguments, self.port = [*COMMAND, "review", folder, "--no-browser", *options], 0
        self.start()
        self.base = f"/runs/{json.loads(self.request('/run')[1])['id']}"

    def start(self):
        arguments = [*self.arguments, "--port", str(self.port)]
        self.process = subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, cwd="/")
        self.address = self.process.stdout.readline().split()[-1]
        self.port = int(self.address.split(":")[-1].strip("/"))

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def request(self, path, message=None, **headers):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=30)
        connection.request(
            "POST" if message else "GET", path, message and json.dumps(message), headers
        )
        reply = connection.getresponse()
        return reply.status, reply.read()

    def api(self, path, message=None):
        status, body = self.request(f"{self.base}/{path}", message)
        assert status == 200, body
        return json.loads(body)


@pytest.fixture
def serve():
    servers = []
    yield lambda *arguments: servers.append(Server(*arguments)) or servers[-1]
    for server in servers:
        server.process.kill()
