// The entry of a run's page in `podprof view`: the report, and each host's events.

import { serverAddress } from "./common/server.js";
import { showSections } from "./report/sections.js";
import { showTimeline } from "./timeline/section.js";
import { eventsPane, openCore, openHostButton } from "./view/events.js";
import { exportButton, exportForm } from "./view/export.js";

document.querySelector(".brand").setAttribute("href", serverAddress("runs"));
showSections((section) =>
  showTimeline(section, {
    openCore,
    controls: [openHostButton(), exportButton()],
    panes: [exportForm, eventsPane()],
  }),
);
