import json

NODES = [{"id": 1, "callFrame": {"functionName": "(root)"}, "children": [2]},
         {"id": 2, "callFrame": {"functionName": "f", "url": "file:///a.js", "lineNumber": 0}},
         {"id": 3, "callFrame": {"functionName": "", "lineNumber": -1}, "parent": 2}]


def seeds():
    yield json.dumps({"nodes": NODES, "samples": [2, 3, 1, 3], "timeDeltas": [9, 100, -5, 20.5]})
