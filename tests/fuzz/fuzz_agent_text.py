def seeds():
    yield ("/kubepods.slice/kubepods-pod0f4c3a52_7c1e_4b7e_9d0a_2f6f1b8e5c11.slice/"
           f"cri-containerd-{'c' * 64}.scope/my\\x2dapp@1.service")
    yield '{"Config":{"Name":"\\"/a"},"Name":"/web"}'
    yield "[::1]:7070"
    yield "clickhouse+https://me%40a@b:1+[::1]/db?cluster=c&retention=3d&batch=1m&ca_file=/a"
    yield "pyroscope://host/prefix?tenant=a%20b&token_file=/a"
