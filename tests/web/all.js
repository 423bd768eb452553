// Every browser test, in one process so that they share one browser.

import "./report.js";
import "./svg.js";
