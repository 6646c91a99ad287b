"""nginx on loopback. It is told only where to listen, where to forward and where to write."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import port_for
import psutil

from tests.support.waiting import until

TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


@contextmanager
def running_nginx(upstream_port, key_file):
    """Yields its TLS port and its access log. `key_file` holds the key and the certificate."""
    assert shutil.which("nginx"), "These tests need nginx on PATH."
    port = port_for.select_random()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Started as root, its workers run as another user.
        folder.chmod(0o755)
        (folder / "nginx.conf").write_text(
            f"""daemon off; pid nginx.pid; events {{}}
            http {{
                access_log access.log;
                {" ".join(f"{kind}_temp_path {kind};" for kind in TEMPORARY)}
                server {{
                    listen 127.0.0.1:{port} ssl;
                    ssl_certificate {key_file}; ssl_certificate_key {key_file};
                    location / {{ proxy_pass http://127.0.0.1:{upstream_port}; }}
                }}
            }}"""
        )
        with subprocess.Popen(
            ["nginx", "-p", name, "-c", "nginx.conf", "-e", "error.log"]
        ) as nginx:
            try:
                until(psutil.Process(nginx.pid).net_connections)
                yield port, folder / "access.log"
            finally:
                nginx.terminate()
