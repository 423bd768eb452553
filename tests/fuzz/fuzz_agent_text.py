PARAMETERS = [
    "seconds=10",
    "since=1h30m&until=now&label=service_name=redis&label=profile_type=wall&group_by=host",
    "since=2026-02-28T03:10:00.5+01:00&until=2026-03-01T00:00:00Z&label=&group_by=",
]
ADDRESSES = [
    "localhost:7070",
    "[::1]:7070",
    "clickhouse+https://me%40a@b:1+[::1]/db?cluster=c&retention=3d&batch=1m&ca_file=/a",
    "pyroscope://host/prefix?tenant=a%20b&token_file=/a",
]
CONTAINERS = [
    "/kubepods.slice/kubepods-pod0f4c3a52_7c1e_4b7e_9d0a_2f6f1b8e5c11.slice/"
    f"cri-containerd-{'c' * 64}.scope/my\\x2dapp@1.service",
    '{"Config":{"Name":"\\"/a"},"Name":"/web"}',
]


def seeds():
    for parser, texts in enumerate([PARAMETERS, ADDRESSES, CONTAINERS]):
        yield from (chr(parser) + text for text in texts)
