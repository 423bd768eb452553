// Every browser test, in one process so that they share one browser.

import "./lines.js";
import "./profile.js";
import "./report.js";
import "./svg.js";
import "./time.js";
import "./wakers.js";
