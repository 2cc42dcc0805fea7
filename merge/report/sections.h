/* The parts of the report's data. Each has a budget of its own, which together keep the page under
 * 10 MB for a thousand hosts, and counts what it leaves out. Results live in the arena and borrow
 * from the pod. */
#pragma once

#include "merge/verdict/verdict.h"
#include "proto/message.h"
#include "proto/podprof/report.pb-c.h"

#define PS_PER_MS 1e9

void report_add_receipt(Podprof__Report *report, const Pod *pod, Arena *arena);
Podprof__Report__HeatMap *report_heat_map(const Pod *pod, const Verdict *verdict, Arena *arena);
Podprof__Report__Viewer *report_viewer(const Pod *pod, const Verdict *verdict, Arena *arena);
Podprof__Report__Table *report_op_table(const Pod *pod, const OpTable *table, Arena *arena);
Podprof__Report__Table *report_kernel_table(const Pod *pod, Arena *arena);
Podprof__Report__Table *report_annotation_table(const Pod *pod, Arena *arena);
Podprof__Report__Table *report_stage_table(const Pod *pod, Arena *arena);
/* NULL where the pod has no such data. */
Podprof__Report__TfData *report_tf_data(const Pod *pod, Arena *arena);
Podprof__Report__Programs *report_programs(const Pod *pod, Arena *arena);

/* Makes `field` a matrix of `count` values, all NaN. */
float *report_matrix(ProtobufCBinaryData *field, size_t count, Arena *arena);
/* `text`, or a copy without its middle if it is too long to read. */
char *report_shorten(char *text, Arena *arena);
