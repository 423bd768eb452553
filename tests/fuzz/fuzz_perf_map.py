def seeds():
    yield "10 100 outer\n0x20 0x10 void A.f(int)\r\n broken\n28 40 JS:*g a.js:1\n180 8 cut"
