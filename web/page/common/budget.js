// The parts of the verdict's budget, in the order of Budget's fields.

export const BUDGET_PARTS = [
  { field: "compute", title: "Compute", color: "--part-0", ink: "--on-dark" },
  { field: "communication", title: "Communication", color: "--part-1", ink: "--on-dark" },
  { field: "waiting", title: "Waiting for others", color: "--part-2", ink: "--on-light" },
  { field: "input", title: "Input", color: "--part-5", ink: "--on-light" },
  { field: "compile", title: "Compiling", color: "--part-7", ink: "--on-light" },
  { field: "otherPrograms", title: "Other programs", color: "--part-4", ink: "--on-light" },
  { field: "host", title: "Host code", color: "--part-3", ink: "--on-light" },
  { field: "stalled", title: "Stalled", color: "--part-6", ink: "--on-light" },
  { field: "unknown", title: "Unknown", color: "--part-8", ink: "--on-light" },
];
