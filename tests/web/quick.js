// What CI runs in Firefox too: the tests that lean most on a browser's events, canvas and history.

import "./lines.js";
import "./svg.js";
import "./time.js";
import "./wakers.js";
