"""layers.py DEPTH: prints "ready", then spins under that many frames, which are all different."""

import sys

SOURCE = """def handle_layer_{number}(request):
    if request is None:
        raise ValueError("no request")
    response = inner(request)
    return response
"""


def spin(_):
    while True:
        for _ in range(2000):
            pass


inner = spin
for number in range(int(sys.argv[1]) - 2):
    scope = {"inner": inner}
    file = f"/srv/shop/lib/python3/site-packages/framework/layers/part_{number // 3}.py"
    exec(compile(SOURCE.format(number=number), file, "exec"), scope)
    inner = scope[f"handle_layer_{number}"]
print("ready", flush=True)
inner(1)
