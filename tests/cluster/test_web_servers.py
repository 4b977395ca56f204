"""Send requests to a real nginx and a real Apache, and clean the logs that they write."""

import socket

import pytest

from tests.cluster.processes import LOOPBACK, PARTS, free_port, is_listening, running
from tests.support import CLEAN, CUT, GBK, TEXT, UTF8, rows

SERVERS = PARTS / "web-servers"
AGENTS = {
    b"Mozilla/5.0 (X11; Linux) 100%25": "Mozilla/5.0 (X11; Linux) 100%25",
    b'say "hi" \\ \\x41 " "\tend\\': 'say "hi" \\ \\x41 " "\tend\\',
    TEXT.encode(): TEXT,
    "浏览器 廣運".encode("gbk"): "浏览器 廣運",
}
QUERIES = [GBK.encode(), UTF8.encode(), TEXT.encode(), TEXT.encode("gbk")]
OWN_NGINX = """log_format own '$time_iso8601 $status "$request" '\n '$request_time "$http_user_agent" $http_referer';"""
JSON_NGINX = """'{"request": "$request", "http_user_agent": "$http_user_agent", "http_referer": "$http_referer"}';"""
OWN_APACHE = r'LogFormat "%v:%p %{%Y-%m-%d %T}t %>s %D \"%r\" \"%{User-Agent}i\" %{Referer}i" own'
NGINX = """
daemon off; master_process off; pid pid; error_log stderr; events {{}}
http {{
    {temporary}
    {own}
    log_format json {json}
    log_format escaped escape=json {json}
    server {{
        listen {address};
        access_log combined.log combined; access_log own.log own; access_log json.log json;
        access_log escaped.log escaped;
        return 200;
    }}
}}
"""
APACHE = r"""
LoadModule mpm_prefork_module {modules}/mod_mpm_prefork.so
LoadModule authz_core_module {modules}/mod_authz_core.so
ServerName localhost
Listen {address}
PidFile pid
ErrorLog error.log
DocumentRoot .
LogFormat "%h %l %u %t \"%r\" %>s %O \"%{{Referer}}i\" \"%{{User-Agent}}i\"" combined
{own}
CustomLog combined.log combined
CustomLog own.log own
"""


def serve_requests(command, folder, port):
    libraries = ":".join(map(str, SERVERS.glob("usr/lib/*-linux-gnu")))
    requests = [*zip(QUERIES, AGENTS, strict=True), (CUT.encode(), b"cut")]
    with running(command, folder / "output", {"LD_LIBRARY_PATH": libraries}) as server:
        server.wait_until(lambda: is_listening(port))
        for query, agent in requests:
            with socket.create_connection((LOOPBACK, port)) as connection:
                headers = b"User-Agent: %s\r\nReferer: http://a.cn/?q=%s&r=%%26\r\n" % (agent, query)
                connection.sendall(b"GET /s?q=%s HTTP/1.0\r\n%s\r\n" % (query, headers))
                connection.makefile("rb").read()
        server.wait_until(lambda: all(log.read_bytes().count(b"/s?q=") == 5 for log in folder.glob("[!e]*.log")))


@pytest.fixture(scope="module")
def nginx(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()
    temporary = " ".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    settings = NGINX.format(temporary=temporary, own=OWN_NGINX, json=JSON_NGINX, address=f"{LOOPBACK}:{port}")
    (folder / "conf").write_text(settings)
    serve_requests([SERVERS / "usr/sbin/nginx", "-e", "stderr", "-p", folder, "-c", "conf"], folder, port)
    return folder


@pytest.fixture(scope="module")
def apache(tmp_path_factory):
    folder, port, modules = tmp_path_factory.mktemp("apache"), free_port(), SERVERS / "usr/lib/apache2/modules"
    (folder / "conf").write_text(APACHE.format(modules=modules, own=OWN_APACHE, address=f"{LOOPBACK}:{port}"))
    serve_requests([SERVERS / "usr/sbin/apache2", "-X", "-d", folder, "-f", "conf"], folder, port)
    return folder


@pytest.mark.parametrize(
    ("server", "log", "flags"),
    [
        ("nginx", "combined", ["--format", "nginx"]),
        ("nginx", "own", ["--log-format", OWN_NGINX]),
        ("nginx", "json", ["--format", "jsonl"]),
        ("nginx", "escaped", ["--format", "jsonl"]),
        ("nginx", "escaped", ["--log-format", f"log_format escaped escape=json {JSON_NGINX}"]),
        ("apache", "combined", ["--format", "nginx"]),
        ("apache", "own", ["--log-format", OWN_APACHE]),
    ],
)
def test_what_the_client_sent_comes_out(decant, tmp_path, request, route, server, log, flags):
    given = request.getfixturevalue(server) / f"{log}.log"
    decant(CLEAN.replace("item", "request,http_referer"), "--input", given, "--route", route, *flags)
    found = [(row["request"], row["http_referer"], row["http_user_agent"]) for row in rows(tmp_path / "out")]
    assert found == [(f"GET /s?q={TEXT} HTTP/1.0", f"http://a.cn/?q={TEXT}&r=%26", agent) for agent in AGENTS.values()]
    assert [row["http_user_agent"] for row in rows(tmp_path / "bad")] == [b"cut"]
