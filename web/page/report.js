// The entry of report.html.

import { report } from "./report/data.js";
import { showSections } from "./report/sections.js";
import { showTimeline } from "./timeline/section.js";

showSections((section) => report.timeline && showTimeline(section));
