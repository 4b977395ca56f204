import pytest

from decant.jobs.errors import UsageError
from tests.support import CLEAN, GBK, TEXT, rows

START = '10.0.0.1 - - [10/Oct/2026:13:55:36 +0800] "GET /s?q=a HTTP/1.1" 200 512'


def test_the_combined_format_with_the_escapes_of_both_servers(decant, tmp_path):
    lines = [
        START.replace("q=a", f"q={GBK}&r=%2F") + r' "-" "nginx \x22\xE8\xBD\xAE\xE5\x9B\x9E\x22 \x5C"',
        START.replace("- -", "- li lei") + r' "http://a.cn/\xc2\xd6\xbb\xd8" "apache \"a\" \\ \t"',
        START + ' "-" "cut sh',
    ]
    (tmp_path / "in").write_text("\n".join(lines))
    decant(CLEAN.replace("item", "request"), "--format", "nginx", "--schema", "status INT, time_local TIMESTAMP")
    first, second = rows(tmp_path / "out")
    assert first.pop("time_local").isoformat() == "2026-10-10T05:55:36+00:00"
    assert first == {
        "remote_addr": "10.0.0.1",
        "remote_user": None,
        "request": f"GET /s?q={TEXT}&r=%2F HTTP/1.1",
        "status": 200,
        "body_bytes_sent": "512",
        "http_referer": None,
        "http_user_agent": 'nginx "轮回" \\',
    }
    assert (second["remote_user"], second["http_referer"]) == ("li lei", "http://a.cn/轮回")
    assert second["http_user_agent"] == 'apache "a" \\ \t'
    assert [row["_raw_record"] for row in rows(tmp_path / "bad")] == [lines[2].encode()]


def test_the_usual_formats_need_no_flag(parse):
    assert list(parse(START, "nginx")[0])[-1] == "body_bytes_sent"
    assert parse(START + ' "-" "a" "1.2.3.4, 5.6.7.8"', "nginx")[0]["http_x_forwarded_for"] == "1.2.3.4, 5.6.7.8"
    with pytest.raises(UsageError, match="--log-format"):
        parse(f'a.cn:80 {START} "-" "a"', "nginx")


@pytest.mark.parametrize(
    ("log_format", "line", "expected"),
    [
        (
            "log_format t '$upstream_addr $time_local '\n'$request $host$request_uri \"$http_cookie\" $request_time';",
            'a:1, b:2 : c:3 10/Oct/2026:13:55:36 +0800 GET / HTTP/1.1 a.cn/b "a=1; b=2" 0.003',
            {
                "upstream_addr": "a:1, b:2 : c:3",
                "time_local": "10/Oct/2026:13:55:36 +0800",
                "request": "GET / HTTP/1.1",
                "host_request_uri": "a.cn/b",
                "http_cookie": "a=1; b=2",
                "request_time": "0.003",
            },
        ),
        (
            r'LogFormat "%v:%p %t \"%r\" %>s %D \"%{User-Agent}i\" 100%%" vhost',
            'a.cn:80 [1 2] "-" 408 7 "a b" 100%',
            {
                "server_name": "a.cn",
                "server_port": "80",
                "time_local": "1 2",
                "request": None,
                "status": "408",
                "request_microseconds": "7",
                "http_user_agent": "a b",
            },
        ),
        (
            r"$status\t${uri}|$http_user_agent",
            "200\t/a b|c | d",
            {"status": "200", "uri": "/a b", "http_user_agent": "c | d"},
        ),
        ("log_format raw escape=none '$status $uri';", r"200 /\x41", {"status": "200", "uri": r"/\x41"}),
        ("$uri $status", "/a b 200", b"/a b 200"),
    ],
)
def test_a_servers_own_format(parse, log_format, line, expected):
    assert parse(line, "nginx", log_format=log_format) == [expected]


def test_w3c_fields_may_change_within_a_file(parse, small_cuts):
    first = "#Software: IIS\r\n#Fields: date cs-uri-query cs(User-Agent) \r\n" + '2026-10-10 a=#b: "Mozilla+5\r\n' * 30
    second = "#Date: 2026-10-11\r\n#Fields: CS-URI-QUERY sc-status\r\n" + "- 404\r\n" * 60 + "a b c\r\n"
    empty = dict.fromkeys(["date", "cs-uri-query", "cs(User-Agent)", "sc-status"])
    early = empty | {"date": "2026-10-10", "cs-uri-query": "a=#b:", "cs(User-Agent)": '"Mozilla+5'}
    assert parse(first + second, "w3c") == [early] * 30 + [empty | {"sc-status": "404"}] * 60 + [b"a b c"]


def test_w3c_with_tabs_or_quotes(parse):
    assert parse("#Version: 1.0\n#Fields: a b\nx y\t-\n", "w3c") == [{"a": "x y", "b": None}]
    assert parse('#Fields: a b\n"x ""y""" 1\n', "w3c") == [{"a": 'x "y"', "b": "1"}]
    with pytest.raises(UsageError, match="no #Fields"):
        parse("a b\n", "w3c")
