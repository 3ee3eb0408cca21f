"""What the clouds' stand-ins share: an HTTP server on loopback, in a thread."""

import threading
from http.server import ThreadingHTTPServer


class HttpStandIn:
    """It serves for the length of a `with` block."""

    def _bind(self, handler):
        """Take a free port, and return the address."""
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        return f"127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
