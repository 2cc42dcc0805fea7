#pragma once

#include "proto/podprof/ledger.pb-c.h"

#define LABEL(kind) PODPROF__LABEL__KIND__##kind
typedef Podprof__Label__Kind LabelKind;

enum { PS_PER_NS = 1000 };
