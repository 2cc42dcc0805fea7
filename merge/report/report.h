/* report.html: one page that needs no network, made from the pod model alone. */
#pragma once

#include "merge/verdict/verdict.h"

bool report_save(const char *path, const Pod *pod, const Verdict *verdict, GError **error);
